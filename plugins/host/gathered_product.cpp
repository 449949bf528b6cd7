#include "gathered_product.hpp"

#include <algorithm>

#include "thread_pool.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

// A piece packs the right factor for itself, which many rows repay. Its sums, and a panel of so
// many terms, stay in the cache.
constexpr int64_t kMostPieceRows = 96 * kRowsAtOnce;
static_assert(kMostPieceRows % kTileSquare == 0);
constexpr int64_t kFewestPieceRows = 16 * kRowsAtOnce;
constexpr int64_t kPanelTerms = 256;
constexpr int64_t kTileTerms = 512;

// Panels are packed in the order of the first operand's memory, and tiles in that of the second.
Loops<2> in_order(Loops<2> loops, bool for_tiles) {
  const auto exchange = [&] {
    for (auto& axis : loops.axes) std::swap(axis.strides[0], axis.strides[for_tiles ? 1 : 0]);
  };
  exchange();
  loops.sort();
  exchange();
  return loops;
}

}  // namespace

GatheredProduct::Runs::Runs(const Loops<2>& loops, size_t operand) {
  for (const auto& [size, strides] : std::span(loops.axes).first(loops.rank)) {
    starts_.add({size, {strides[operand]}});
  }
  run_ = starts_.merge().pop();
}

void GatheredProduct::Runs::each(int64_t first, int64_t count, const auto& body) const {
  int64_t run = first / run_.size, skipped = first % run_.size;
  for (int64_t done = 0; done < count; ++run, skipped = 0) {
    const int64_t length = std::min(run_.size - skipped, count - done);
    body(starts_.offsets(run)[0] + skipped * run_.strides[0], run_.strides[0], done, length);
    done += length;
  }
}

std::span<const int64_t> GatheredProduct::Runs::list(int64_t first, int64_t count,
                                                     int64_t* room) const {
  each(first, count, [&](int64_t offset, int64_t stride, int64_t done, int64_t length) {
    for (int64_t i = 0; i < length; ++i) room[done + i] = offset + i * stride;
  });
  return {room, room + count};
}

GatheredProduct::GatheredProduct(Shape shape)
    : shape_(shape),
      result_rows_(shape_.rows = in_order(shape.rows, shape.tiles != nullptr), 0),
      left_rows_(shape_.rows, 1),
      right_terms_(shape_.terms = in_order(shape.terms, shape.tiles != nullptr), 0),
      left_terms_(shape_.terms, 1),
      across_(divide_up(shape.columns.size, kPanelWidth)) {
  const int64_t rows = shape.rows.count(), panels = shape.batches.size * across_;
  down_ = divide_up(rows, kMostPieceRows);
  // With few pieces, the threads share the terms too. Their number never changes a result.
  constexpr int64_t kTasks = 32;
  parts_ = std::clamp<int64_t>(shape.terms.count() / (8 * kPanelTerms), 1,
                               divide_up(kTasks, panels * down_));
  const int64_t enough = divide_up(int64_t{2} * ThreadPool::shared().threads(), panels * parts_);
  down_ = std::max(down_, std::min(enough, rows / kFewestPieceRows));
  piece_rows_ =
      round_up(divide_up(rows, down_), shape.tiles != nullptr ? kTileSquare : kRowsAtOnce);
  down_ = divide_up(rows, piece_rows_);
}

GatheredProduct::Piece GatheredProduct::piece_at(int64_t index) const {
  const int64_t batch = index / across_ / down_, top = index / across_ % down_ * piece_rows_;
  const int64_t left = index % across_ * kPanelWidth;
  Piece piece = {top, std::min(piece_rows_, shape_.rows.count() - top),
                 std::min(kPanelWidth, shape_.columns.size - left),
                 batch * shape_.columns.size + left, shape_.offsets};
  for (const Operand operand : {kResult, kRight, kLeft}) {
    piece.offsets[operand] +=
        batch * shape_.batches.strides[operand] + left * shape_.columns.strides[operand];
  }
  return piece;
}

Matrix GatheredProduct::matrix_of(const tenon_tensor& tensor, Operand operand, const Piece& piece,
                                  int64_t offset, int64_t stride) const {
  return {element_at(tensor.address, piece.offsets[operand] + offset, tensor.dtype), tensor.dtype,
          stride, shape_.columns.strides[operand]};
}

// Sets `sums` to those of one part of the terms. The first includes the bias.
void GatheredProduct::multiply(float* sums, const Piece& piece, int64_t part, const void* left,
                               const tenon_tensor& right, const tenon_tensor* bias) const {
  if (part == 0 && bias != nullptr) {
    const Matrix row = {bias->address, bias->dtype, 0, bias->strides[0]};
    copy_matrix(dense_matrix(sums, kPanelWidth), row.from(0, piece.bias), piece.rows,
                piece.columns);
  } else {
    std::fill_n(sums, piece.rows * kPanelWidth, 0);
  }
  const int64_t terms = shape_.terms.count();
  const int64_t share = round_up(divide_up(terms, parts_), kTileSquare);
  const int64_t first = part * share, end = std::min(terms, first + share);
  if (first >= end) return;
  if (shape_.tiles == nullptr) {
    return add_by_panels(sums, piece, first, end, static_cast<const float*>(left), right);
  }
  add_by_tiles(sums, piece, first, end, static_cast<const uint16_t*>(left),
               static_cast<const uint16_t*>(right.address));
}

void GatheredProduct::add_by_tiles(float* sums, const Piece& piece, int64_t first, int64_t end,
                                   const uint16_t* left, const uint16_t* right) const {
  int64_t row_room[kMostPieceRows], columns[kPanelWidth], rooms[2][kTileTerms];
  const std::span rows = left_rows_.list(piece.top, piece.rows, row_room);
  for (int64_t j = 0; j < piece.columns; ++j) columns[j] = j * shape_.columns.strides[kRight];
  const Matrix total = dense_matrix(sums, kPanelWidth);
  for (; first < end; first += kTileTerms) {
    const int64_t count = std::min(kTileTerms, end - first);
    shape_.tiles({total,
                  total,
                  {left + piece.offsets[kLeft], rows, left_terms_.list(first, count, rooms[0])},
                  {right + piece.offsets[kRight],
                   {columns, columns + piece.columns},
                   right_terms_.list(first, count, rooms[1])}});
  }
}

void GatheredProduct::add_by_panels(float* sums, const Piece& piece, int64_t first, int64_t end,
                                    const float* left, const tenon_tensor& right) const {
  const int64_t step = divide_up(end - first, divide_up(end - first, kPanelTerms));
  Workspace workspace;
  auto* panel = workspace.take<float>(step * kPanelWidth);
  // What else lay there might be subnormal, and slow.
  if (piece.columns % kWidestVector != 0) std::fill_n(panel, step * kPanelWidth, 0);
  const std::span rows =
      left_rows_.list(piece.top, piece.rows, workspace.take<int64_t>(piece.rows));
  auto* room = workspace.take<int64_t>(step);
  const PanelLoops& loops = vector_loops().panels;
  for (; first < end; first += step) {
    const int64_t count = std::min(step, end - first);
    right_terms_.each(first, count, [&](int64_t at, int64_t stride, int64_t done, int64_t length) {
      copy_matrix(dense_matrix(panel, kPanelWidth).from(done, 0),
                  matrix_of(right, kRight, piece, at, stride), length, piece.columns);
    });
    (shape_.by_column ? loops.add_by_column : loops.add_products)(
        sums, kPanelWidth,
        {left + piece.offsets[kLeft], rows, left_terms_.list(first, count, room)}, panel,
        piece.columns);
  }
}

void GatheredProduct::store(const tenon_tensor& result, const Piece& piece, float* sums) const {
  result_rows_.each(
      piece.top, piece.rows, [&](int64_t at, int64_t stride, int64_t done, int64_t length) {
        copy_matrix(matrix_of(result, kResult, piece, at, stride),
                    dense_matrix(sums, kPanelWidth).from(done, 0), length, piece.columns);
      });
}

void GatheredProduct::run(const tenon_tensor& result, const void* left, const tenon_tensor& right,
                          const tenon_tensor* bias) const {
  const int64_t pieces = shape_.batches.size * down_ * across_, area = piece_rows_ * kPanelWidth;
  Workspace workspace;
  float* partial = parts_ > 1 ? workspace.take<float>(pieces * parts_ * area) : nullptr;
  const int64_t cost = area * (std::min(shape_.terms.count(), kGrain) / 16 + 1);
  parallel_for(pieces * parts_, cost, [&](int64_t task, int64_t end) {
    Workspace own;
    auto* whole = own.take<float>(area);
    for (; task < end; ++task) {
      const Piece piece = piece_at(task % pieces);
      multiply(parts_ > 1 ? partial + task * area : whole, piece, task / pieces, left, right, bias);
      if (parts_ == 1) store(result, piece, whole);
    }
  });
  if (parts_ == 1) return;
  parallel_for(pieces, parts_ * area, [&](int64_t index, int64_t end) {
    for (; index < end; ++index) {
      const Piece piece = piece_at(index);
      float* sums = partial + index * area;
      for (int64_t part = 1; part < parts_; ++part) {
        const float* later = sums + part * pieces * area;
        for (int64_t i = 0; i < piece.rows * kPanelWidth; ++i) sums[i] += later[i];
      }
      store(result, piece, sums);
    }
  });
}

}  // namespace tenon::host
