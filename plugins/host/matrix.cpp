#include "matrix.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "shuffles.hpp"

namespace tenon::host {
namespace {

void copy_rows(const Matrix& to, const Matrix& from, int64_t rows, int64_t columns) {
  const Convert convert = converter(to.dtype, from.dtype);
  for (int64_t row = 0; row < rows; ++row) {
    convert(to.from(row, 0).start, to.column_stride, from.from(row, 0).start, from.column_stride,
            columns);
  }
}

// From dense columns to dense rows, in blocks of a vector each way. The last overlap the others.
template <class Word>
void transpose_words(const Matrix& to, const Matrix& from, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(Word), kSide = 16 / kSize;
  if (std::min(rows, columns) < kSide) return copy_rows(to, from, rows, columns);
  using Line [[gnu::vector_size(16)]] = Word;
  auto* const out = static_cast<std::byte*>(to.start);
  const auto* const in = static_cast<const std::byte*>(from.start);
  const int64_t out_pitch = to.row_stride * kSize, in_pitch = from.column_stride * kSize;
  for (int64_t down = 0; down < rows; down += kSide) {
    for (int64_t across = 0; across < columns; across += kSide) {
      const int64_t top = std::min(down, rows - kSide), left = std::min(across, columns - kSide);
      Line lines[kSide];
      for (int64_t i = 0; i < kSide; ++i) {
        std::memcpy(&lines[i], in + (left + i) * in_pitch + top * kSize, sizeof(Line));
      }
      transpose_lanes(lines);
      for (int64_t i = 0; i < kSide; ++i) {
        std::memcpy(out + (top + i) * out_pitch + left * kSize, &lines[i], sizeof(Line));
      }
    }
  }
}

void transpose_square(const Matrix& to, Matrix from, int64_t rows, int64_t columns) {
  constexpr int64_t kPitch = kSquareSide + 8;
  alignas(64) std::byte square[kSquareSide * kPitch * 8];
  const int64_t size = element_bytes(to.dtype);
  // Columns whose distance has a large power of two in it would evict each other from the cache.
  if (from.dtype != to.dtype || from.row_stride != 1 || from.column_stride * size % 1024 == 0) {
    const Matrix near = {square, to.dtype, kPitch, 1};
    copy_rows(near, from.transposed(), columns, rows);
    from = near.transposed();
  }
  if (to.column_stride == 1 && size == 4) {
    transpose_words<uint32_t>(to, from, rows, columns);
  } else if (to.column_stride == 1 && size == 2) {
    transpose_words<uint16_t>(to, from, rows, columns);
  } else {
    copy_rows(to, from, rows, columns);
  }
}

}  // namespace

void copy_matrix(const Matrix& to, const Matrix& from, int64_t rows, int64_t columns) {
  if (rows > 1 && (columns == 1 || std::abs(to.row_stride) < std::abs(to.column_stride))) {
    return copy_matrix(to.transposed(), from.transposed(), columns, rows);
  }
  if (rows < 4 || std::abs(from.row_stride) != 1 || std::abs(from.column_stride) <= 1) {
    return copy_rows(to, from, rows, columns);
  }
  for (int64_t left = 0; left < columns; left += kSquareSide) {
    for (int64_t top = 0; top < rows; top += kSquareSide) {
      transpose_square(to.from(top, left), from.from(top, left), std::min(kSquareSide, rows - top),
                       std::min(kSquareSide, columns - left));
    }
  }
}

}  // namespace tenon::host
