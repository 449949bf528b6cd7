#include "product.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "blas.hpp"
#include "tile_product.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

// How much of k is converted at a time.
constexpr int64_t kDepth = 512;
constexpr int64_t kThinDepth = 4096;

template <class T>
T* dense_copy(Workspace& workspace, const Matrix& matrix, int64_t rows, int64_t columns) {
  T* copy = workspace.take<T>(rows * columns);
  copy_matrix(dense_matrix(copy, columns), matrix, rows, columns);
  return copy;
}

// The matrix itself if the BLAS can read it, and else a copy in the same order.
template <class T>
BlasMatrix<T> for_blas(Workspace& workspace, const Matrix& matrix, int64_t rows, int64_t columns) {
  const bool column_major =
      rows > 1 && (columns == 1 || std::abs(matrix.row_stride) < std::abs(matrix.column_stride));
  const Matrix lines = column_major ? matrix.transposed() : matrix;
  const int64_t count = column_major ? columns : rows;
  const int64_t length = column_major ? rows : columns;
  const int64_t leading = count == 1 ? length : lines.row_stride;
  if (lines.dtype == kDtypeOf<T> && lines.column_stride == 1 && leading >= length &&
      leading <= std::numeric_limits<int32_t>::max() / count) {
    return {static_cast<const T*>(lines.start), static_cast<int32_t>(leading), column_major};
  }
  return {dense_copy<T>(workspace, lines, count, length), static_cast<int32_t>(length),
          column_major};
}

// Reads `b` once, where it lies. Its rows or its columns are dense.
template <class T>
void add_thin_product(T* c, int64_t m, int64_t n, int64_t k, const Matrix& a, const Matrix& b) {
  Workspace workspace;
  const ProductLoops loops = vector_loops().products(b.dtype);
  const bool ready =
      a.dtype == kDtypeOf<T> && a.column_stride == 1 && (m == 1 || a.row_stride == k);
  const T* x = ready ? static_cast<const T*>(a.start) : dense_copy<T>(workspace, a, m, k);
  const bool dots = b.row_stride == 1 && (b.column_stride != 1 || k > n);
  // The rows of `a` take turns on a few lines of `b`, which stay in the cache meanwhile.
  const int64_t lines = dots ? n : k;
  const int64_t step = m == 1 ? lines : 16;
  for (int64_t first = 0; first < lines; first += step) {
    const int64_t count = std::min(step, lines - first);
    for (int64_t row = 0; row < m; ++row) {
      if (dots) {
        loops.add_dots(c + row * n + first, x + row * k, b.from(0, first).start, b.column_stride,
                       count, k);
      } else {
        loops.add_lines(c + row * n, x + row * k + first, b.from(first, 0).start, b.row_stride,
                        count, n);
      }
    }
  }
}

// No BLAS has these. Unsigned, so that it wraps.
void add_integer_product(int64_t* c, int64_t m, int64_t n, int64_t k, const Matrix& a,
                         const Matrix& b) {
  Workspace workspace;
  const int64_t* rows = dense_copy<int64_t>(workspace, a, m, k);
  const int64_t* columns = dense_copy<int64_t>(workspace, b.transposed(), n, k);
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      auto sum = static_cast<uint64_t>(c[row * n + column]);
      for (int64_t i = 0; i < k; ++i) {
        sum += static_cast<uint64_t>(rows[row * k + i]) * columns[column * k + i];
      }
      c[row * n + column] = static_cast<int64_t>(sum);
    }
  }
}

}  // namespace

template <class T>
void add_product(T* c, int64_t m, int64_t n, int64_t k, const Matrix& a, const Matrix& b) {
  const bool thin =
      std::is_floating_point_v<T> && m <= kThinRows && (b.row_stride == 1 || b.column_stride == 1);
  if constexpr (std::is_same_v<T, float>) {
    if (const TileLoop tiles = tile_loop_for(m, n, k, a.dtype, b.dtype)) {
      return multiply_in_tiles(tiles, dense_matrix(c, n), dense_matrix(c, n), m, n, k, a, b);
    }
  }
  const int64_t step = thin ? kThinDepth : kDepth;
  for (int64_t done = 0; done < k; done += step) {
    const int64_t depth = std::min(step, k - done);
    const Matrix left = a.from(0, done);
    const Matrix right = b.from(done, 0);
    if constexpr (std::is_integral_v<T>) {
      add_integer_product(c, m, n, depth, left, right);
    } else if (thin) {
      add_thin_product(c, m, n, depth, left, right);
    } else {
      Workspace workspace;
      gemm(c, static_cast<int32_t>(m), static_cast<int32_t>(n), static_cast<int32_t>(depth),
           for_blas<T>(workspace, left, m, depth), for_blas<T>(workspace, right, depth, n));
    }
  }
}

template void add_product(float*, int64_t, int64_t, int64_t, const Matrix&, const Matrix&);
template void add_product(double*, int64_t, int64_t, int64_t, const Matrix&, const Matrix&);
template void add_product(int64_t*, int64_t, int64_t, int64_t, const Matrix&, const Matrix&);

}  // namespace tenon::host
