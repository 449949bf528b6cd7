// Products of bf16 by the CPU's own instructions for them, on one thread. They are summed in f32,
// and a subnormal factor or partial sum counts as 0.
#pragma once

#include <cstdint>
#include <span>

#include "matrix.hpp"

namespace tenon::host {

// The loop works on squares of this side, and pads those at the edges.
inline constexpr int64_t kTileSquare = 32;

// A line is a row of the left factor, or a column of the right one. Term t of line i is
// start[lines[i] + terms[t]]. It is read fastest where either list counts up by 1.
struct TileFactor {
  const uint16_t* start;
  std::span<const int64_t> lines, terms;
};

// result = addend + left * right. An `addend` with no start is 0, and it may be `result` itself.
struct TileProduct {
  Matrix result, addend;
  TileFactor left, right;
};

// It copies all of the left factor, which should fit the second-level cache.
using TileLoop = void (*)(const TileProduct& product);

// Null unless both factors are bf16, and this CPU is quicker at such a product than at one of
// floats.
TileLoop tile_loop_for(int64_t m, int64_t n, int64_t k, tenon_dtype left, tenon_dtype right);

// Cuts a product of any depth into pieces for `loop`.
void multiply_in_tiles(TileLoop loop, const Matrix& result, const Matrix& addend, int64_t m,
                       int64_t n, int64_t k, const Matrix& a, const Matrix& b);

}  // namespace tenon::host
