// Pooling and its gradients.
#include <cmath>

#include "ops/families/catalog.hpp"
#include "ops/families/pooling/windows.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kPooling =
#include "pooling_items.tn.inc"
    ;

using pooling::Attributes;
using pooling::kFirstAxis;

// Adds the three Axis records. The items are the elements of `out`.
void add_axes(Pass& pass, const tenon_call& call, const Attributes& at, const Stored& read,
              const Stored& picks, bool is_gradient) {
  const Stored out = Stored::of(call, 0);
  const Stored& elements = is_gradient ? out : read;
  const Stored& windows = is_gradient ? read : out;
  const auto fixed = Integer::fixed;
  for (uint32_t axis = out.rank(); axis < kFirstAxis + pooling::kMaxAxes; ++axis) {
    const Integer zero = fixed(0), one = fixed(1);
    pass.record("Axis", {zero, one, one, zero, zero, one, one, zero, one});
  }
  for (uint32_t axis = kFirstAxis; axis < out.rank(); ++axis) {
    const pooling::Window window(call, at, axis - kFirstAxis);
    pass.record("Axis",
                {Integer::place(axis), elements.size(axis), windows.size(axis), read.stride(axis),
                 picks.rank() != 0 ? picks.stride(axis) : 0, fixed(window.width),
                 fixed(window.stride), fixed(window.padding), fixed(window.dilation)});
    pass.cost *= std::max<int64_t>(read.size(axis) / out.size(axis), 1) + 1;
  }
}

double least_of(tenon_dtype dtype) {
  if (is_float(dtype)) return -HUGE_VAL;
  return dtype == TENON_U8 ? 0 : -std::ldexp(1, static_cast<int>(TENON_DTYPE_BITS(dtype)) - 1);
}

// The input comes after the outputs.
Passes pool_maximum(const tenon_call& call, uint32_t outputs, const Attributes& at) {
  const Stored out = Stored::of(call, 0);
  const Stored in = Stored::of(call, outputs);
  Passes passes;
  Pass& pass = passes.add(kPooling, "pool_maximum", out.dtype(), out.shape());
  pass.tensor(out).tensor(outputs == 2 ? Stored::of(call, 1) : Stored{}).tensor(in, kFirstAxis);
  add_axes(pass, call, at, in, {}, false);
  pass.real(least_of(in.dtype()));
  return passes;
}

Passes pool_maximum_gradient(const tenon_call& call, const Attributes& at) {
  const Stored out = Stored::of(call, 0);
  const Stored gradient = Stored::of(call, 1);
  const Stored picks = Stored::of(call, 2);
  Passes passes;
  Pass& pass = passes.add(kPooling, "pool_maximum_gradient", out.dtype(), out.shape());
  pass.tensor(out).tensor(gradient, kFirstAxis).tensor(picks, kFirstAxis);
  add_axes(pass, call, at, gradient, picks, true);
  return passes;
}

Passes pool_average(const tenon_call& call, const Attributes& at, bool is_gradient) {
  const Stored out = Stored::of(call, 0);
  const Stored read = Stored::of(call, 1);
  Passes passes;
  Pass& pass = passes.add(kPooling, is_gradient ? "pool_average_gradient" : "pool_average",
                          out.dtype(), out.shape());
  pass.tensor(out).tensor(read, kFirstAxis);
  add_axes(pass, call, at, read, {}, is_gradient);
  // `count_padding` and `divisor` follow `ceil`.
  const auto attribute = [&](uint32_t arg) {
    return at.window != 0 && call.args[arg].kind == TENON_ARG_INT ? call.args[arg].as.integer : 0;
  };
  pass.integer(Integer::fixed(attribute(at.ceil + 1)));
  pass.real(static_cast<double>(attribute(at.ceil + 2)));
  return passes;
}

}  // namespace

Description describe_max_pool(const tenon_call& call) {
  return pool_maximum(call, 1, pooling::of_maximum(2));
}

Description describe_max_pool_indices(const tenon_call& call) {
  return pool_maximum(call, 2, pooling::of_maximum(3));
}

Description describe_max_pool_gradient(const tenon_call& call) {
  return pool_maximum_gradient(call, pooling::of_maximum(4));
}

Description describe_average_pool(const tenon_call& call) {
  return pool_average(call, pooling::of_average(2), false);
}

Description describe_average_pool_gradient(const tenon_call& call) {
  return pool_average(call, pooling::of_average(3), true);
}

Description describe_adaptive_average_pool(const tenon_call& call) {
  return pool_average(call, {}, false);
}

Description describe_adaptive_average_pool_gradient(const tenon_call& call) {
  return pool_average(call, {}, true);
}

Description describe_adaptive_max_pool(const tenon_call& call) { return pool_maximum(call, 2, {}); }

Description describe_adaptive_max_pool_gradient(const tenon_call& call) {
  return pool_maximum_gradient(call, {});
}

}  // namespace tenon::ops::kernels
