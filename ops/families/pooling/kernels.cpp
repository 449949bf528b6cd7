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

constexpr uint32_t kChannelAxis = 1;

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

// On a CPU the channels of a pixel share the work of finding its window.
void add_channel_lanes(Pass& pass, const tenon_call& call, const Stored& out, const Stored& read) {
  pass.lanes(is_on_cpu(call) ? std::optional(kChannelAxis) : std::nullopt, out, read);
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
  const Stored picks = outputs == 2 ? Stored::of(call, 1) : Stored{};
  add_channel_lanes(pass.tensor(out).tensor(picks).tensor(in, kFirstAxis), call, out, in);
  add_axes(pass, call, at, in, {}, false);
  pass.real(least_of(in.dtype())).integer(outputs == 2 ? picks.stride(kChannelAxis) : 0);
  return passes;
}

Passes pool_maximum_gradient(const tenon_call& call, const Attributes& at) {
  const auto [out, gradient, picks] = Stored::first<3>(call);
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
  add_channel_lanes(pass.tensor(out).tensor(read, kFirstAxis), call, out, read);
  add_axes(pass, call, at, read, {}, is_gradient);
  const auto [counts_padding, divisor] = pooling::averaging_of(call, at);
  pass.integer(Integer::fixed(counts_padding)).real(static_cast<double>(divisor));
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
