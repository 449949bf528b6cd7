// Copies the factors of a TileProduct into the squares that the CPU's products of bf16 read.
#pragma once

#include <algorithm>
#include <cstring>

#include "shuffles.hpp"
#include "thread_pool.hpp"
#include "tile_product.hpp"

namespace tenon::host::tiles {

inline constexpr int64_t kRows = 16, kRowBytes = 64;
using Halves [[gnu::vector_size(kRowBytes)]] = uint16_t;
using Pairs [[gnu::vector_size(kRowBytes)]] = uint32_t;

// 32 lines by 32 terms, as two tile registers take them: each has half of the lines.
struct alignas(kRowBytes) Packed {
  uint16_t rows[kTileSquare][kTileSquare];
};

// The left factor has a row for each line, and the right one for each pair of terms.
enum class Order : uint8_t { kByLine, kByPair };

inline std::span<const int64_t> side_from(std::span<const int64_t> offsets, int64_t first) {
  return offsets.subspan(first, std::min(kTileSquare, std::ssize(offsets) - first));
}

inline bool is_whole_run(std::span<const int64_t> side) {
  if (side.size() != kTileSquare) return false;
  int64_t differences = 0;
  for (int64_t i = 0; i < kTileSquare; ++i) differences |= side[i] - side[0] - i;
  return differences == 0;
}

// Copies `count` terms that lie side by side, from `first` on, in two moves for each line.
template <size_t kMoved = kTileSquare / 2>
void read_run(Packed& to, const TileFactor& square, size_t first, size_t count) {
  if constexpr (kMoved > 1) {
    if (count < kMoved) return read_run<kMoved / 2>(to, square, first, count);
  }
  const uint16_t* const start = square.start + square.terms[first];
  const size_t last = count - kMoved;
  for (size_t i = 0; const int64_t line : square.lines) {
    uint16_t* const row = to.rows[i++] + first;
    std::memcpy(row, start + line, kMoved * sizeof(uint16_t));
    if (kMoved > 1) std::memcpy(row + last, start + line + last, kMoved * sizeof(uint16_t));
  }
}

// In whichever order is quicker. What the square lacks is 0.
inline Order read_square(Packed& to, const TileFactor& square) {
  const auto [start, lines, terms] = square;
  if (lines.size() * terms.size() != kTileSquare * kTileSquare) to = {};
  if (is_whole_run(terms)) {
    for (size_t i = 0; i < lines.size(); ++i) {
      std::memcpy(to.rows[i], start + lines[i] + terms[0], kRowBytes);
    }
    return Order::kByLine;
  }
  if (is_whole_run(lines)) {
    for (size_t t = 0; t < terms.size(); t += 2) {
      Halves even, odd = {}, low, high;
      std::memcpy(&even, start + lines[0] + terms[t], kRowBytes);
      if (t + 1 < terms.size()) std::memcpy(&odd, start + lines[0] + terms[t + 1], kRowBytes);
      zip_lanes(low, high, even, odd);
      std::memcpy(to.rows[t / 2], &low, kRowBytes);
      std::memcpy(to.rows[kRows + t / 2], &high, kRowBytes);
    }
    return Order::kByPair;
  }
  for (size_t first = 0, end = 1; first < terms.size(); first = end++) {
    while (end < terms.size() && terms[end] == terms[end - 1] + 1) ++end;
    read_run(to, square, first, end - first);
  }
  return Order::kByLine;
}

// Packs the lines from `first` on: a square for each 32 terms.
inline void pack(Packed* to, const TileFactor& factor, int64_t first, Order order) {
  const std::span lines = side_from(factor.lines, first);
  for (int64_t term = 0; term < std::ssize(factor.terms); term += kTileSquare, ++to) {
    if (read_square(*to, {factor.start, lines, side_from(factor.terms, term)}) == order) continue;
    for (int64_t top = 0; top < kTileSquare; top += kRows) {
      Pairs rows[kRows];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kRows; ++i) std::memcpy(&rows[i], to->rows[top + i], kRowBytes);
      transpose_lanes(rows);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kRows; ++i) std::memcpy(to->rows[top + i], &rows[i], kRowBytes);
    }
  }
}

// To the second-level cache.
inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

// Fetches the next lines of the right factor while the unit is busy with these. Each square of the
// result has a share of them, and asks for a little of it at each step.
class Prefetcher {
 public:
  Prefetcher(const TileFactor& factor, int64_t line, int64_t share, int64_t shares)
      : factor_(factor),
        line_(line),
        along_terms_(factor.terms.size() > 1 && factor.terms[1] == factor.terms[0] + 1),
        count_(line < std::ssize(factor.lines) ? divide_up(kTileSquare, shares) : 0),
        first_(share * count_) {}

  void fetch(int64_t term) const {
    if (count_ == 0) return;
    const uint16_t* start =
        factor_.start + (along_terms_ ? factor_.terms[term] : factor_.lines[line_]);
    const std::span runs =
        along_terms_ ? side_from(factor_.lines, line_) : side_from(factor_.terms, term);
    for (int64_t i = first_; i < std::min(first_ + count_, std::ssize(runs)); ++i) {
      prefetch(start + runs[i]);
    }
  }

 private:
  TileFactor factor_;
  int64_t line_;
  bool along_terms_;
  int64_t count_, first_;
};

}  // namespace tenon::host::tiles
