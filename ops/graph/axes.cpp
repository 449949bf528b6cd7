#include "ops/graph/axes.hpp"

namespace tenon::ops::fusion {

bool is_too_large(std::span<const int64_t> shape) {
  int64_t count = 1;
  return std::ranges::any_of(shape, [&](int64_t size) {
    return __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
           count >> kMaxElementBits != 0;
  });
}

Shape unit_shape() {
  Shape shape;
  shape.fill(1);
  return shape;
}

Shape padded_shape(const tenon_tensor& tensor) {
  Shape shape = unit_shape();
  std::ranges::copy(shape_of(tensor), shape.end() - tensor.rank);
  return shape;
}

AxisSet axes_of(const Shape& shape) {
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) axes |= (shape[axis] != 1 ? 1U : 0U) << axis;
  return axes;
}

Shape only(Shape shape, AxisSet axes) {
  for (int axis = 0; axis < kAxes; ++axis) shape[axis] = has(axes, axis) ? shape[axis] : 1;
  return shape;
}

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Strides dense_strides(const Shape& shape) {
  Strides strides{};
  int64_t stride = 1;
  for (int axis = kAxes; axis-- > 0;) {
    if (shape[axis] != 1) strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Strides strides_of(const tenon_tensor& tensor) {
  if (element_count(tensor) == 0) return dense_strides(padded_shape(tensor));
  Strides strides;
  for (int axis = 0; axis < kAxes; ++axis) strides[axis] = broadcast_stride(tensor, kAxes, axis);
  return strides;
}

}  // namespace tenon::ops::fusion
