// The TileLoop, for any `Unit` that has these. One lives for as long as a product takes.
//
//   multiply(square)          Makes the sums of a Square.
//   narrow(to, from)          32 floats to bf16.
#pragma once

#include "tile_packing.hpp"
#include "workspace.hpp"

namespace tenon::host::tiles {

// to = from + the sum of a[step] * b[step]. Both are f32 with dense rows, and have all 32 x 32
// elements. A `from` with no start is 0.
struct Square {
  Matrix to, from;
  int64_t rows;  // Those that matter.
  const Packed *a, *b;
  int64_t steps;
  Prefetcher next;  // To be asked once for each step.
};

// The Unit of eight `Registers` that each hold 16 rows of 64 bytes, as those of AMX do. Four take
// the quarters of the sums, and four the halves of the factors.
//
//   zero<t>(), load<t>(from, pitch), store<t>(to, pitch)   The pitch of the rows is in bytes.
//   add<c, a, b>()            c[i][j] += a[i][2p] * b[p][2j] + a[i][2p + 1] * b[p][2j + 1], each p.
template <class Registers>
class OnTiles : public Registers {
 public:
  void multiply(const Square& square) {
    const auto& [to, from, rows, a, b, steps, next] = square;
    each_quarter(from, [&]<int kTile>(const float* start, int64_t pitch) {
      start == nullptr ? this->template zero<kTile>() : this->template load<kTile>(start, pitch);
    });
    for (int64_t step = 0; step < steps; ++step) {
      this->template load<4>(a[step].rows[0], kRowBytes);
      this->template load<6>(b[step].rows[0], kRowBytes);
      this->template add<0, 4, 6>();
      this->template load<7>(b[step].rows[kRows], kRowBytes);
      this->template add<1, 4, 7>();
      this->template load<5>(a[step].rows[kRows], kRowBytes);
      this->template add<2, 5, 6>();
      this->template add<3, 5, 7>();
      next.fetch(step * kTileSquare);
    }
    each_quarter(to, [&]<int kTile>(float* start, int64_t pitch) {
      this->template store<kTile>(start, pitch);
    });
  }

 private:
  static void each_quarter(const Matrix& sums, const auto& body) {
    const auto at = [&](int64_t row, int64_t column) {
      auto* const start = static_cast<float*>(sums.start);
      return start == nullptr ? start : start + row * sums.row_stride + column;
    };
    const int64_t pitch = sums.row_stride * int64_t{sizeof(float)};
    body.template operator()<0>(at(0, 0), pitch);
    body.template operator()<1>(at(0, kRows), pitch);
    body.template operator()<2>(at(kRows, 0), pitch);
    body.template operator()<3>(at(kRows, kRows), pitch);
  }
};

template <class Unit>
void store_square(const Matrix& to, const Matrix& sums, int64_t rows, int64_t columns) {
  if (to.dtype != TENON_BF16 || to.column_stride != 1 || columns != kTileSquare) {
    return copy_matrix(to, sums, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    Unit::narrow(static_cast<uint16_t*>(to.start) + row * to.row_stride,
                 static_cast<const float*>(sums.start) + row * sums.row_stride);
  }
}

// A few columns of the right factor stay in the first-level cache while the left one passes them.
template <class Unit>
void multiply(const TileProduct& product) {
  const int64_t m = std::ssize(product.left.lines), n = std::ssize(product.right.lines);
  const int64_t down = divide_up(m, kTileSquare);
  const int64_t steps = divide_up(std::ssize(product.left.terms), kTileSquare);
  Workspace workspace;
  auto* const a = workspace.take<Packed>(down * steps);
  auto* const b = workspace.take<Packed>(steps);
  for (int64_t i = 0; i < down; ++i) {
    pack(a + i * steps, product.left, i * kTileSquare, Order::kByLine);
  }
  Matrix addend = product.addend;
  if (addend.start != nullptr && addend.row_stride == 0) {  // A bias is widened only once.
    addend = {workspace.take<float>(n), TENON_F32, 0, 1};
    copy_matrix(addend, product.addend, 1, n);
  }
  // For the squares at the edges, and for other dtypes and strides.
  alignas(kRowBytes) float room[kTileSquare * kTileSquare] = {};
  const Matrix spare = dense_matrix(room, kTileSquare);
  Unit unit;
  for (int64_t left = 0; left < n; left += kTileSquare) {
    pack(b, product.right, left, Order::kByPair);
    for (int64_t i = 0; i < down; ++i) {
      const int64_t top = i * kTileSquare;
      const int64_t rows = std::min(kTileSquare, m - top),
                    columns = std::min(kTileSquare, n - left);
      const auto is_direct = [&](const Matrix& sums) {
        return sums.dtype == TENON_F32 && sums.column_stride == 1 && rows == kTileSquare &&
               columns == kTileSquare;
      };
      Matrix from = addend.start != nullptr ? addend.from(top, left) : addend;
      if (from.start != nullptr && !is_direct(from)) {
        copy_matrix(spare, from, rows, columns);
        from = spare;
      }
      const Matrix to = product.result.from(top, left);
      for (int64_t row = 0; row < rows; ++row) prefetch(to.from(row, 0).start);
      unit.multiply({is_direct(to) ? to : spare, from, rows, a + i * steps, b, steps,
                     Prefetcher(product.right, left + kTileSquare, i, down)});
      if (!is_direct(to)) store_square<Unit>(to, spare, rows, columns);
    }
  }
}

}  // namespace tenon::host::tiles
