#include "tapped_folds.hpp"

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>

#include "kernels.hpp"
#include "thread_pool.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

constexpr int64_t kFoldLanes = 16;
// A longer sum in f32 would lose too many digits.
constexpr int64_t kMostFoldedTaps = 1024;
// In elements: what a row should have to stay in the cache, and what a buffer may have.
constexpr int64_t kCachedRow = 1 << 14, kLargestBuffer = 1 << 20;

}  // namespace

// The buffers of one thread, for some rows and one share of their pixels.
class TappedFold::Block {
 public:
  Block(const TappedFold& plan, int64_t share, const std::array<const tenon_tensor*, 3>& tensors)
      : plan_(plan),
        axes_(plan.axes_),
        tensors_(tensors),
        first_(axes_.pixel.size * share / plan.shares_),
        depth_(axes_.pixel.size * (share + 1) / plan.shares_ - first_),
        in_length_(axes_.x.size * depth_),
        out_length_(axes_.x.count() * depth_),
        lanes_(plan.block_rows_ * depth_),
        taps_(workspace_.take<Tap>(plan.most_sources_)),
        widened_(is_dense_f32(kIn) ? nullptr
                                   : workspace_.take<float>(plan.most_sources_ * in_length_)),
        counts_(workspace_.take<float>(lanes_)),
        folded_(buffer(in_length_)),
        turned_(buffer(in_length_)),
        results_(buffer(out_length_)),
        straight_(buffer(out_length_)) {}

  // `count` is block_rows_ at most. It advances `row` past them.
  void run(TappedAxes::Row& row, int64_t count) {
    TappedAxes::Row written = row;
    for (int64_t i = 0; i < count; ++i, row.advance()) fold_across(row, i);
    if (plan_.block_rows_ == 1) {
      const bool in_place = is_dense_f32(kOut);
      fold_along(folded_, {in_place ? start_of<float>(kOut, written.offset(kOut)) : results_.values,
                           results_.places});
      return store(written, results_, !in_place);
    }
    const int64_t rows = plan_.block_rows_;
    transpose(turned_, folded_, count, in_length_, rows);
    for (int64_t i = 0; count < rows && i < in_length_; ++i) {
      std::fill_n(turned_.values + i * rows + count, rows - count, 0);
    }
    fold_along(turned_, results_);
    transpose(straight_, results_, out_length_, rows, out_length_);
    for (int64_t i = 0; i < count; ++i, written.advance()) {
      store(written, straight_.from(i * out_length_), true);
    }
  }

 private:
  static constexpr auto kOut = TappedAxes::kOut, kIn = TappedAxes::kIn,
                        kPlaces = TappedAxes::kPlaces;

  struct Buffer {
    float* values;
    int32_t* places;  // Null if none are wanted.

    Buffer from(int64_t at) const {
      return {values + at, places != nullptr ? places + at : nullptr};
    }
  };

  Buffer buffer(int64_t length) {
    const int64_t count = plan_.block_rows_ * length;
    return {workspace_.take<float>(count),
            tensors_[kPlaces] != nullptr ? workspace_.take<int32_t>(count) : nullptr};
  }

  static void transpose(const Buffer& to, const Buffer& from, int64_t rows, int64_t columns,
                        int64_t pitch) {
    const auto words = [&](auto* out, auto* in) {
      copy_matrix(dense_matrix(out, pitch), dense_matrix(in, columns).transposed(), columns, rows);
    };
    words(to.values, from.values);
    if (to.places != nullptr) words(to.places, from.places);
  }

  // Whether a row of the tensor has no gaps.
  bool is_dense(TappedAxes::Operand operand) const {
    const int64_t pixels = operand == kIn ? axes_.x.size : axes_.x.count();
    return (depth_ == 1 || axes_.pixel.strides[operand] == 1) &&
           (pixels == 1 || axes_.x.strides[operand] == depth_);
  }
  bool is_dense_f32(TappedAxes::Operand operand) const {
    return tensors_[operand]->dtype == TENON_F32 && is_dense(operand);
  }

  template <class T>
  T* start_of(TappedAxes::Operand operand, int64_t offset) const {
    const tenon_tensor& whole = *tensors_[operand];
    return reinterpret_cast<T*>(
        element_at(whole.address, offset + first_ * axes_.pixel.strides[operand], whole.dtype));
  }

  // Between a row of a tensor and a dense one.
  template <class T>
  void copy_row(TappedAxes::Operand operand, int64_t offset, T* dense) const {
    const int64_t pixels = operand == kIn ? axes_.x.size : axes_.x.count();
    Matrix given = {start_of<std::byte>(operand, offset), tensors_[operand]->dtype,
                    axes_.x.strides[operand], axes_.pixel.strides[operand]};
    Matrix own = dense_matrix(dense, depth_);
    const auto& [to, from] = operand == kIn ? std::tie(own, given) : std::tie(given, own);
    if (!is_dense(operand)) return copy_matrix(to, from, pixels, depth_);
    converter(to.dtype, from.dtype)(to.start, 1, from.start, 1, pixels * depth_);
  }

  void fold_across(const TappedAxes::Row& row, int64_t index) {
    int32_t count = 0;
    for (const Tap& z : axes_.z.of(row.z)) {
      for (const Tap& y : axes_.y.of(row.y)) {
        int64_t offset = row.source(z, y);
        if (widened_ != nullptr) {
          copy_row(kIn, offset, widened_ + count * in_length_);
          offset = count * in_length_;
        }
        taps_[count++] = {offset, z.weight * y.weight, z.place + y.place};
      }
    }
    const int32_t begins[] = {0, count};
    const Buffer to = folded_.from(index * in_length_);
    plan_.across_rows_({.begins = begins,
                        .taps = taps_,
                        .lanes = in_length_,
                        .in = widened_ != nullptr ? widened_ : start_of<float>(kIn, 0),
                        .in_pitch = 1,
                        .out = to.values,
                        .out_places = to.places});
    if (plan_.kind_ != kMean) return;
    // The lanes of the rows that a last block lacks get a count too.
    const float divisor = axes_.z.counts[row.z] * axes_.y.counts[row.y];
    if (index == 0) std::fill_n(counts_, lanes_, divisor);
    for (int64_t i = index; index != 0 && i < lanes_; i += plan_.block_rows_) counts_[i] = divisor;
  }

  void fold_along(const Buffer& from, const Buffer& to) const {
    const Taps& x = axes_.x;
    plan_.along_rows_({x.begins, x.taps.data(), lanes_, from.values, lanes_, to.values, lanes_,
                       counts_, x.counts.data(), from.places, to.places});
  }

  void store(const TappedAxes::Row& row, const Buffer& from, bool with_values) const {
    if (with_values) copy_row(kOut, row.offset(kOut), from.values);
    if (from.places != nullptr) copy_row(kPlaces, row.offset(kPlaces), from.places);
  }

  const TappedFold& plan_;
  const TappedAxes& axes_;
  std::array<const tenon_tensor*, 3> tensors_;
  int64_t first_, depth_;           // Its share of a pixel.
  int64_t in_length_, out_length_;  // Of a row.
  int64_t lanes_;                   // Of a fold along the rows.
  Workspace workspace_;
  Tap* taps_;
  float* widened_;  // Copies of the input's rows, unless they can be read where they lie.
  float* counts_;
  Buffer folded_, turned_, results_, straight_;  // In the order in which a row passes them.
};

std::array<const tenon_tensor*, 3> TappedFold::tensors_of(const tenon_call& call) const {
  if (kind_ == kPlacedMaximum) return {&tensor(call, 0), &tensor(call, 2), &tensor(call, 1)};
  return {&tensor(call, 0), &tensor(call, 1)};
}

TappedFold::TappedFold(const tenon_call& call, Kind kind, std::vector<Taps> lists)
    : TappedPlan(lists),
      kind_(kind),
      axes_(std::move(lists), tensors_of(call)),
      most_sources_(axes_.z.widest() * axes_.y.widest()),
      block_rows_(axes_.pixel.size >= kFoldLanes ? 1 : kFoldLanes) {
  if (const tenon_dtype dtype = tensor(call, 0).dtype; dtype != TENON_F32 && !is_half(dtype)) {
    throw Error(TENON_DECLINED, "it is not in f32 or a half");
  }
  const TapLoops& loops = vector_loops().taps;
  along_rows_ = std::array{loops.sums, loops.means, loops.maxima, loops.place_maxima}[kind];
  across_rows_ = kind == kMean ? loops.sums : along_rows_;

  const int64_t width = std::max(axes_.x.size, axes_.x.count());
  shares_ = std::max<int64_t>(axes_.pixel.size / std::max(4 * kFoldLanes, kCachedRow / width), 1);
  const int64_t length = width * divide_up(axes_.pixel.size, shares_);
  if (std::max(most_sources_, axes_.x.widest()) > kMostFoldedTaps ||
      length * std::max(2 * block_rows_, most_sources_) > kLargestBuffer) {
    throw Error(TENON_DECLINED, "its rows or its windows are too long");
  }
}

void TappedFold::run(const tenon_call& call) const {
  const int64_t rows = axes_.row_count(), blocks = divide_up(rows, block_rows_);
  const int64_t per_lane =
      axes_.x.size * most_sources_ + std::ssize(axes_.x.taps) + axes_.x.count();
  const int64_t cost = block_rows_ * (axes_.pixel.size / shares_) * per_lane / 2;
  parallel_for(shares_ * blocks, cost, [&](int64_t task, int64_t end) {
    while (task < end) {
      const int64_t share = task / blocks;
      Block block(*this, share, tensors_of(call));
      TappedAxes::Row row(axes_, task % blocks * block_rows_);
      for (; task < std::min(end, (share + 1) * blocks); ++task) {
        block.run(row, std::min(block_rows_, rows - (task - share * blocks) * block_rows_));
      }
    }
  });
}

}  // namespace tenon::host
