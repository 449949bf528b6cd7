// Padding and its gradient.
#include "ops/families/catalog.hpp"
#include "ops/families/padding/amounts.hpp"

namespace tenon::ops::kernels {
namespace padding {
namespace {

constexpr std::string_view kText =
#include "padding_items.tn.inc"
    ;

using namespace ops::padding;

constexpr size_t kAxesOfAPass = 3;
constexpr int64_t kLongLine = 16;

// Some places along an axis of the tensor that is written.
struct Stretch {
  uint32_t axis;
  int64_t begin, end;
};

// The pass writes only `stretch`, if there is one. Its lanes are along `lanes`.
void add_pass(Passes& passes, const tenon_call& call, Stored to, const Stored& from,
              std::span<const uint32_t> axes, bool is_gradient, std::optional<uint32_t> lanes,
              std::optional<Stretch> stretch) {
  const Stored unpadded = is_gradient ? to : from;
  Stored still = from;
  for (const uint32_t axis : axes) still.layout.strides[axis] = 0;
  if (stretch) {
    to.offset += stretch->begin * to.stride(stretch->axis) * element_bytes(to.dtype());
    to.layout.shape[stretch->axis] = stretch->end - stretch->begin;
  }
  Pass& pass = passes.add(kText, is_gradient ? "pad_sums" : "pad_elements", to.dtype(), to.shape());
  pass.tensor(to).tensor(still).lanes(lanes, to, from);
  const Integer zero = Integer::fixed(0), one = Integer::fixed(1);
  for (size_t i = axes.size(); i < kAxesOfAPass; ++i) {
    pass.record("Axis", {zero, one, zero, one, zero});
  }
  for (const uint32_t axis : axes) {
    Integer place = Integer::place(axis);
    if (stretch && stretch->axis == axis) place.value = stretch->begin;
    const int64_t size = unpadded.size(axis);
    pass.record("Axis", {place, size, -amount(call, kBefore, axis),
                         size + amount(call, kAfter, axis), from.stride(axis)});
  }
  pass.integer(Integer::choice(call.args[kMode], catalog::pad_mode_words));
  if (!is_gradient) pass.real(call.args[kValue].as.real);
}

void pad_axes(Passes& passes, const tenon_call& call, const Stored& to, const Stored& from,
              std::span<const uint32_t> axes, bool is_gradient) {
  // Lanes are best side by side in memory, and else along a long axis.
  const auto merit = [&](uint32_t axis) {
    return std::pair(to.stride(axis) == 1 && to.size(axis) >= kLongLine, to.size(axis));
  };
  std::optional<uint32_t> best;
  for (uint32_t axis = 0; axis < to.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0 && (!best || merit(axis) > merit(*best))) best = axis;
  }
  const auto add = [&](std::optional<uint32_t> lanes, std::optional<Stretch> stretch) {
    add_pass(passes, call, to, from, axes, is_gradient, lanes, stretch);
  };
  // Away from its ends, neighbours along a padded axis are padded alike, and so can be lanes too.
  for (const uint32_t axis : axes) {
    const int64_t margin =
        std::max(std::abs(amount(call, kBefore, axis)), std::abs(amount(call, kAfter, axis))) + 1;
    const int64_t end = to.size(axis) - margin;
    if (!is_on_cpu(call) || to.stride(axis) != 1 || end - margin < kLongLine) continue;
    add(axis, Stretch{axis, margin, end});
    add(best, Stretch{axis, 0, margin});
    return add(best, Stretch{axis, end, to.size(axis)});
  }
  add(best, std::nullopt);
}

// More axes than a pass has go by way of scratch memory.
Passes describe(const tenon_call& call, bool is_gradient) {
  const Stored out = Stored::of(call, kOut);
  const std::vector<uint32_t> padded = padded_axes(call);
  Passes passes;
  Stored from = Stored::of(call, kRead);
  std::span<const uint32_t> axes = padded;
  for (; axes.size() > kAxesOfAPass; axes = axes.subspan(kAxesOfAPass)) {
    tenon_tensor between = from.layout;
    for (const uint32_t axis : axes.first(kAxesOfAPass)) between.shape[axis] = out.size(axis);
    const Stored to =
        passes.scratch(is_gradient ? holder_of(out.dtype()) : out.dtype(), shape_of(between));
    if (element_count(between) != 0) {
      pad_axes(passes, call, to, from, axes.first(kAxesOfAPass), is_gradient);
    }
    from = to;
  }
  pad_axes(passes, call, out, from, axes, is_gradient);
  return passes;
}

}  // namespace
}  // namespace padding

Description describe_pad(const tenon_call& call) { return padding::describe(call, false); }
Description describe_pad_gradient(const tenon_call& call) { return padding::describe(call, true); }

}  // namespace tenon::ops::kernels
