// Whether elements share memory, in one tensor or in two. "No" is certain. "Yes" may be a rare
// layout whose elements pass each other without touching.
#pragma once

#include <optional>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Where the elements of a tensor lie, of which it must have some. This borrows the shape and the
// strides, so it also serves a framework's tensors, of any rank.
struct Placement {
  Placement(uint64_t start, int64_t element_size, std::span<const int64_t> sizes,
            const int64_t* steps)
      : address(start), size(element_size), shape(sizes), strides(steps) {}
  Placement(const tenon_tensor& tensor)
      : Placement(reinterpret_cast<uintptr_t>(tensor.address), element_bytes(tensor.dtype),
                  shape_of(tensor), tensor.strides) {}

  uint64_t address;  // Or an offset into a buffer that all the tensors in question share.
  int64_t size;      // Of an element in bytes, or 0 if that is no whole number.
  std::span<const int64_t> shape;
  const int64_t* strides;  // In elements.
};

// The bytes between two steps along an axis, or 0 if it has no such steps.
inline int64_t period_of(const Placement& tensor, size_t axis) {
  return tensor.shape[axis] == 1 ? 0 : std::abs(tensor.strides[axis]) * tensor.size;
}

// The least stride, without its sign, that does not step clear of the axes with lesser ones.
inline std::optional<int64_t> entangled_stride(const Placement& tensor) {
  std::optional<int64_t> least;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1) continue;
    const int64_t stride = std::abs(tensor.strides[axis]);
    int64_t reach = 0;
    for (size_t other = 0; other < tensor.shape.size(); ++other) {
      if (other == axis || tensor.shape[other] == 1) continue;
      const int64_t step = std::abs(tensor.strides[other]);
      if (step <= stride) reach += (tensor.shape[other] - 1) * step;
    }
    if (stride <= reach) least = std::min(stride, least.value_or(stride));
  }
  return least;
}

inline bool may_overlap_itself(const Placement& tensor) {
  return entangled_stride(tensor).has_value();
}

// The bytes that a tensor may cover when memory is wound around a circle of `period` bytes.
struct Arc {
  Arc(const Placement& tensor, int64_t period) : length(tensor.size == 0 ? period : tensor.size) {
    start = static_cast<int64_t>(tensor.address % static_cast<uint64_t>(period));
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      if (tensor.shape[axis] == 1) continue;
      const int64_t reach =
          (tensor.shape[axis] - 1) * (tensor.strides[axis] * tensor.size % period);
      start += std::min<int64_t>(reach, 0);
      length += std::abs(reach);
    }
    if (start < 0) start = (start % period + period) % period;
  }

  int64_t start;   // Less than the period.
  int64_t length;  // It may wrap around, more than once.
};

// Whether two tensors share no byte even when addresses are taken modulo `period`.
inline bool apart_modulo(int64_t period, const Placement& a, const Placement& b) {
  if (period == 0) return false;
  const Arc first(a, period);
  const Arc second(b, period);
  const int64_t distance = second.start - first.start + (second.start < first.start ? period : 0);
  return first.length <= distance && second.length <= period - distance;
}

// Whether two tensors take turns in memory and so share no byte, as two columns of a matrix do.
inline bool interleave(const Placement& a, const Placement& b) {
  for (const Placement* tensor : {&a, &b}) {
    for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
      if (apart_modulo(period_of(*tensor, axis), a, b)) return true;
    }
  }
  return false;
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
