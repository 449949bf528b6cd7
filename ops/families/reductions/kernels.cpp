// Sums and extremes.
#include <tenon/helpers/layout.hpp>

#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {
namespace {

uint32_t reduced_axes(const tenon_call& call) {
  const tenon_arg& given = call.args[2];
  uint32_t axes = 0;
  for (const int64_t axis : given.kind == TENON_ARG_INT
                                ? std::span(&given.as.integer, 1)
                                : std::span(given.as.integers, given.count)) {
    axes |= 1U << front_axis(axis, call.args[1].as.tensor->rank);
  }
  return axes;
}

}  // namespace

Description describe_sum(const tenon_call& call) { return Reduce{kAdd, reduced_axes(call)}; }
Description describe_prod(const tenon_call& call) { return Reduce{kMultiply, reduced_axes(call)}; }
Description describe_max(const tenon_call& call) { return Reduce{kMaximum, reduced_axes(call)}; }
Description describe_min(const tenon_call& call) { return Reduce{kMinimum, reduced_axes(call)}; }

Description describe_mean(const tenon_call& call) {
  return Reduce{kAdd, reduced_axes(call), Reduce::kMean};
}

Description describe_argmax(const tenon_call& call) {
  return Reduce{kMaximum, reduced_axes(call), Reduce::kPosition};
}

}  // namespace tenon::ops::kernels
