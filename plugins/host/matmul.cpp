// matmul: cuts the product into tiles for the threads.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "kernels.hpp"
#include "product.hpp"
#include "thread_pool.hpp"
#include "tile_product.hpp"
#include "totals.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

// The call's arguments, and the columns of its loops.
enum Operand : uint8_t { kProduct, kA, kB, kBias };

// The multiply-adds that a BLAS does in the time of one simple operation.
constexpr int64_t kBlasSpeedup = 8;

class Matmul {
 public:
  explicit Matmul(const tenon_call& call) {
    find_axes(call);
    tile_loop_ =
        tile_loop_for(m_.size, n_.size, k_.size, tensor(call, kA).dtype, tensor(call, kB).dtype);
    if (m_.size <= kThinRows) {
      cut_thin();
    } else {
      cut_square();
    }
    down_ = divide_up(m_.size, tile_rows_);
    across_ = divide_up(n_.size, tile_columns_);
    tiles_ = batches_.count() * down_ * across_;
    // With few tiles, the threads share k too. Each part has a tile of its own to add to.
    const int64_t area = tile_rows_ * tile_columns_;
    if (area <= kThinRows * kMaxThinWidth) {
      const int64_t least_depth = std::max(64 * tile_rows_, 2 * kGrain / area);
      parts_ = std::clamp<int64_t>(k_.size / least_depth, 1, divide_up(kTasks, tiles_));
    }
  }

  void run(const tenon_call& call) const {
    if (tile_loop_ != nullptr && parts_ == 1) return run_on_tile_registers(call);
    visit_tile_type(tensor(call, kProduct).dtype, [&]<class T>(T) {
      if (parts_ == 1) {
        run_whole_tiles<T>(call);
      } else {
        run_parts<T>(call);
      }
    });
  }

 private:
  using Axis = Loops<4>::Axis;
  static constexpr int64_t kTasks = 32;

  struct Piece {
    int64_t rows;
    int64_t columns;
    std::array<Matrix, 4> operands;  // The bias has no start if the call has none.
  };

  void find_axes(const tenon_call& call) {
    const tenon_tensor& out = tensor(call, kProduct);
    const tenon_tensor& a = tensor(call, kA);
    k_.size = a.shape[a.rank - 1];
    std::array<Axis, TENON_MAX_RANK> axes{};
    for (uint32_t axis = 0; axis < out.rank; ++axis) {
      axes[axis].size = out.shape[axis];
      for (const Operand operand : {kProduct, kA, kB, kBias}) {
        const tenon_tensor* given = optional_tensor(call, operand);
        if (given == nullptr || element_count(*given) == 0) continue;
        axes[axis].strides[operand] = broadcast_stride(*given, out.rank, axis);
      }
    }
    k_.strides[kB] = std::exchange(axes[out.rank - 2].strides[kB], 0);
    k_.strides[kA] = std::exchange(axes[out.rank - 1].strides[kA], 0);
    n_ = axes[out.rank - 1];
    // Batches that share `b` are more rows of `a`, where the strides allow.
    for (uint32_t axis = 0; axis + 1 < out.rank; ++axis) batches_.add(axes[axis]);
    batches_.merge();
    if (batches_.rank > 0 && batches_.axes[batches_.rank - 1].strides[kB] == 0) m_ = batches_.pop();

    // A matrix times a few columns is done as its transpose.
    if (n_.size <= kThinRows && n_.size < m_.size) {
      std::swap(m_, n_);
      std::swap(left_, right_);
    }
  }

  // Each tile reads a stretch of memory: whole columns, or as much of each row as it can.
  void cut_thin() {
    tile_rows_ = m_.size;
    int64_t widest = kMaxThinWidth;
    if (std::abs(k_.strides[right_]) == 1) {
      widest = std::clamp<int64_t>(2 * kGrain / k_.size / 16 * 16, 16, kMaxThinWidth);
    }
    tile_columns_ = even_share(n_.size, divide_up(n_.size, widest));
  }

  // Large tiles pack their operands less often, so there are only as many as the threads need.
  void cut_square() {
    int64_t down = divide_up(m_.size, kMaxSide);
    int64_t across = divide_up(n_.size, kMaxSide);
    const int64_t enough = int64_t{2} * ThreadPool::shared().threads();
    for (;; ++(tile_rows_ > tile_columns_ ? down : across)) {
      tile_rows_ = even_share(m_.size, down);
      tile_columns_ = even_share(n_.size, across);
      if (batches_.count() * down * across >= enough || std::max(tile_rows_, tile_columns_) <= 64 ||
          tile_cost() < 2 * kGrain) {
        break;
      }
    }
  }

  // It fills whole vectors or squares.
  int64_t even_share(int64_t size, int64_t shares) const {
    return std::min(size,
                    round_up(divide_up(size, shares), tile_loop_ != nullptr ? kTileSquare : 16));
  }

  int64_t tile_cost() const {
    return divide_up(tile_rows_, kBlasSpeedup) * tile_columns_ * (std::min(k_.size, kGrain) + 8);
  }

  Piece piece_at(const tenon_call& call, int64_t tile) const {
    const int64_t top = tile / across_ % down_ * tile_rows_;
    const int64_t left = tile % across_ * tile_columns_;
    const auto offsets = batches_.offsets(tile / across_ / down_);
    Piece piece = {std::min(tile_rows_, m_.size - top), std::min(tile_columns_, n_.size - left)};
    for (const Operand operand : {kProduct, kA, kB, kBias}) {
      const tenon_tensor* given = optional_tensor(call, operand);
      if (given == nullptr) continue;
      const int64_t offset =
          offsets[operand] + top * m_.strides[operand] + left * n_.strides[operand];
      piece.operands[operand] = {element_at(given->address, offset, given->dtype), given->dtype,
                                 (operand == right_ ? k_ : m_).strides[operand],
                                 (operand == left_ ? k_ : n_).strides[operand]};
    }
    return piece;
  }

  // Sets `sums` to the product over [begin, end) of k. The first part includes the bias.
  template <class T>
  void multiply(T* sums, const Piece& piece, int64_t begin, int64_t end) const {
    if (begin == 0 && piece.operands[kBias].start != nullptr) {
      copy_matrix(dense_matrix(sums, piece.columns), piece.operands[kBias], piece.rows,
                  piece.columns);
    } else {
      std::fill_n(sums, piece.rows * piece.columns, 0);
    }
    if (begin >= end) return;
    add_product(sums, piece.rows, piece.columns, end - begin, piece.operands[left_].from(0, begin),
                piece.operands[right_].from(begin, 0));
  }

  template <class T>
  static void store(T* sums, const Piece& piece) {
    copy_matrix(piece.operands[kProduct], dense_matrix(sums, piece.columns), piece.rows,
                piece.columns);
  }

  template <class T>
  void run_whole_tiles(const tenon_call& call) const {
    parallel_for(tiles_, tile_cost(), [&](int64_t begin, int64_t end) {
      Workspace workspace;
      T* sums = workspace.take<T>(tile_rows_ * tile_columns_);
      for (int64_t tile = begin; tile < end; ++tile) {
        const Piece piece = piece_at(call, tile);
        multiply(sums, piece, 0, k_.size);
        store(sums, piece);
      }
    });
  }

  // These are so quick that clearing and rounding a tile of sums would take as long.
  void run_on_tile_registers(const tenon_call& call) const {
    parallel_for(tiles_, tile_cost(), [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const auto [rows, columns, operands] = piece_at(call, tile);
        multiply_in_tiles(tile_loop_, operands[kProduct], operands[kBias], rows, columns, k_.size,
                          operands[left_], operands[right_]);
      }
    });
  }

  template <class T>
  void run_parts(const tenon_call& call) const {
    const int64_t area = divide_up(tile_rows_ * tile_columns_, 16) * 16;  // Whole cache lines.
    const int64_t depth = even_share(k_.size, parts_);
    Workspace workspace;
    T* partial = workspace.take<T>(tiles_ * parts_ * area);
    parallel_for(tiles_ * parts_, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % parts_ * depth;
        multiply(partial + task * area, piece_at(call, task / parts_), first,
                 std::min(k_.size, first + depth));
      }
    });
    parallel_for(tiles_, parts_ * area, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const Piece piece = piece_at(call, tile);
        T* sums = partial + tile * parts_ * area;
        for (int64_t part = 1; part < parts_; ++part) {
          for (int64_t i = 0; i < piece.rows * piece.columns; ++i) {
            sums[i] = plus(sums[i], sums[part * area + i]);
          }
        }
        store(sums, piece);
      }
    });
  }

  Loops<4> batches_;
  Axis m_;
  Axis n_;
  Axis k_;
  TileLoop tile_loop_;  // May be null.
  Operand left_ = kA;
  Operand right_ = kB;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t down_;
  int64_t across_;
  int64_t tiles_;
  int64_t parts_ = 1;
};

}  // namespace

void multiply_tensors(const tenon_call& within, const tenon_tensor& out, const tenon_tensor& a,
                      const tenon_tensor& b) {
  const std::array<tenon_arg, 5> args = {
      {{TENON_ARG_TENSOR, 0, {&out}}, {TENON_ARG_TENSOR, 0, {&a}}, {TENON_ARG_TENSOR, 0, {&b}}}};
  tenon_call call = within;
  call.args = args.data();
  Matmul(call).run(call);
}

void add_matmul(KernelList& list) { list.add<Matmul>("matmul"); }

}  // namespace tenon::host
