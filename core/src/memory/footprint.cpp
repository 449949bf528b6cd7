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

void* lowest_byte(const tenon_tensor& tensor) {
  return offset_by(tensor.address, extent_of(tensor).value_or(Extent{}).begin);
}

// Packed elements are one run, as long as the tensor.
int64_t run_bytes(const ByteRuns& runs, const tenon_tensor& tensor) {
  return runs.bytes != 0 ? runs.bytes : extent_of(tensor).value_or(Extent{}).end;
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

bool same_view(const tenon_tensor& a, const tenon_tensor& b) {
  if (a.address != b.address || a.dtype != b.dtype || a.rank != b.rank) return false;
  for (uint32_t axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis]) return false;
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

RunLoops run_loops(const tenon_tensor& tensor, const tenon_tensor& copy, int64_t max_gap) {
  RunLoops runs{{tensor, max_gap}, {lowest_byte(tensor), lowest_byte(copy)}};
  runs.bytes = run_bytes(runs, tensor);
  for (auto& loop : std::span(runs.loops.axes).first(runs.loops.rank)) {
    loop.strides[1] = period_of(copy, loop.strides[1]);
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
  const ByteRuns runs(tensor, max_gap);
  return {static_cast<uint64_t>(runs.loops.count()),
          static_cast<uint64_t>(run_bytes(runs, tensor))};
}

}  // namespace tenon::core
