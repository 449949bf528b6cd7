// The amounts of a padding call, for its description and the host's kernel alike.
#pragma once

#include <tenon/kernel.h>

#include <cstdint>
#include <vector>

namespace tenon::ops::padding {

enum { kOut, kRead, kBefore, kAfter, kMode, kValue };

// 0 for an axis that the list does not reach.
inline int64_t amount(const tenon_call& call, uint32_t list, uint32_t axis) {
  const uint32_t first = call.args[kOut].as.tensor->rank - call.args[list].count;
  return axis < first ? 0 : call.args[list].as.integers[axis - first];
}

inline std::vector<uint32_t> padded_axes(const tenon_call& call) {
  std::vector<uint32_t> padded;
  for (uint32_t axis = 0; axis < call.args[kOut].as.tensor->rank; ++axis) {
    if (amount(call, kBefore, axis) != 0 || amount(call, kAfter, axis) != 0) padded.push_back(axis);
  }
  return padded;
}

}  // namespace tenon::ops::padding
