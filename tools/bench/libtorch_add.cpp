// Both sides of row C1. libtorch_rows.py compiles it, as the build does not know where PyTorch is.
// Each function gives the seconds of one call, or -1 if the sum is wrong. The operands have `count`
// floats, and start `offset` floats after an aligned address.
#include <ATen/ops/add.h>
#include <ATen/ops/rand.h>
#include <c10/core/InferenceMode.h>
#include <tenon/tenon.h>

#include "stopwatch.hpp"

namespace {

at::Tensor operand(int count, int offset) {
  at::Tensor values = at::rand({offset + count});
  return offset == 0 ? values : values.narrow(0, offset, count);
}

bool is_sum(const at::Tensor& sum, const at::Tensor& a, const at::Tensor& b) {
  for (int64_t i = 0; i < sum.numel(); ++i) {
    if (sum.data_ptr<float>()[i] != a.data_ptr<float>()[i] + b.data_ptr<float>()[i]) return false;
  }
  return true;
}

}  // namespace

extern "C" double with_libtorch_and_autograd(int calls, int count, int offset) {
  const at::Tensor a = operand(count, offset);
  const at::Tensor b = operand(count, offset);
  at::Tensor sum = operand(count, offset);
  const double seconds = tenon::bench::seconds_each(calls, [&] { at::add_out(sum, a, b); });
  return is_sum(sum, a, b) ? seconds : -1;
}

extern "C" double with_libtorch(int calls, int count, int offset) {
  const c10::InferenceMode no_autograd;
  return with_libtorch_and_autograd(calls, count, offset);
}

extern "C" double with_tenon(int calls, int count, int offset) {
  tenon_device* device = nullptr;
  tenon_stream* stream = nullptr;
  tenon_op* add = nullptr;
  if (tenon_device_get("host:0", &device) != TENON_OK ||
      tenon_stream_default(device, &stream) != TENON_OK ||
      tenon_op_find("add", 0, &add) != TENON_OK) {
    return -1;
  }
  const at::Tensor values[] = {operand(count, offset), operand(count, offset),
                               operand(count, offset)};
  tenon_tensor tensors[3];
  tenon_arg args[3];
  for (int i = 0; i < 3; ++i) {
    tensors[i] = {values[i].data_ptr(), device, TENON_F32, 1, {count}, {1}};
    args[i] = {TENON_ARG_TENSOR, 0, {.tensor = &tensors[i]}};
  }
  bool ok = true;
  const double seconds = tenon::bench::seconds_each(
      calls, [&] { ok &= tenon_op_call(add, stream, args, 3) == TENON_OK; });
  return ok && is_sum(values[0], values[1], values[2]) ? seconds : -1;
}
