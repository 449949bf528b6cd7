#include "maxima_gradient.hpp"

#include <tenon/helpers/dtype.hpp>

#include <array>
#include <numeric>

#include "kernels.hpp"
#include "matrix.hpp"
#include "thread_pool.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

class MaximaGradient final : public TappedPlan {
 public:
  MaximaGradient(const tenon_call& call, std::vector<Taps> windows) : TappedPlan(windows) {
    const tenon_tensor& out = tensor(call, kOut);
    const auto loop_on = [&](uint32_t axis) {
      Loops<3>::Axis loop = {out.shape[axis]};
      for (const Operand i : {kOut, kGradient, kPicks}) {
        loop.strides[i] = broadcast_stride(tensor(call, i), out.rank, axis);
      }
      return loop;
    };
    Loops<1> elements;
    for (Taps& list : windows) {
      const uint32_t axis = list.axis;
      elements.add({out.shape[axis], {out.strides[axis]}});
      axes_[axes_.size() + axis - out.rank] = {std::move(list), loop_on(axis).strides};
    }
    for (int64_t i = 0; i < axes_[2].count(); ++i) across_.emplace_back(axes_[2].of(i));
    elements_ = elements.merge().pop();
    images_.add(loop_on(0));
    if (out.strides[1] == 1) {
      channels_ = loop_on(1);
    } else {
      images_.add(loop_on(1));
    }
    const int64_t shares = divide_up(ThreadPool::shared().threads(), images_.count());
    depth_ = std::min(channels_.size, round_up(divide_up(channels_.size, shares), 16));
    if (is_half(out.dtype)) depth_ = std::min(depth_, kMostWideSums / elements_.size);
    if (elements.rank != 0 || depth_ == 0) {
      throw Error(TENON_DECLINED, "its images have gaps, or are large");
    }
  }

  void run(const tenon_call& call) const override {
    const int64_t shares = divide_up(channels_.size, depth_);
    const std::vector<int32_t> columns = list_columns();
    parallel_for(
        images_.count() * shares, 2 * elements_.size * depth_, [&](int64_t task, int64_t end) {
          for (; task < end; ++task) {
            const int64_t first = task % shares * depth_;
            Offsets at = images_.offsets(task / shares);
            for (size_t i = 0; i < at.size(); ++i) at[i] += first * channels_.strides[i];
            visit_dtype(tensor(call, kOut).dtype, [&]<class T>(T) {
              if constexpr (is_float(kDtypeOf<T>))
                run_image<T>(call, at, std::min(depth_, channels_.size - first), columns.data());
            });
          }
        });
  }

 private:
  enum Operand : uint8_t { kOut, kGradient, kPicks };
  using Offsets = std::array<int64_t, 3>;
  static constexpr int64_t kMostWideSums = 1 << 22;

  // The elements of a window along one axis.
  struct Range {
    explicit Range(std::span<const Tap> taps)
        : first(taps.front().line),
          reach(taps.back().line - first),
          gap(taps.size() > 1 ? taps[1].line - first : 1) {}

    bool holds(int64_t at) const {
      return static_cast<uint64_t>(at - first) <= reach && (gap == 1 || (at - first) % gap == 0);
    }

    int64_t first;
    uint64_t reach;
    int64_t gap;
  };

  template <class Sum, class T>
  struct Row {
    Sum* sums;
    int64_t pitch, depth;
    const T* gradient;
    const int64_t* picks;
    const int32_t* columns;
    uint64_t count;  // The elements in the lines of its windows.
  };

  // The column of each element from the start of a window's first line on, or -1 in the lines that
  // dilation skips. It spares each pick a division.
  std::vector<int32_t> list_columns() const {
    const Taps &y = axes_[1], &x = axes_[2];
    std::vector<int32_t> columns;
    for (int64_t i = 0; i < y.count(); ++i) {
      const Range lines(y.of(i));
      for (uint64_t line = columns.size() / x.size; line <= lines.reach; ++line) {
        columns.resize(columns.size() + x.size, -1);
        if (line % lines.gap == 0) std::iota(columns.end() - x.size, columns.end(), 0);
      }
    }
    return columns;
  }

  template <class T>
  void run_image(const tenon_call& call, const Offsets& at, int64_t depth,
                 const int32_t* columns) const {
    using Sum = std::conditional_t<kIsHalf<T>, float, T>;
    T* const out = static_cast<T*>(tensor(call, kOut).address) + at[kOut];
    Workspace workspace;
    Sum* const sums =
        kIsHalf<T> ? workspace.take<Sum>(elements_.size * depth) : reinterpret_cast<Sum*>(out);
    const int64_t pitch = kIsHalf<T> ? depth : elements_.strides[0];
    const int64_t runs = pitch == depth ? 1 : elements_.size;
    for (int64_t i = 0; i < runs; ++i)
      std::fill_n(sums + i * pitch, elements_.size / runs * depth, 0);

    const TappedAxes::Axis &z = axes_[0], &y = axes_[1];
    for (int64_t row = 0; row < z.count() * y.count(); ++row) {
      const int64_t i = row / y.count(), j = row % y.count();
      const auto start = [&](Operand operand) {
        const tenon_tensor& whole = tensor(call, operand);
        return element_at(whole.address,
                          at[operand] + i * z.strides[operand] + j * y.strides[operand],
                          whole.dtype);
      };
      const Range lines(y.of(j));
      const Row<Sum, T> windows = {sums,
                                   pitch,
                                   depth,
                                   reinterpret_cast<const T*>(start(kGradient)),
                                   reinterpret_cast<const int64_t*>(start(kPicks)),
                                   columns,
                                   (lines.reach + 1) * axes_[2].size};
      for (const Tap& plane : z.of(i)) {
        const int64_t first = plane.place + y.of(j)[0].place;
        depth == 1 ? add_row<true>(windows, first) : add_row<false>(windows, first);
      }
    }
    if constexpr (kIsHalf<T>) {
      const Matrix to = {out, kDtypeOf<T>, elements_.strides[0], 1};
      copy_matrix(to, dense_matrix(sums, depth), elements_.size, depth);
    }
  }

  // Takes the picks that are among the `count` elements from `first` on.
  template <bool kHasOneChannel, class Sum, class T>
  [[gnu::noinline]] void add_row(Row<Sum, T> row, int64_t first) const {
    const Offsets steps = axes_[2].strides, channel_steps = channels_.strides;
    for (const Range window : across_) {
      for (int64_t channel = 0; channel < (kHasOneChannel ? 1 : row.depth); ++channel) {
        const int64_t pick = row.picks[channel * channel_steps[kPicks]];
        const uint64_t later = static_cast<uint64_t>(pick) - first;
        if (later >= row.count || !window.holds(row.columns[later])) [[unlikely]]
          continue;
        row.sums[pick * row.pitch + channel] +=
            cast<Sum>(row.gradient[channel * channel_steps[kGradient]]);
      }
      row.picks += steps[kPicks];
      row.gradient += steps[kGradient];
    }
  }

  std::array<TappedAxes::Axis, 3> axes_;
  std::vector<Range> across_;  // The windows of a row.
  Loops<3> images_;
  Loops<3>::Axis channels_;  // Of an image, if they come last.
  Loops<1>::Axis elements_;
  int64_t depth_;  // The channels that a thread takes at a time.
};

}  // namespace

std::unique_ptr<TappedPlan> plan_maxima_gradient(const tenon_call& call,
                                                 std::vector<Taps> windows) {
  return std::make_unique<MaximaGradient>(call, std::move(windows));
}

}  // namespace tenon::host
