#include "panel_loops.hpp"

#include <algorithm>

// Highway compiles the rest of this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "panel_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::host::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kWidestVector>;
using Vector = hn::Vec<Floats>;
constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(Floats()));
// The sums of a block stay in registers, of which AVX-512 has twice as many.
constexpr int64_t kMostVectors = kWidth == 16 ? 4 : 2;

// The block of `c` that begins at `top` and `left`, and has at most kVectors vectors in a row.
template <bool kByColumn, int64_t kVectors>
void add_block(float* c, int64_t pitch, const Gathered& a, const float* panel, int64_t top,
               int64_t left, int64_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kWidth) {
      return add_block<kByColumn, kVectors - 1>(c, pitch, a, panel, top, left, columns);
    }
  }
  const Floats d;
  const int64_t rows = std::min(kRowsAtOnce, std::ssize(a.rows) - top);
  const float* starts[kRowsAtOnce];
  Vector sums[kRowsAtOnce * kVectors];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kRowsAtOnce; ++i) {
    starts[i] = a.start + a.rows[top + std::min(i, rows - 1)] + (kByColumn ? left : 0);
  }
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = hn::Zero(d);
  for (const int64_t term : a.terms) {
#pragma GCC unroll 32
    for (int64_t at = 0; at < kRowsAtOnce * kVectors; ++at) {
      const float* x = starts[at / kVectors] + term;
      const int64_t j = at % kVectors * kWidth;
      sums[at] = hn::MulAdd(kByColumn ? hn::LoadU(d, x + j) : hn::Set(d, *x),
                            hn::LoadU(d, panel + left + j), sums[at]);
    }
    panel += kPanelWidth;
  }
  HWY_ALIGN float block[kRowsAtOnce * kVectors * kWidth];
#pragma GCC unroll 32
  for (int64_t at = 0; at < kRowsAtOnce * kVectors; ++at) {
    hn::Store(sums[at], d, block + at * kWidth);
  }
  for (int64_t i = 0; i < rows; ++i) {
    float* to = c + (top + i) * pitch + left;
    const float* from = block + i * kVectors * kWidth;
    int64_t j = 0;
    for (; j + kWidth <= columns; j += kWidth) {
      hn::StoreU(hn::LoadU(d, to + j) + hn::Load(d, from + j), d, to + j);
    }
    for (; j < columns; ++j) to[j] += from[j];
  }
}

template <bool kByColumn>
void add_blocks(float* c, int64_t pitch, const Gathered& a, const float* panel, int64_t columns) {
  for (int64_t top = 0; top < std::ssize(a.rows); top += kRowsAtOnce) {
    for (int64_t left = 0; left < columns; left += kMostVectors * kWidth) {
      add_block<kByColumn, kMostVectors>(c, pitch, a, panel, top, left,
                                         std::min(kMostVectors * kWidth, columns - left));
    }
  }
}

}  // namespace

// For all_loops() of vector_loops.cpp.
PanelLoops panel_loops() { return {add_blocks<false>, add_blocks<true>}; }

}  // namespace tenon::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
