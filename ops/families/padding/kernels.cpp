// Padding and its gradient.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {
namespace padding {
namespace {

constexpr std::string_view kText =
#include "padding_items.tn.inc"
    ;

enum { kOut, kRead, kBefore, kAfter, kMode, kValue };
constexpr size_t kAxesOfAPass = 3;

// 0 for an axis that the list does not reach.
int64_t amount(const tenon_call& call, uint32_t list, uint32_t axis) {
  const uint32_t first = call.args[kOut].as.tensor->rank - call.args[list].count;
  return axis < first ? 0 : call.args[list].as.integers[axis - first];
}

void add_pass(Passes& passes, const tenon_call& call, const Stored& to, const Stored& from,
              std::span<const uint32_t> axes, bool is_gradient) {
  Stored still = from;
  // Lanes are best side by side in memory, and else along a long axis.
  const auto merit = [&](uint32_t axis) {
    return std::pair(to.stride(axis) == 1 && to.size(axis) >= 16, to.size(axis));
  };
  std::optional<uint32_t> best;
  for (uint32_t axis = 0; axis < to.rank(); ++axis) {
    if (std::ranges::count(axes, axis) != 0) {
      still.layout.strides[axis] = 0;
    } else if (!best || merit(axis) > merit(*best)) {
      best = axis;
    }
  }
  Pass& pass = passes.add(kText, is_gradient ? "pad_sums" : "pad_elements", to.dtype(), to.shape());
  pass.tensor(to).tensor(still).lanes(best, to, still);
  const Integer zero = Integer::fixed(0), one = Integer::fixed(1);
  for (size_t i = axes.size(); i < kAxesOfAPass; ++i) {
    pass.record("Axis", {zero, one, zero, one, zero});
  }
  for (const uint32_t axis : axes) {
    const int64_t size = (is_gradient ? to : from).size(axis);
    pass.record("Axis", {Integer::place(axis), size, -amount(call, kBefore, axis),
                         size + amount(call, kAfter, axis), from.stride(axis)});
  }
  pass.integer(Integer::choice(call.args[kMode], catalog::pad_mode_words));
  if (!is_gradient) pass.real(call.args[kValue].as.real);
}

// More axes than a pass has go by way of scratch memory.
Passes describe(const tenon_call& call, bool is_gradient) {
  const Stored out = Stored::of(call, kOut);
  std::vector<uint32_t> padded;
  for (uint32_t axis = 0; axis < out.rank(); ++axis) {
    if (amount(call, kBefore, axis) != 0 || amount(call, kAfter, axis) != 0) padded.push_back(axis);
  }
  Passes passes;
  Stored from = Stored::of(call, kRead);
  std::span<const uint32_t> axes = padded;
  for (; axes.size() > kAxesOfAPass; axes = axes.subspan(kAxesOfAPass)) {
    tenon_tensor between = from.layout;
    for (const uint32_t axis : axes.first(kAxesOfAPass)) between.shape[axis] = out.size(axis);
    const Stored to =
        passes.scratch(is_gradient ? holder_of(out.dtype()) : out.dtype(), shape_of(between));
    if (element_count(between) != 0) {
      add_pass(passes, call, to, from, axes.first(kAxesOfAPass), is_gradient);
    }
    from = to;
  }
  add_pass(passes, call, out, from, axes, is_gradient);
  return passes;
}

}  // namespace
}  // namespace padding

Description describe_pad(const tenon_call& call) { return padding::describe(call, false); }
Description describe_pad_gradient(const tenon_call& call) { return padding::describe(call, true); }

}  // namespace tenon::ops::kernels
