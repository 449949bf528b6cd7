// Shapes and strides: counting, broadcasting, and the shortest loop nest over several tensors.
#pragma once

#include <tenon/tensor.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>

namespace tenon::inline TENON_CPP_NAMESPACE {

constexpr std::span<const int64_t> shape_of(const tenon_tensor& tensor) {
  return {tensor.shape, tensor.rank};
}

constexpr int64_t element_count(const tenon_tensor& tensor) {
  uint64_t count = 1;  // Unsigned: the sizes before a zero may multiply to anything.
  for (const int64_t size : shape_of(tensor)) count *= static_cast<uint64_t>(size);
  return static_cast<int64_t>(count);
}

// Whether the elements lie in row-major order with no gaps.
constexpr bool is_dense(const tenon_tensor& tensor) {
  if (element_count(tensor) == 0) return true;
  int64_t expected = 1;
  for (uint32_t axis = tensor.rank; axis-- > 0;) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != expected) return false;
    expected *= tensor.shape[axis];
  }
  return true;
}

constexpr void set_dense_strides(tenon_tensor& tensor) {
  uint64_t stride = 1;
  for (uint32_t axis = tensor.rank; axis-- > 0;) {
    tensor.strides[axis] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(std::max<int64_t>(tensor.shape[axis], 1));
  }
}

// The stride of `tensor` along `axis` of a result of `rank` axes that it is broadcast to.
constexpr int64_t broadcast_stride(const tenon_tensor& tensor, uint32_t rank, uint32_t axis) {
  if (axis + tensor.rank < rank) return 0;
  const uint32_t own = axis + tensor.rank - rank;
  return tensor.shape[own] == 1 ? 0 : tensor.strides[own];
}

// An axis in [-rank, rank), counted from the front.
constexpr uint32_t front_axis(int64_t axis, uint32_t rank) {
  return static_cast<uint32_t>(axis < 0 ? axis + rank : axis);
}

// "[2, 3]"
inline std::string list_text(std::span<const int64_t> values) {
  std::string text = "[";
  for (const int64_t value : values) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(value);
  }
  return text + "]";
}

// Nested loops that step through N tensors at once. The last axis is the innermost.
template <size_t N>
struct Loops {
  struct Axis {
    int64_t size = 1;
    std::array<int64_t, N> strides{};  // In elements.
  };
  uint32_t rank = 0;
  std::array<Axis, TENON_MAX_RANK> axes{};

  // Over the shape of the first tensor, to which the others are broadcast. A null one stays still.
  static Loops over(const std::array<const tenon_tensor*, N>& tensors) {
    Loops loops;
    const uint32_t rank = tensors[0]->rank;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      Axis next{tensors[0]->shape[axis]};
      for (size_t i = 0; i < N; ++i) {
        if (tensors[i] != nullptr) next.strides[i] = broadcast_stride(*tensors[i], rank, axis);
      }
      loops.add(next);
    }
    return loops;
  }

  // Adds an inner loop, unless it has a single step.
  void add(const Axis& axis) {
    if (axis.size != 1) axes[rank++] = axis;
  }

  // Reorders the loops to walk the first tensor in memory order.
  Loops& sort() {
    for (uint32_t next = 1; next < rank; ++next) {
      for (uint32_t at = next; at > 0; --at) {
        if (std::abs(axes[at - 1].strides[0]) >= std::abs(axes[at].strides[0])) break;
        std::swap(axes[at - 1], axes[at]);
      }
    }
    return *this;
  }

  // Joins neighbouring loops that are one loop in every tensor. The order of the steps stays.
  Loops& merge() {
    uint32_t kept = 0;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      Axis inner = axes[axis];
      bool joins = kept > 0;
      for (size_t i = 0; joins && i < N; ++i) {
        joins = axes[kept - 1].strides[i] == inner.strides[i] * inner.size;
      }
      if (joins) inner.size *= axes[--kept].size;
      axes[kept++] = inner;
    }
    rank = kept;
    return *this;
  }

  // Removes the innermost loop and returns it. With no loop left, that is a single step.
  Axis pop() { return rank == 0 ? Axis{} : axes[--rank]; }

  int64_t count() const {
    int64_t steps = 1;
    for (uint32_t axis = 0; axis < rank; ++axis) steps *= axes[axis].size;
    return steps;
  }

  // Where step `index` is in each tensor, in elements.
  std::array<int64_t, N> offsets(int64_t index) const {
    std::array<int64_t, N> result{};
    for (uint32_t axis = rank; axis-- > 0;) {
      const int64_t position = index % axes[axis].size;
      index /= axes[axis].size;
      for (size_t i = 0; i < N; ++i) result[i] += position * axes[axis].strides[i];
    }
    return result;
  }
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
