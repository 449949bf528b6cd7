// softmax, log_softmax, layer_norm and rms_norm: a few passes over each row, a tile at a time.
#include <tenon/helpers/dtype.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "convert.hpp"
#include "element_loops.hpp"
#include "kernels.hpp"
#include "moments.hpp"
#include "product.hpp"
#include "rows.hpp"
#include "thread_pool.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

enum class NormalizationKind : uint8_t { kSoftmax, kLogSoftmax, kLayerNorm, kRmsNorm };

constexpr bool is_norm(NormalizationKind kind) {
  return kind == NormalizationKind::kLayerNorm || kind == NormalizationKind::kRmsNorm;
}

// Rows up to this length are converted only once, and their exponentials are kept.
constexpr int64_t kLongestKeptRow = int64_t{1} << 19;

// Rows that lie side by side in memory are copied to dense panels, so many at a time, so that each
// cache line is fetched once and not for every row that crosses it.
constexpr int64_t kPanelRows = 32;
constexpr int64_t kLongestPanelRow = int64_t{1} << 15;

// One row of the input, as tiles of T. `kept` has room for the row, or is null.
template <class T>
class InputRow {
 public:
  InputRow(const Reader& reader, const void* start, int64_t length, int64_t step, Tile* kept)
      : reader_(reader), start_(start), length_(length), step_(step), kept_(kept) {}

  // Calls `body(tile, first, count)`.
  template <class Body>
  void pass(const Body& body) {
    Tile passing;
    for (int64_t first = 0; first < length_; first += kTile) {
      const int64_t count = std::min(kTile, length_ - first);
      Tile& tile = kept_ != nullptr ? kept_[first / kTile] : passing;
      const void* x =
          filled_ ? tile.bytes : reader_.read(start_, first * step_, step_, count, tile);
      copied_ = x == tile.bytes;
      body(static_cast<const T*>(x), first, count);
    }
    filled_ = copied_ && kept_ != nullptr;
  }

  // Where a pass may replace the tile that starts at `first`, for later passes. May be null.
  T* replacement(int64_t first) {
    if (kept_ == nullptr) return nullptr;
    copied_ = true;
    return reinterpret_cast<T*>(kept_[first / kTile].bytes);
  }

 private:
  const Reader& reader_;
  const void* start_;
  int64_t length_;
  int64_t step_;
  Tile* kept_;
  bool copied_ = false;
  bool filled_ = false;
};

class Normalization {
 public:
  Normalization(const tenon_call& call, NormalizationKind kind)
      : kind_(kind),
        rows_(tensor(call, 0), tensor(call, 1), is_norm(kind) ? -1 : call.args[2].as.integer) {
    const tenon_dtype dtype = tensor(call, 0).dtype;
    const tenon_dtype compute = compute_dtype(dtype);
    reader_ = Reader(tensor(call, 1).dtype, dtype, compute);
    writer_ = Writer(dtype, compute);
    const Loops<2>::Axis& row = rows_.row;
    if (Loops<2> others = rows_.starts; row.size >= kPanelRows && row.size <= kLongestPanelRow &&
                                        row.strides[0] != 1 && row.strides[1] != 1) {
      const Loops<2>::Axis beside = others.pop();
      if (beside.strides[0] == 1 && beside.strides[1] == 1 && beside.size >= kPanelRows / 2) {
        rows_.starts = others;
        side_by_side_ = beside.size;
      }
    }
    if (!is_norm(kind)) return;
    const uint32_t epsilon_arg = kind == NormalizationKind::kLayerNorm ? 4 : 3;
    epsilon_ = call.args[epsilon_arg].as.real;
    for (uint32_t arg = 2; arg < epsilon_arg; ++arg) {
      if (const tenon_tensor* operand = optional_tensor(call, arg)) {
        affine_[arg - 2] = {arg, Reader(operand->dtype, compute),
                            element_function(arg == 2 ? "mul" : "add", compute).loop};
      }
    }
  }

  void run(const tenon_call& call) const {
    const int64_t panels = divide_up(side_by_side_, kPanelRows);
    const int64_t cost = 4 * rows_.row.size * std::min(side_by_side_, kPanelRows);
    parallel_for(rows_.starts.count() * panels, cost, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const auto start = rows_.starts.offsets(index / panels);
        const int64_t first = index % panels * kPanelRows;
        const auto rows_of = [&](uint32_t arg) {
          const tenon_tensor& whole = tensor(call, arg);
          return Matrix{element_at(whole.address, start[arg] + first, whole.dtype), whole.dtype, 1,
                        rows_.row.strides[arg]};
        };
        if (side_by_side_ == 1) {
          run_rows(call, rows_of(0), rows_of(1), 1);
        } else {
          run_panel(call, rows_of(0), rows_of(1), std::min(kPanelRows, side_by_side_ - first));
        }
      }
    });
  }

 private:
  // The weight or the bias.
  struct Affine {
    uint32_t arg;
    Reader reader;
    ElementLoop apply;  // Null if the call has none.
  };

  void run_panel(const tenon_call& call, const Matrix& out, const Matrix& in, int64_t count) const {
    Workspace workspace;
    const int64_t length = rows_.row.size;
    const int64_t stride =
        divide_up(length, 64) * 64 + 16;  // So that rows fall in different cache sets.
    const auto panel = [&](tenon_dtype dtype) {
      return Matrix{workspace.take<std::byte>(count * stride * element_bytes(dtype)), dtype, stride,
                    1};
    };
    const Matrix from = panel(in.dtype);
    const Matrix to = panel(out.dtype);
    const Convert move = converter(in.dtype, in.dtype);
    for (int64_t i = 0; i < length; ++i)
      move(from.from(0, i).start, stride, in.from(0, i).start, 1, count);
    run_rows(call, to, from, count);
    copy_matrix(out, to, count, length);
  }

  void run_rows(const tenon_call& call, const Matrix& out, const Matrix& in, int64_t count) const {
    if (out.dtype == TENON_F64) {
      run_rows_as<double>(call, out, in, count);
    } else {
      run_rows_as<float>(call, out, in, count);
    }
  }

  template <class T>
  void run_rows_as(const tenon_call& call, const Matrix& out, const Matrix& in,
                   int64_t rows) const {
    Workspace workspace;
    const int64_t length = rows_.row.size;
    Tile* kept =
        length <= kLongestKeptRow ? workspace.take<Tile>(divide_up(length, kTile)) : nullptr;
    for (int64_t index = 0; index < rows; ++index) {
      InputRow<T> row(reader_, in.from(index, 0).start, length, in.column_stride, kept);
      const auto write = [&](int64_t first, int64_t count, const auto& make) {
        Tile tile;
        writer_.produce(out.start, index * out.row_stride + first * out.column_stride,
                        out.column_stride, count, tile,
                        [&](void* to) { make(static_cast<T*>(to)); });
      };
      if (is_norm(kind_)) {
        norm(call, row, write);
      } else {
        softmax(row, write);
      }
    }
  }

  template <class T, class Write>
  void softmax(InputRow<T>& row, const Write& write) const {
    const RowLoops<T>& loops = vector_loops().rows<T>();
    // A NaN that this loses still reaches the sum.
    T top = -std::numeric_limits<T>::infinity();
    row.pass([&](const T* x, int64_t, int64_t count) { top = std::max(top, loops.max(x, count)); });

    double total = 0;
    T* kept = nullptr;
    row.pass([&](const T* x, int64_t first, int64_t count) {
      T dropped[kTile];
      if (kind_ == NormalizationKind::kSoftmax) kept = row.replacement(first);
      total += loops.exp_and_sum(kept != nullptr ? kept : dropped, x, top, count);
    });

    const auto inverse = static_cast<T>(1 / total);
    const auto logarithm =
        static_cast<T>(kind_ == NormalizationKind::kLogSoftmax ? std::log(total) : 0);
    row.pass([&](const T* x, int64_t first, int64_t count) {
      write(first, count, [&](T* out) {
        if (kind_ == NormalizationKind::kLogSoftmax) {
          loops.rescale(out, x, top, 1, -logarithm, count);
          return;
        }
        if (kept == nullptr) loops.exp_and_sum(out, x, top, count);
        loops.rescale(out, kept == nullptr ? out : x, 0, inverse, 0, count);
      });
    });
  }

  template <class T, class Write>
  void norm(const tenon_call& call, InputRow<T>& row, const Write& write) const {
    const Moments<T> moments(row, rows_.row.size, kind_ == NormalizationKind::kLayerNorm, epsilon_);
    row.pass([&](const T* x, int64_t first, int64_t count) {
      write(first, count, [&](T* out) {
        moments.normalize(out, x, count);
        for (const Affine& affine : affine_) {
          if (affine.apply == nullptr) continue;
          const tenon_tensor& operand = tensor(call, affine.arg);
          const int64_t step = operand.strides[0];
          Tile tile;
          const void* const inputs[] = {
              out, affine.reader.read(operand.address, first * step, step, count, tile)};
          affine.apply(out, inputs, count);
        }
      });
    });
  }

  NormalizationKind kind_;
  Rows rows_;
  int64_t side_by_side_ = 1;  // The rows at each of `rows_.starts`.
  Reader reader_;
  Writer writer_;
  double epsilon_ = 0;
  std::array<Affine, 2> affine_{};
};

}  // namespace

void add_normalizations(KernelList& list) {
  list.add<Normalization, NormalizationKind::kSoftmax>("softmax");
  list.add<Normalization, NormalizationKind::kLogSoftmax>("log_softmax");
  list.add<Normalization, NormalizationKind::kLayerNorm>("layer_norm");
  list.add<Normalization, NormalizationKind::kRmsNorm>("rms_norm");
}

}  // namespace tenon::host
