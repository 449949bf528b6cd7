// Rearranging the lanes of the compiler's own vectors. Each is inlined, and so uses the
// instructions of its caller.
#pragma once

#include <cstddef>
#include <utility>

namespace tenon::host {

// `low` takes the lanes of the first halves of `a` and `b` in turn, and `high` those of the second.
template <class Line>
[[gnu::always_inline]] inline void zip_lanes(Line& low, Line& high, const Line& a, const Line& b) {
  constexpr size_t kLanes = sizeof(Line) / sizeof(a[0]);
  [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
    low = __builtin_shufflevector(a, b, (kLane % 2 * kLanes + kLane / 2)...);
    high = __builtin_shufflevector(a, b, (kLane % 2 * kLanes + (kLane + kLanes) / 2)...);
  }(std::make_index_sequence<kLanes>());
}

// There are as many lines as each has lanes.
template <class Line, size_t kSide>
[[gnu::always_inline]] inline void transpose_lanes(Line (&lines)[kSide]) {
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    Line zipped[kSide];
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide / 2; ++i) {
      zip_lanes(zipped[2 * i], zipped[2 * i + 1], lines[i], lines[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kSide; ++i) lines[i] = zipped[i];
  }
}

}  // namespace tenon::host
