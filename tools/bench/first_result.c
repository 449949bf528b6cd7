// A whole program, for its time from start to exit: it adds two vectors on the device that its
// argument names, and checks the sum.
#include <stdio.h>
#include <stdlib.h>
#include <tenon/ops.h>
#include <tenon/tenon.h>

enum { kCount = 256 };

static void must(tenon_status status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "error: %s\n", tenon_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  tenon_device* device = NULL;
  tenon_stream* stream = NULL;
  tenon_op* add = NULL;
  must(tenon_ops_register());
  must(tenon_device_get(argc > 1 ? argv[1] : "host:0", &device));
  must(tenon_stream_default(device, &stream));
  must(tenon_op_find("add", 0, &add));

  float values[kCount];
  for (int i = 0; i < kCount; ++i) values[i] = (float)i;
  tenon_tensor x = {
      .device = device, .dtype = TENON_F32, .rank = 1, .shape = {kCount}, .strides = {1}};
  const tenon_arg arg = {.kind = TENON_ARG_TENSOR, .as.tensor = &x};
  const tenon_arg args[] = {arg, arg, arg};
  must(tenon_memory_allocate(stream, sizeof values, 0, &x.address));
  must(tenon_copy(stream, device, x.address, NULL, values, sizeof values));
  must(tenon_op_call(add, stream, args, 3));
  must(tenon_copy(stream, NULL, values, device, x.address, sizeof values));
  must(tenon_stream_synchronize(stream));
  for (int i = 0; i < kCount; ++i) {
    if (values[i] != (float)(2 * i)) must(tenon_fail(TENON_FAILED, "the sum is wrong"));
  }
  return 0;
}
