// sum, mean, max, min and argmax. How one is cut up depends only on its signature, so the number of
// threads never changes a result.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <span>

#include "convert.hpp"
#include "kernels.hpp"
#include "thread_pool.hpp"
#include "totals.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

enum class Kind : uint8_t { kSum, kMean, kMax, kMin, kArgmax };

// The running results of a line of outputs. Only argmax uses `positions`.
struct Totals {
  union alignas(64) {
    double reals[kTile];
    int64_t integers[kTile];
  };
  int64_t positions[kTile];

  template <class T>
  Total<T>* values() {
    if constexpr (std::is_integral_v<T>) {
      return integers;
    } else {
      return reals;
    }
  }
};

// The arithmetic of one kind on one tile type. Elements come in the order of their positions.
struct Fold {
  void (*start)(Totals& totals, int64_t count);
  // Takes `count` elements, from `position` on, into the total of one output.
  void (*along)(Totals& totals, int64_t output, const void* in, int64_t count, int64_t position);
  // Takes one element into each of `count` totals.
  void (*across)(Totals& totals, const void* in, int64_t count, int64_t position);
  void (*merge)(Totals& totals, Totals& later, int64_t count);
};

template <Kind kKind, class T>
struct FoldOf {
  static bool beats(Total<T> value, Total<T> best) {
    return !std::isnan(best) && !(kKind == Kind::kMin ? value >= best : value <= best);
  }

  static void take(Totals& totals, int64_t output, Total<T> value, int64_t position) {
    Total<T>& total = totals.values<T>()[output];
    if constexpr (kKind == Kind::kArgmax) {
      if (beats(value, total)) totals.positions[output] = position;
    }
    total = kKind == Kind::kSum ? plus(total, value) : beats(value, total) ? value : total;
  }

  static void start(Totals& totals, int64_t count) {
    using Limits = std::numeric_limits<Total<T>>;
    constexpr Total<T> kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr Total<T> kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    constexpr Total<T> kWorst = kKind == Kind::kMin ? kHighest : kLowest;
    std::fill_n(totals.values<T>(), count, kKind == Kind::kSum ? 0 : kWorst);
    if constexpr (kKind == Kind::kArgmax) std::fill_n(totals.positions, count, 0);
  }

  static void along(Totals& totals, int64_t output, const void* in, int64_t count,
                    int64_t position) {
    const auto* first = static_cast<const T*>(in);
    if constexpr (std::is_integral_v<T>) {
      for (int64_t i = 0; i < count; ++i) take(totals, output, first[i], position + i);
    } else {
      const RowLoops<T>& loops = vector_loops().rows<T>();
      const auto extreme = kKind == Kind::kMin ? loops.min : loops.max;
      const double value = kKind == Kind::kSum ? loops.sum(first, count) : extreme(first, count);
      if (kKind == Kind::kArgmax && beats(value, totals.values<T>()[output])) {
        for (const T* x = first; *x != value && !std::isnan(*x); ++x) ++position;
      }
      take(totals, output, value, position);
    }
  }

  static void across(Totals& totals, const void* in, int64_t count, int64_t position) {
    const auto* first = static_cast<const T*>(in);
    if constexpr (std::is_integral_v<T> || kKind == Kind::kArgmax) {
      for (int64_t i = 0; i < count; ++i) take(totals, i, first[i], position);
    } else {
      const RowLoops<T>& loops = vector_loops().rows<T>();
      const auto extreme = kKind == Kind::kMin ? loops.min_across : loops.max_across;
      (kKind == Kind::kSum ? loops.sum_across : extreme)(totals.reals, first, count);
    }
  }

  static void merge(Totals& totals, Totals& later, int64_t count) {
    for (int64_t i = 0; i < count; ++i) take(totals, i, later.values<T>()[i], later.positions[i]);
  }

  static constexpr Fold kFold = {start, along, across, merge};
};

template <class T>
Fold fold_for(Kind kind) {
  switch (kind) {
    case Kind::kMax: return FoldOf<Kind::kMax, T>::kFold;
    case Kind::kMin: return FoldOf<Kind::kMin, T>::kFold;
    case Kind::kArgmax: return FoldOf<Kind::kArgmax, T>::kFold;
    default: return FoldOf<Kind::kSum, T>::kFold;
  }
}

class Reduction {
 public:
  Reduction(const tenon_call& call, Kind kind) : kind_(kind) {
    split_axes(call);
    // Memory is read in order: along a reduced axis if that is the denser, and else across outputs.
    // But runs of a few elements would spend their time between the loops.
    along_ = std::abs(run_.strides[0]) <= std::abs(outputs_.strides[0])
                 ? run_.size >= std::min(kShortRun, outputs_.size)
                 : outputs_.size < std::min(kShortRun, run_.size);
    width_ = along_ && outputs_.size >= kShortRun ? kTile / std::max<int64_t>(count_, 1) : kTile;
    width_ = std::clamp<int64_t>(width_, 1, outputs_.size);
    lines_across_ = divide_up(outputs_.size, width_);
    lines_ = kept_.count() * lines_across_;
    // With few lines, the threads share the elements of each.
    parts_ = std::clamp<int64_t>(count_ / divide_up(kGrain, width_), 1, divide_up(kTasks, lines_));

    const tenon_dtype from = tensor(call, 1).dtype;
    const tenon_dtype to = tensor(call, 0).dtype;
    const tenon_dtype through = kind == Kind::kArgmax ? from : to;
    visit_tile_type(through, [&]<class T>(T) {
      fold_ = fold_for<T>(kind);
      reader_ = Reader(from, through, kDtypeOf<T>);
      writer_ = Writer(to, kind == Kind::kArgmax ? to : kDtypeOf<Total<T>>);
    });
  }

  void run(const tenon_call& call) const {
    void* out = tensor(call, 0).address;
    const void* in = tensor(call, 1).address;
    const int64_t share = divide_up(count_, parts_);
    if (parts_ == 1) {
      parallel_for(lines_, std::min(kGrain, count_) * width_, [&](int64_t begin, int64_t end) {
        Totals totals;
        for (int64_t index = begin; index < end; ++index) {
          const Line line = line_at(index);
          accumulate(totals, line, in, 0, count_);
          finish(totals, line, out);
        }
      });
      return;
    }
    Workspace workspace;
    auto* partial = workspace.take<Totals>(lines_ * parts_);
    parallel_for(lines_ * parts_, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % parts_ * share;
        accumulate(partial[task], line_at(task / parts_), in, first,
                   std::min(count_, first + share));
      }
    });
    for (int64_t index = 0; index < lines_; ++index, partial += parts_) {
      const Line line = line_at(index);
      for (int64_t part = 1; part < parts_; ++part)
        fold_.merge(*partial, partial[part], line.width);
      finish(*partial, line, out);
    }
  }

 private:
  static constexpr int64_t kShortRun = 16;
  static constexpr int64_t kTasks = 64;

  // Up to kTile neighbouring outputs, and where the first is in each tensor.
  struct Line {
    int64_t in;
    int64_t out;
    int64_t width;
  };

  void split_axes(const tenon_call& call) {
    const tenon_tensor& out = tensor(call, 0);
    const tenon_tensor& in = tensor(call, 1);
    const tenon_arg& axes = call.args[2];
    std::array<bool, TENON_MAX_RANK> is_reduced{};
    for (const int64_t axis : axes.kind == TENON_ARG_INT
                                  ? std::span(&axes.as.integer, 1)
                                  : std::span(axes.as.integers, axes.count)) {
      is_reduced[front_axis(axis, std::max(in.rank, 1U))] = true;
    }
    const bool empty = element_count(in) == 0;
    for (uint32_t axis = 0, out_axis = 0; axis < in.rank; ++axis) {
      if (!is_reduced[axis]) {
        kept_.add({in.shape[axis], {empty ? 0 : in.strides[axis], out.strides[out_axis]}});
      } else if (!empty) {
        reduced_.add({in.shape[axis], {in.strides[axis]}});
      }
      if (!is_reduced[axis] || out.rank == in.rank) ++out_axis;
    }
    count_ = empty ? 0 : reduced_.count();
    outputs_ = kept_.sort().merge().pop();
    run_ = reduced_.sort().merge().pop();
  }

  Line line_at(int64_t index) const {
    const auto offsets = kept_.offsets(index / lines_across_);
    const int64_t first = index % lines_across_ * width_;
    return {offsets[0] + first * outputs_.strides[0], offsets[1] + first * outputs_.strides[1],
            std::min(width_, outputs_.size - first)};
  }

  // Reduces the positions [begin, end) for each output of the line.
  void accumulate(Totals& totals, const Line& line, const void* in, int64_t begin,
                  int64_t end) const {
    Tile tile;
    fold_.start(totals, line.width);
    const int64_t step = run_.strides[0];
    while (begin < end) {
      const int64_t count = std::min({kTile, end - begin, run_.size - begin % run_.size});
      const int64_t at =
          line.in + reduced_.offsets(begin / run_.size)[0] + begin % run_.size * step;
      if (along_) {
        for (int64_t i = 0; i < line.width; ++i) {
          fold_.along(totals, i, reader_.read(in, at + i * outputs_.strides[0], step, count, tile),
                      count, begin);
        }
      } else {
        for (int64_t i = 0; i < count; ++i) {
          fold_.across(totals,
                       reader_.read(in, at + i * step, outputs_.strides[0], line.width, tile),
                       line.width, begin + i);
        }
      }
      begin += count;
    }
  }

  void finish(Totals& totals, const Line& line, void* out) const {
    if (kind_ == Kind::kMean) {
      for (int64_t i = 0; i < line.width; ++i) totals.reals[i] /= static_cast<double>(count_);
    }
    writer_.write(out, line.out, outputs_.strides[1], line.width,
                  kind_ == Kind::kArgmax ? totals.positions : totals.integers);
  }

  Kind kind_;
  Loops<2> kept_;  // Over `in` and `out`, but for the innermost loop, which is `outputs_`.
  Loops<2>::Axis outputs_;
  Loops<1> reduced_;  // But for the innermost loop, which is `run_`.
  Loops<1>::Axis run_;
  int64_t count_;  // The elements of one output.
  bool along_;
  int64_t width_;
  int64_t lines_across_;
  int64_t lines_;
  int64_t parts_;
  Fold fold_;
  Reader reader_;
  Writer writer_;
};

}  // namespace

void add_reductions(KernelList& list) {
  list.add<Reduction, Kind::kSum>("sum");
  list.add<Reduction, Kind::kMean>("mean");
  list.add<Reduction, Kind::kMax>("max");
  list.add<Reduction, Kind::kMin>("min");
  list.add<Reduction, Kind::kArgmax>("argmax");
}

}  // namespace tenon::host
