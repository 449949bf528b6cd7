// A batch of matrix products in f32 on all threads, where the rows and the terms of the sum each
// run over several axes. The left factor is read where it lies, so its elements may repeat.
#pragma once

#include <tenon/helpers/layout.hpp>

#include "matrix.hpp"
#include "panel_loops.hpp"
#include "tile_product.hpp"

namespace tenon::host {

class GatheredProduct {
 public:
  enum Operand : uint8_t { kResult, kRight, kLeft };

  struct Shape {
    Loops<2> rows;                    // Through the result and the left factor.
    Loops<2> terms;                   // Through the right factor and the left.
    Loops<3>::Axis columns, batches;  // Through each Operand.
    std::array<int64_t, 3> offsets{};
    // The left factor's stride along the columns is then 1, and not 0. See PanelLoops.
    bool by_column = false;
    // With this, both factors are bf16. Without, the left one is f32.
    TileLoop tiles = nullptr;
  };

  explicit GatheredProduct(Shape shape);

  // Of the tensors only the address and the dtype count. `bias` may be null. It has an element for
  // each column of each batch.
  void run(const tenon_tensor& result, const void* left, const tenon_tensor& right,
           const tenon_tensor* bias) const;

 private:
  // The rows or the terms in one operand, as runs of evenly spaced elements.
  class Runs {
   public:
    Runs(const Loops<2>& loops, size_t operand);

    // Calls `body(offset, stride, done, length)` for those of `count` steps from `first` on.
    void each(int64_t first, int64_t count, const auto& body) const;
    // The offsets of those steps, in `room`.
    std::span<const int64_t> list(int64_t first, int64_t count, int64_t* room) const;

   private:
    Loops<1> starts_;
    Loops<1>::Axis run_;
  };

  // Some rows of the result, and a panel's columns.
  struct Piece {
    int64_t top, rows, columns;
    int64_t bias;  // Its first element there.
    std::array<int64_t, 3> offsets;
  };

  Piece piece_at(int64_t index) const;
  Matrix matrix_of(const tenon_tensor& tensor, Operand operand, const Piece& piece, int64_t offset,
                   int64_t stride) const;
  void multiply(float* sums, const Piece& piece, int64_t part, const void* left,
                const tenon_tensor& right, const tenon_tensor* bias) const;
  void add_by_panels(float* sums, const Piece& piece, int64_t first, int64_t end, const float* left,
                     const tenon_tensor& right) const;
  void add_by_tiles(float* sums, const Piece& piece, int64_t first, int64_t end,
                    const uint16_t* left, const uint16_t* right) const;
  void store(const tenon_tensor& result, const Piece& piece, float* sums) const;

  Shape shape_;
  Runs result_rows_, left_rows_, right_terms_, left_terms_;
  int64_t piece_rows_, down_, across_;
  int64_t parts_;  // Of the terms.
};

}  // namespace tenon::host
