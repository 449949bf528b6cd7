// Multiplies two matrices on host:0 through the C API, and checks the product.
#include <stdio.h>
#include <stdlib.h>
#include <tenon/ops.h>

static void check(tenon_status status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  tenon_device* device = NULL;
  tenon_stream* stream = NULL;
  tenon_op* matmul = NULL;
  check(tenon_ops_register());
  check(tenon_op_find("matmul", 1, &matmul));
  check(tenon_device_get("host:0", &device));
  check(tenon_stream_default(device, &stream));

  // The product, and then its two factors.
  float values[3][4] = {{0}, {1, 2, 3, 4}, {5, 6, 7, 8}};
  const uint64_t bytes = sizeof values[0];
  tenon_tensor tensors[3];
  tenon_arg args[3];
  for (int i = 0; i < 3; ++i) {
    tensors[i] = (tenon_tensor){
        .device = device, .dtype = TENON_F32, .rank = 2, .shape = {2, 2}, .strides = {2, 1}};
    check(tenon_memory_allocate(stream, bytes, 0, &tensors[i].address));
    check(tenon_copy(stream, device, tensors[i].address, NULL, values[i], bytes));
    args[i] = (tenon_arg){.kind = TENON_ARG_TENSOR, .as.tensor = &tensors[i]};
  }
  check(tenon_op_call(matmul, stream, args, 3));

  float* c = values[0];
  check(tenon_copy(stream, NULL, c, device, tensors[0].address, bytes));
  for (int i = 0; i < 3; ++i) check(tenon_memory_free(tensors[i].address));
  printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
  return c[0] == 19 && c[1] == 22 && c[2] == 43 && c[3] == 50 ? EXIT_SUCCESS : EXIT_FAILURE;
}
