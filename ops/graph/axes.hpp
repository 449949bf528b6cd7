// Shapes, strides and sets of axes, as the planner holds them.
#pragma once

#include <tenon/helpers/layout.hpp>

#include <bit>
#include <utility>

namespace tenon::ops::fusion {

// Every tensor here has TENON_MAX_RANK axes, of which its own are the last. The others have size 1
// and stride 0, so two tensors that broadcast agree on what each axis is.
inline constexpr int kAxes = TENON_MAX_RANK;
using Shape = std::array<int64_t, kAxes>;
using Strides = std::array<int64_t, kAxes>;
using AxisSet = uint32_t;  // A bit for each axis.

// The axis that each axis becomes, or kDropped.
using AxisMap = std::array<int, kAxes>;
inline constexpr int kDropped = -1;

constexpr int padded_axis(int64_t axis, uint32_t rank) {
  return static_cast<int>(kAxes - rank + axis);
}
constexpr bool has(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }
constexpr bool within(AxisSet some, AxisSet all) { return (some & ~all) == 0; }

// Of any value, though it may never be stored. Sums of sizes in bytes then cannot overflow.
inline constexpr int kMaxElementBits = 46;
// Sizes beside a zero count too.
bool is_too_large(std::span<const int64_t> shape);

inline std::span<const int64_t> own_sizes(const Shape& shape, uint32_t rank) {
  return std::span(shape).last(rank);
}

Shape unit_shape();
Shape padded_shape(const tenon_tensor& tensor);
// The axes whose size is not 1.
AxisSet axes_of(const Shape& shape);
// With size 1 on all but `axes`.
Shape only(Shape shape, AxisSet axes);
int64_t count_of(const Shape& shape);
Strides dense_strides(const Shape& shape);
// Dense if it has no elements.
Strides strides_of(const tenon_tensor& tensor);

}  // namespace tenon::ops::fusion
