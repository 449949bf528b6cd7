// The products that a BLAS lacks: those whose left factor is read through lists of offsets, as the
// windows of a convolution are.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::host {

// The right factor is a *panel*, whose rows are so many floats apart.
inline constexpr int64_t kPanelWidth = 64;
// The loops take this many rows of the left factor at a time.
inline constexpr int64_t kRowsAtOnce = 6;
// The loops read columns up to a multiple of this, and drop what they make of the extra ones.
inline constexpr int64_t kWidestVector = 16;

// Its element (i, t) is start[rows[i] + terms[t]].
struct Gathered {
  const float* start;
  std::span<const int64_t> rows, terms;
};

// Each adds to c[i * pitch + j] a sum over the terms t, for each row i and each j below `columns`.
struct PanelLoops {
  using Loop = void (*)(float* c, int64_t pitch, const Gathered& a, const float* panel,
                        int64_t columns);
  Loop add_products;   // Of a(i, t) * panel(t, j).
  Loop add_by_column;  // The same, but column j reads `a` from `start + j`.
};

}  // namespace tenon::host
