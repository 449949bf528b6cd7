// A tensor as runs of bytes, each of which one plain copy can move.
#pragma once

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// For a tensor that has elements. Elements of less than a byte are one run, whose size is left at
// 0.
struct ByteRuns {
  // Reading a gap of up to this many bytes is cheaper than one more copy.
  static constexpr int64_t kCheapGap = 1024;

  // A run takes in gaps of up to `max_gap` bytes.
  ByteRuns(const tenon_tensor& tensor, int64_t max_gap) : bytes(element_bytes(tensor.dtype)) {
    for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.shape[axis] == 1) continue;
      const int64_t step = std::abs(tensor.strides[axis]) * bytes;
      if (step != 0) loops.add({tensor.shape[axis], {step, axis}});
    }
    loops.sort();
    while (loops.rank > 0 && loops.axes[loops.rank - 1].strides[0] - bytes <= max_gap) {
      const auto inner = loops.pop();
      bytes += (inner.size - 1) * inner.strides[0];
    }
  }

  // The same `tensor` with the strides that it has once its runs are laid end to end.
  tenon_tensor packed(tenon_tensor tensor) const {
    int64_t step = bytes;
    for (uint32_t loop = loops.rank; loop-- > 0; step *= loops.axes[loop].size) {
      int64_t& stride = tensor.strides[loops.axes[loop].strides[1]];
      stride = (stride < 0 ? -step : step) / element_bytes(tensor.dtype);
    }
    return tensor;
  }

  int64_t bytes;   // Of each run.
  Loops<2> loops;  // Upwards from the lowest byte: each loop's step in bytes, and its axis.
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
