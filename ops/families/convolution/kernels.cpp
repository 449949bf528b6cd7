// Depthwise convolution, directly. Every other is declined, and left to the decomposition.
#include <tenon/helpers/guard.hpp>

#include "ops/families/catalog.hpp"
#include "ops/families/convolution/windows.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kDepthwise =
#include "convolution_items.tn.inc"
    ;

constexpr int64_t kStrip = 4;  // STRIP.
// The most shares of a weight's gradient along a line, and the items that are enough for a GPU.
constexpr int64_t kLanes = 32;
constexpr int64_t kEnoughItems = 1 << 18;

int64_t depthwise_groups(const tenon_call& call, const Stored& weight) {
  if (!convolution::is_depthwise(call, weight.layout)) {
    throw Error(TENON_DECLINED, "it is not depthwise");
  }
  return call.args[convolution::kGroups].as.integer;
}

int64_t shares_of(int64_t count, int64_t each) { return (count + each - 1) / each; }

Integer stepping(std::vector<int64_t> steps) {
  Integer integer;
  integer.steps = std::move(steps);
  return integer;
}

// The grid is [n, groups, the result's channels in a group, its sizes...], with the last of those
// in strips, and then the places between two elements of a strip.
Passes depthwise(const tenon_call& call, bool transposed) {
  using convolution::kFirstAxis;
  const Stored out = Stored::of(call, 0), in = Stored::of(call, 1);
  const Stored weight = Stored::of(call, 2), bias = Stored::of(call, 3);
  const int64_t groups = depthwise_groups(call, weight);
  const int64_t written = out.size(1) / groups, read = in.size(1) / groups;
  const std::vector windows = convolution::windows_of(weight.shape().subspan(kFirstAxis), call);
  const uint32_t last = out.rank() - 1;
  const int64_t spacing = transposed ? windows.back().stride : 1;

  std::vector grid = {out.size(0), groups, written};
  std::vector steps = {out.stride(0), written * out.stride(1), out.stride(1)};
  for (uint32_t axis = kFirstAxis; axis < last; ++axis) {
    grid.push_back(out.size(axis));
    steps.push_back(out.stride(axis));
  }
  grid.insert(grid.end(),
              {shares_of(out.size(last), kStrip * spacing), std::min(spacing, out.size(last))});
  steps.insert(steps.end(),
               {std::min(kStrip * spacing, out.size(last)) * out.stride(last), out.stride(last)});

  Passes passes;
  Pass& pass = passes.add(kDepthwise, "depthwise", out.dtype(), grid,
                          element_count(weight.layout) / out.size(1) * kStrip + 1);
  const int64_t bias_pitch = bias.rank() != 0 ? bias.stride(0) : 0;
  pass.tensor_at(out, stepping(steps))
      .tensor_at(in, stepping({in.stride(0), read * in.stride(1)}))
      .tensor_at(weight, stepping({0, written * read * weight.stride(0), weight.stride(0)}))
      .tensor_at(bias, stepping({0, written * bias_pitch, bias_pitch}));
  const auto fixed = Integer::fixed;
  const Integer zero = fixed(0), one = fixed(1);
  pass.record("Channels", {fixed(read), in.stride(1), weight.stride(0)});
  for (size_t axes = windows.size(); axes < convolution::kMaxAxes; ++axes) {
    pass.record("Axis", {zero, one, zero, zero, one, one, zero, one, one});
  }
  for (uint32_t axis = kFirstAxis; axis <= last; ++axis) {
    const convolution::Window& window = windows[axis - kFirstAxis];
    Integer place = Integer::place(axis + 1);
    if (axis == last) place.steps.back() = kStrip * spacing, place.steps.push_back(1);
    const int64_t sign = transposed ? -1 : 1;
    pass.record("Axis",
                {place, in.size(axis), in.stride(axis), weight.stride(axis), fixed(window.width),
                 fixed(transposed ? 1 : window.stride), fixed(-sign * window.before),
                 fixed(sign * window.dilation), fixed(transposed ? window.stride : 1)});
  }
  pass.integer(out.size(last)).integer(out.stride(last));
  return passes;
}

}  // namespace

Description describe_convolution(const tenon_call& call) { return depthwise(call, false); }

Description describe_transposed_convolution(const tenon_call& call) {
  return depthwise(call, true);
}

// The first pass has the grid [parts of the batch, lanes of a line, groups, filters in a group,
// widths...]. The second adds up the first two.
Description describe_convolution_weight_gradient(const tenon_call& call) {
  using convolution::kFirstAxis;
  const Stored out = Stored::of(call, 0), gradient = Stored::of(call, 1), in = Stored::of(call, 2);
  const int64_t groups = depthwise_groups(call, out), filters = out.size(0) / groups;
  const std::span widths = out.shape().subspan(kFirstAxis);
  const uint32_t last = out.rank() - 1;
  const int64_t elements = element_count(out.layout);
  const int64_t lanes = std::min(kLanes, gradient.size(last));
  const int64_t parts = std::max<int64_t>(std::min(kEnoughItems / lanes / elements, in.size(0)), 1);
  std::vector grid = {parts, lanes, groups, filters};
  grid.insert(grid.end(), widths.begin(), widths.end());

  Passes passes;
  const Stored shares = passes.scratch(holder_of(out.dtype()), grid);
  Pass& pass = passes.add(kDepthwise, "depthwise_shares", out.dtype(), grid,
                          element_count(gradient.layout) / out.size(0) / parts / lanes + 1);
  pass.tensor_at(gradient, stepping({gradient.stride(0), gradient.stride(last),
                                     filters * gradient.stride(1), gradient.stride(1)}))
      .tensor_at(in, stepping({0, 0, in.stride(1)}))
      .tensor(shares);
  const auto fixed = Integer::fixed;
  const Integer zero = fixed(0), one = fixed(1);
  pass.record("Walk", {Integer::place(0), parts, in.size(0), gradient.stride(0), one, zero,
                       in.size(0), in.stride(0)});
  for (size_t axes = widths.size(); axes < convolution::kMaxAxes; ++axes) {
    pass.record("Walk", {zero, one, one, zero, one, zero, one, zero});
  }
  for (uint32_t axis = kFirstAxis; const auto& window : convolution::windows_of(widths, call)) {
    Integer origin = Integer::place(axis + 2);
    origin.steps.back() = window.dilation, origin.value = -window.before;
    pass.record("Walk", {axis == last ? Integer::place(1) : zero, axis == last ? lanes : one,
                         gradient.size(axis), gradient.stride(axis), fixed(window.stride), origin,
                         in.size(axis), in.stride(axis)});
    ++axis;
  }

  Stored first_share = shares;
  first_share.layout = out.layout;
  first_share.layout.dtype = shares.dtype();
  set_dense_strides(first_share.layout);
  Pass& total = passes.add(kDepthwise, "depthwise_total", out.dtype(), out.shape(), parts * lanes);
  total.tensor(out).tensor(first_share).integer(parts * lanes).integer(elements);
  return passes;
}

}  // namespace tenon::ops::kernels
