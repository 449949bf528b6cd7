// The arithmetic of views, on plain tenon_tensor structs. Tensor has the public face of it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <tenon/cpp/check.hpp>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// A borrowed list of sizes, strides or axes, for parameters: {2, 3}, a vector, or another's shape.
struct Ints : std::span<const int64_t> {
  using std::span<const int64_t>::span;
  Ints() = default;
  Ints(std::span<const int64_t> values) : std::span<const int64_t>(values) {}
  Ints(std::initializer_list<int64_t> values)
      : std::span<const int64_t>(values.begin(), values.size()) {}

  friend bool operator==(Ints a, Ints b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

namespace detail {

[[noreturn, gnu::cold]] inline void refuse(const char* argument, const std::string& expected,
                                           const std::string& given) {
  throw_invalid(std::string(argument) + ": expected " + expected + ", given " + given);
}

// An index in [-count, count), counted from the front.
inline int64_t checked_index(const char* argument, int64_t index, int64_t count) {
  if (index < -count || index >= count) {
    refuse(argument, "a value in [" + std::to_string(-count) + ", " + std::to_string(count) + ")",
           std::to_string(index));
  }
  return index < 0 ? index + count : index;
}

// Gives `view` a shape and dense strides, and returns its size in bytes.
inline uint64_t set_shape(const char* argument, tenon_tensor& view, Ints shape) {
  if (shape.size() > TENON_MAX_RANK) {
    refuse(argument, "at most " + std::to_string(TENON_MAX_RANK) + " axes",
           std::to_string(shape.size()));
  }
  // Sizes beside a zero count too, as they make up the strides.
  int64_t bits = TENON_DTYPE_BITS(view.dtype);
  for (const int64_t size : shape) {
    if (size < 0) refuse(argument, "no negative size", list_text(shape));
    if (__builtin_mul_overflow(bits, std::max<int64_t>(size, 1), &bits)) {
      refuse(argument, "less than 2^60 bytes", list_text(shape) + " of " + dtype_name(view.dtype));
    }
  }
  view.rank = static_cast<uint32_t>(shape.size());
  std::copy(shape.begin(), shape.end(), view.shape);
  set_dense_strides(view);
  return element_count(view) == 0 ? 0 : (static_cast<uint64_t>(bits) + 7) / 8;
}

// Moves the address by so many elements. That of an empty view stays, as it may be null.
inline void advance(tenon_tensor& view, int64_t elements) {
  if (element_count(view) == 0) return;
  int64_t bits = 0;
  if (__builtin_mul_overflow(elements, int64_t{TENON_DTYPE_BITS(view.dtype)}, &bits) ||
      bits % 8 != 0) {
    refuse("`offset`", "a whole number of bytes, below 2^60",
           std::to_string(elements) + " elements of " + dtype_name(view.dtype));
  }
  view.address = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(view.address) +
                                         static_cast<uintptr_t>(bits / 8));
}

// The bytes that a view with elements reaches, counted from its address.
struct Reach {
  int64_t begin;
  int64_t end;
};

inline Reach reach_of(const tenon_tensor& view) {
  const int64_t bits = TENON_DTYPE_BITS(view.dtype);
  int64_t low = 0;
  int64_t high = bits + 7;
  for (uint32_t axis = 0; axis < view.rank; ++axis) {
    int64_t step = 0;
    int64_t& side = view.strides[axis] < 0 ? low : high;
    if (__builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &step) ||
        __builtin_mul_overflow(step, bits, &step) || __builtin_add_overflow(side, step, &side)) {
      refuse("`strides`", "a reach of less than 2^60 bytes", list_text({view.strides, view.rank}));
    }
  }
  return {low / 8, high / 8};
}

inline void slice(tenon_tensor& view, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  axis = checked_index("slice: `axis`", axis, view.rank);
  if (step < 1) refuse("slice: `step`", "1 or more", std::to_string(step));
  const int64_t size = view.shape[axis];
  const int64_t stride = view.strides[axis];
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  stop = std::clamp<int64_t>(stop < 0 ? stop + size : stop, start, size);
  view.shape[axis] = stop == start ? 0 : (stop - start - 1) / step + 1;
  if (element_count(view) == 0) return;
  if (view.shape[axis] > 1) view.strides[axis] = stride * step;
  advance(view, start * stride);
}

inline void select(tenon_tensor& view, int64_t axis, int64_t index) {
  axis = checked_index("select: `axis`", axis, view.rank);
  index = checked_index("select: `index`", index, view.shape[axis]);
  slice(view, axis, index, index + 1, 1);
  std::copy(view.shape + axis + 1, view.shape + view.rank, view.shape + axis);
  std::copy(view.strides + axis + 1, view.strides + view.rank, view.strides + axis);
  --view.rank;
}

inline void unsqueeze(tenon_tensor& view, int64_t axis) {
  if (view.rank == TENON_MAX_RANK) {
    refuse("unsqueeze", "fewer than " + std::to_string(TENON_MAX_RANK) + " axes",
           std::to_string(view.rank));
  }
  axis = checked_index("unsqueeze: `axis`", axis, view.rank + 1);
  for (int64_t at = view.rank++; at > axis; --at) {
    view.shape[at] = view.shape[at - 1];
    view.strides[at] = view.strides[at - 1];
  }
  view.shape[axis] = 1;
  view.strides[axis] = 1;
}

inline void flip(tenon_tensor& view, int64_t axis) {
  axis = checked_index("flip: `axis`", axis, view.rank);
  if (view.shape[axis] == 1 || element_count(view) == 0) return;
  advance(view, (view.shape[axis] - 1) * view.strides[axis]);
  view.strides[axis] = -view.strides[axis];
}

inline void permute(tenon_tensor& view, Ints axes) {
  const tenon_tensor old = view;
  uint32_t seen = 0;
  for (size_t to = 0; axes.size() == old.rank && to < axes.size(); ++to) {
    const int64_t from = checked_index("permute: `axes`", axes[to], old.rank);
    seen |= 1U << from;
    view.shape[to] = old.shape[from];
    view.strides[to] = old.strides[from];
  }
  if (axes.size() != old.rank || seen != (1U << old.rank) - 1) {
    refuse("permute: `axes`", "each of " + std::to_string(old.rank) + " axes once",
           list_text(axes));
  }
}

inline void transpose(tenon_tensor& view, int64_t a, int64_t b) {
  a = checked_index("transpose: `a`", a, view.rank);
  b = checked_index("transpose: `b`", b, view.rank);
  std::swap(view.shape[a], view.shape[b]);
  std::swap(view.strides[a], view.strides[b]);
}

inline void expand(tenon_tensor& view, Ints shape) {
  const tenon_tensor old = view;
  set_shape("expand: `shape`", view, shape);
  bool fits = view.rank >= old.rank;
  for (uint32_t back = 1; fits && back <= old.rank; ++back) {
    const int64_t size = old.shape[old.rank - back];
    fits = size == 1 || size == view.shape[view.rank - back];
  }
  if (!fits) {
    refuse("expand: `shape`", "one that " + list_text(shape_of(old)) + " broadcasts to",
           list_text(shape));
  }
  for (uint32_t axis = 0; axis < view.rank; ++axis) {
    view.strides[axis] = broadcast_stride(old, view.rank, axis);
  }
}

inline void reshape(tenon_tensor& view, Ints shape) {
  const tenon_tensor old = view;
  const int64_t count = element_count(old);
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (open == shape.end() || shape.size() > TENON_MAX_RANK) {
    set_shape("reshape: `shape`", view, shape);
  } else {
    int64_t sizes[TENON_MAX_RANK];
    std::copy(shape.begin(), shape.end(), sizes);
    int64_t& size = sizes[open - shape.begin()] = 1;
    set_shape("reshape: `shape`", view, {sizes, shape.size()});
    if (element_count(view) == 0) refuse("reshape: `shape`", "no 0 beside -1", list_text(shape));
    size = count / element_count(view);
    set_shape("reshape: `shape`", view, {sizes, shape.size()});
  }
  if (element_count(view) != count) {
    refuse("reshape: `shape`", std::to_string(count) + " elements", list_text(shape));
  }
  if (is_dense(old)) return;
  // Each new axis must lie within one evenly strided run of the old ones.
  Loops<1> runs = Loops<1>::over({&old}).merge();
  Loops<1>::Axis run;
  for (uint32_t axis = view.rank; axis-- > 0;) {
    if (run.size == 1) run = runs.pop();
    if (run.size % view.shape[axis] != 0) {
      refuse("reshape: `shape`",
             "one that needs no copy of " + list_text(shape_of(old)) + " with strides " +
                 list_text({old.strides, old.rank}),
             list_text(shape));
    }
    view.strides[axis] = run.strides[0];
    run = {run.size / view.shape[axis], {run.strides[0] * view.shape[axis]}};
  }
}

}  // namespace detail

}  // namespace tenon::inline TENON_CPP_NAMESPACE
