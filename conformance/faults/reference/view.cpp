#include "conformance/faults/reference/view.hpp"

namespace tenon::reference {

std::byte* View::at(int64_t index) const {
  int64_t offset = 0;
  for (uint32_t axis = rank; axis-- > 1; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  if (rank > 0) offset += index * strides[0];
  return static_cast<std::byte*>(address) + offset * element_bytes(dtype);
}

Values View::read() const {
  Values values(count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = load_as<double>(at(i), dtype);
  return values;
}

void View::write(const Values& values) const {
  visit_dtype(dtype, [&](auto element) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      element = cast<decltype(element)>(values[i]);
      if constexpr (kIsHalf<decltype(element)>) {
        if (narrow != nullptr) element.bits = narrow(values[i]);
      }
      std::memcpy(at(i), &element, sizeof(element));
    }
  });
}

View View::like(const View& other, uint32_t own) const {
  View result = *this;
  result.rank = other.rank;
  for (uint32_t axis = 0; axis < other.rank; ++axis) {
    const bool kept = axis + own >= other.rank;
    result.shape[axis] = kept ? shape[axis + rank - other.rank] : other.shape[axis];
    result.strides[axis] = broadcast_stride(*this, other.rank, axis);
  }
  return result;
}

View View::with_last(std::span<const int64_t> axes) const {
  View result = *this;
  uint32_t next = 0;
  for (const bool last : {false, true}) {
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const auto names_it = [&](int64_t given) { return front_axis(given, rank) == axis; };
      if (std::ranges::any_of(axes, names_it) != last) continue;
      result.shape[next] = shape[axis];
      result.strides[next++] = strides[axis];
    }
  }
  return result;
}

}  // namespace tenon::reference
