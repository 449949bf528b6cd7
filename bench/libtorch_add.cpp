// Both sides of row C1. call_rows.py compiles it, as the build does not know where PyTorch is.
// Each function gives the seconds of one call, or -1 if the sum is wrong.
#include <ATen/ops/add.h>
#include <ATen/ops/rand.h>
#include <c10/core/InferenceMode.h>
#include <tenon/tenon.h>

#include "stopwatch.hpp"

extern "C" double with_libtorch_and_autograd(int calls) {
  const at::Tensor a = at::rand({1});
  const at::Tensor b = at::rand({1});
  at::Tensor sum = at::rand({1});
  const double seconds = tenon::bench::seconds_each(calls, [&] { at::add_out(sum, a, b); });
  return sum.item<float>() == a.item<float>() + b.item<float>() ? seconds : -1;
}

extern "C" double with_libtorch(int calls) {
  const c10::InferenceMode no_autograd;
  return with_libtorch_and_autograd(calls);
}

extern "C" double with_tenon(int calls) {
  tenon_device* device = nullptr;
  tenon_stream* stream = nullptr;
  tenon_op* add = nullptr;
  if (tenon_device_get("host:0", &device) != TENON_OK ||
      tenon_stream_default(device, &stream) != TENON_OK ||
      tenon_op_find("add", 0, &add) != TENON_OK) {
    return -1;
  }
  const at::Tensor values[] = {at::rand({1}), at::rand({1}), at::rand({1})};
  tenon_tensor tensors[3];
  tenon_arg args[3];
  for (int i = 0; i < 3; ++i) {
    tensors[i] = {values[i].data_ptr(), device, TENON_F32, 1, {1}, {1}};
    args[i] = {TENON_ARG_TENSOR, 0, {.tensor = &tensors[i]}};
  }
  bool ok = true;
  const double seconds = tenon::bench::seconds_each(
      calls, [&] { ok &= tenon_op_call(add, stream, args, 3) == TENON_OK; });
  const float expected = values[1].item<float>() + values[2].item<float>();
  return ok && values[0].item<float>() == expected ? seconds : -1;
}
