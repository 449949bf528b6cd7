#include "core/src/footprint.hpp"

#include <algorithm>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "core/src/allocator.hpp"

namespace tenon::core {
namespace {

constexpr auto kLimit = static_cast<int64_t>(kMaxBytes);

bool multiply(int64_t a, int64_t b, int64_t& product) {
  return !__builtin_mul_overflow(a, b, &product) && product <= kLimit && product >= -kLimit;
}

// The same bytes walked upwards from the lowest, with the smallest stride innermost.
Loops<1> ascending(const tenon_tensor& tensor, bool keep_repeats) {
  Loops<1> loops;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 1 || (tensor.strides[axis] == 0 && !keep_repeats)) continue;
    loops.add({tensor.shape[axis], {std::abs(tensor.strides[axis])}});
  }
  return loops.sort();
}

// The loops around the runs, and the bytes of one run.
std::pair<Loops<1>, int64_t> split_runs(const tenon_tensor& tensor, int64_t max_gap) {
  const int64_t size = element_bytes(tensor.dtype);
  if (size == 0) return {{}, extent_of(tensor).value_or(Extent{}).end};
  Loops<1> loops = ascending(tensor, false).merge();
  int64_t run = size;
  while (loops.rank > 0 && loops.axes[loops.rank - 1].strides[0] * size - run <= max_gap) {
    const auto axis = loops.pop();
    run += (axis.size - 1) * axis.strides[0] * size;
  }
  return {loops, run};
}

}  // namespace

std::optional<Extent> extent_of(const tenon_tensor& tensor) {
  if (std::ranges::count(shape_of(tensor), 0) != 0) return Extent{};
  int64_t count = 1;
  for (const int64_t size : shape_of(tensor)) {
    if (!multiply(count, size, count)) return std::nullopt;
  }
  const int64_t size = element_bytes(tensor.dtype);
  if (size == 0) {
    int64_t bits = 0;
    if (!multiply(count, TENON_DTYPE_BITS(tensor.dtype), bits)) return std::nullopt;
    return Extent{0, (bits + 7) / 8};
  }
  Extent extent{0, size};
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    int64_t reach = 0;
    if (!multiply(tensor.shape[axis] - 1, tensor.strides[axis], reach) ||
        !multiply(reach, size, reach)) {
      return std::nullopt;
    }
    (reach < 0 ? extent.begin : extent.end) += reach;
    if (extent.bytes() > kMaxBytes) return std::nullopt;
  }
  return extent;
}

uint64_t natural_alignment(tenon_dtype dtype) {
  const int64_t size = element_bytes(dtype);
  return size == 0 ? 1 : std::min<int64_t>(size & -size, 16);
}

bool may_overlap_itself(const tenon_tensor& tensor) {
  Loops<1> loops = ascending(tensor, true);
  int64_t reach = 0;
  while (loops.rank > 0) {
    const auto axis = loops.pop();
    if (axis.strides[0] <= reach) return true;
    reach += (axis.size - 1) * axis.strides[0];
  }
  return false;
}

bool same_view(const tenon_tensor& a, const tenon_tensor& b) {
  if (a.address != b.address || a.dtype != b.dtype || a.rank != b.rank) return false;
  for (uint32_t axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis]) return false;
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

int64_t period_of(const tenon_tensor& tensor, uint32_t axis) {
  return tensor.shape[axis] == 1 ? 0 : std::abs(tensor.strides[axis]) * element_bytes(tensor.dtype);
}

Extent fold(const tenon_tensor& tensor, int64_t period) {
  const int64_t size = element_bytes(tensor.dtype);
  if (size == 0) return {0, period};
  auto start = static_cast<int64_t>(number_of(tensor.address) % period);
  int64_t width = size;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (period_of(tensor, axis) % period == 0) continue;
    const int64_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis] * size;
    start += std::min<int64_t>(reach, 0);
    width += std::abs(reach);
  }
  start = (start % period + period) % period;
  return {start, start + width};
}

bool interleave(const tenon_tensor& a, const tenon_tensor& b) {
  for (const tenon_tensor* tensor : {&a, &b}) {
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) {
      const int64_t period = period_of(*tensor, axis);
      if (period == 0) continue;
      const Extent first = fold(a, period);
      const Extent second = fold(b, period);
      const int64_t turn = second.begin < first.begin ? period : 0;
      if (second.begin + turn >= first.end && second.end + turn <= first.begin + period)
        return true;
    }
  }
  return false;
}

Runs runs_of(const tenon_tensor& tensor, int64_t max_gap) {
  const auto [loops, bytes] = split_runs(tensor, max_gap);
  return {static_cast<uint64_t>(loops.count()), static_cast<uint64_t>(bytes)};
}

void for_each_run(const tenon_tensor& tensor, int64_t max_gap,
                  const std::function<void(Extent)>& visit) {
  auto [loops, bytes] = split_runs(tensor, max_gap);
  const auto inner = loops.pop();
  const int64_t size = element_bytes(tensor.dtype);
  const int64_t lowest = extent_of(tensor).value_or(Extent{}).begin;
  for (int64_t line = 0, count = loops.count(); line < count; ++line) {
    const int64_t first = loops.offsets(line)[0];
    for (int64_t step = 0; step < inner.size; ++step) {
      const int64_t begin = lowest + (first + step * inner.strides[0]) * size;
      visit({begin, begin + bytes});
    }
  }
}

}  // namespace tenon::core
