// Which bytes a tensor touches.
#pragma once

#include <tenon/tensor.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <tenon/helpers/byte_runs.hpp>
#include <tenon/helpers/layout.hpp>
#include <tenon/helpers/overlap.hpp>

namespace tenon::core {

// From the first byte to past the last, relative to the tensor's address.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;

  uint64_t bytes() const { return end - begin; }
};

// Nothing if the count of its elements, or the span of its bytes, is beyond kMaxBytes. Its rank is
// within the limit and no size is negative.
std::optional<Extent> extent_of(const tenon_tensor& tensor);

// What an address must be a multiple of, for a kernel.
uint64_t natural_alignment(tenon_dtype dtype);

// The rest is for tensors that have elements and an extent.

bool same_view(const tenon_tensor& a, const tenon_tensor& b);

// The runs of bytes that make up a tensor. A run takes in gaps of up to `max_gap` bytes.
struct Runs {
  uint64_t count = 0;
  uint64_t bytes = 0;  // Of each.
};
Runs runs_of(const tenon_tensor& tensor, int64_t max_gap = 0);

// The runs of a tensor, and where each is in a copy that has its strides, or has been packed with
// at least this `max_gap`. Each loop has the copy's step in bytes, in place of its axis.
struct RunLoops : ByteRuns {
  std::array<void*, 2> first;  // The lowest byte of the tensor, and of the copy.

  void for_each(const std::function<void(void* in_tensor, void* in_copy)>& visit) const;
};
RunLoops run_loops(const tenon_tensor& tensor, const tenon_tensor& copy, int64_t max_gap);

}  // namespace tenon::core
