#include "core/src/memory/footprint.hpp"

#include <algorithm>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "core/src/memory/allocator.hpp"

namespace tenon::core {
namespace {

constexpr auto kLimit = static_cast<int64_t>(kMaxBytes);

bool multiply(int64_t a, int64_t b, int64_t& product) {
  return !__builtin_mul_overflow(a, b, &product) && product <= kLimit && product >= -kLimit;
}

// The same bytes walked upwards from the lowest, with the smallest stride innermost.
Loops<1> ascending(const tenon_tensor& tensor) {
  Loops<1> loops;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    loops.add({tensor.shape[axis], {std::abs(tensor.strides[axis])}});
  }
  return loops.sort();
}

void* lowest_byte(const tenon_tensor& tensor) {
  return offset_by(tensor.address, extent_of(tensor).value_or(Extent{}).begin);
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
  Loops<1> loops = ascending(tensor);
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

RunLoops run_loops(const tenon_tensor& tensor, const tenon_tensor& copy, int64_t max_gap) {
  const int64_t size = element_bytes(tensor.dtype);
  RunLoops runs{.first = {lowest_byte(tensor), lowest_byte(copy)}, .bytes = size};
  if (size == 0) {
    runs.bytes = extent_of(tensor).value_or(Extent{}).end;
    return runs;
  }
  Loops<2>& loops = runs.loops;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (period_of(tensor, axis) == 0) continue;
    loops.add({tensor.shape[axis], {period_of(tensor, axis), period_of(copy, axis)}});
  }
  loops.sort();
  while (loops.rank > 0 && loops.axes[loops.rank - 1].strides[0] - runs.bytes <= max_gap) {
    const auto axis = loops.pop();
    runs.bytes += (axis.size - 1) * axis.strides[0];
  }
  return runs;
}

void RunLoops::for_each(const std::function<void(void*, void*)>& visit) const {
  Loops<2> outer = loops;
  const auto inner = outer.pop();
  for (int64_t line = 0, count = outer.count(); line < count; ++line) {
    const auto start = outer.offsets(line);
    for (int64_t step = 0; step < inner.size; ++step) {
      visit(offset_by(first[0], start[0] + step * inner.strides[0]),
            offset_by(first[1], start[1] + step * inner.strides[1]));
    }
  }
}

Runs runs_of(const tenon_tensor& tensor, int64_t max_gap) {
  const RunLoops runs = run_loops(tensor, tensor, max_gap);
  return {static_cast<uint64_t>(runs.loops.count()), static_cast<uint64_t>(runs.bytes)};
}

tenon_tensor squeeze(const tenon_tensor& tensor, int64_t max_gap) {
  tenon_tensor squeezed = tensor;
  squeezed.address = nullptr;
  const RunLoops runs = run_loops(tensor, tensor, max_gap);
  // The loops around the runs are the axes with the longest strides. Of equals, the first is outer.
  Loops<2> axes;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    axes.add({tensor.shape[axis], {period_of(tensor, axis), axis}});
  }
  axes.sort().rank = runs.loops.rank;
  for (int64_t bytes = runs.bytes; axes.rank > 0;) {
    const auto next = axes.pop();
    int64_t& stride = squeezed.strides[next.strides[1]];
    stride = (stride < 0 ? -bytes : bytes) / element_bytes(tensor.dtype);
    bytes *= next.size;
  }
  return squeezed;
}

}  // namespace tenon::core
