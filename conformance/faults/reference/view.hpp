// Tensors as the reference kernels use them: read whole into a vector, and written whole from one.
#pragma once

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>
#include <vector>

namespace tenon::reference {

using Values = std::vector<double>;

// A tensor whose address the host can use. An argument that is left out has no dtype.
struct View : tenon_tensor {
  // Stands in for the right conversion to the view's dtype, if that is a half.
  uint16_t (*narrow)(double value) = nullptr;

  explicit operator bool() const { return dtype != TENON_NO_DTYPE; }
  int64_t count() const { return element_count(*this); }
  // The size of an axis, counted from the end: -1 is the last.
  int64_t size(int axis) const { return shape[front_axis(axis, rank)]; }

  // The element at this place in row-major order.
  std::byte* at(int64_t index) const;

  Values read() const;
  void write(const Values& values) const;

  // Broadcast to the shape of `other`, but for the last `own` axes, which stay as they are.
  View like(const View& other, uint32_t own = 0) const;
  // With these axes moved to the end.
  View with_last(std::span<const int64_t> axes) const;
};

}  // namespace tenon::reference
