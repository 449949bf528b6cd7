// scatter, along an axis. One thread applies a line of indices in order, to a strip of the
// columns that share it.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "convert.hpp"
#include "kernels.hpp"
#include "ops/families/indexing/reduction.hpp"
#include "thread_pool.hpp"

namespace tenon::host {
namespace {

class ScatterAlong {
  using Reduction = ops::indexing::Reduction;

 public:
  explicit ScatterAlong(const tenon_call& call) {
    const tenon_tensor& values = tensor(call, kValues);
    const uint32_t axis = front_axis(call.args[3].as.integer, values.rank);
    for (uint32_t i = 0; i < values.rank; ++i) {
      Loops<3>::Axis loop = {values.shape[i]};
      for (const uint32_t arg : {kTarget, kValues, kKeys}) {
        loop.strides[arg] = broadcast_stride(tensor(call, arg), values.rank, i);
      }
      if (i == axis) {
        line_ = loop;
      } else {
        starts_.add(loop);
      }
    }
    starts_.sort().merge();
    if (starts_.rank > 0 && starts_.axes[starts_.rank - 1].strides[kKeys] == 0) {
      columns_ = starts_.pop();
    }
    size_ = tensor(call, kTarget).shape[axis];
    run_strip_ = visit_dtype(values.dtype, [&]<class T>(T) {
      switch (ops::indexing::reduction_of(call)) {
        case Reduction::kLast: return &ScatterAlong::run_strip<T, Reduction::kLast>;
        case Reduction::kAdd: return &ScatterAlong::run_strip<T, Reduction::kAdd>;
        case Reduction::kMul: return &ScatterAlong::run_strip<T, Reduction::kMul>;
        case Reduction::kMaximum: return &ScatterAlong::run_strip<T, Reduction::kMaximum>;
        default: return &ScatterAlong::run_strip<T, Reduction::kMinimum>;
      }
    });
  }

  void run(const tenon_call& call) const {
    const int64_t strips = divide_up(columns_.size, kStrip);
    const int64_t cost = line_.size * std::min(columns_.size, kStrip);
    std::atomic<bool> fault = false;
    parallel_for(starts_.count() * strips, cost, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        if (!(this->*run_strip_)(call, part / strips, part % strips * kStrip)) fault = true;
      }
    });
    if (fault) report_fault(call);
  }

 private:
  enum : uint32_t { kTarget, kValues, kKeys };
  static constexpr int64_t kStrip = 512;

  template <Reduction kHow, class T>
  static T combine(T a, T b) {
    if constexpr (kHow == Reduction::kLast) {
      return b;
    } else if constexpr (std::is_same_v<T, Bool>) {
      return cast<Bool>(combine<kHow>(cast<int64_t>(a), cast<int64_t>(b)));
    } else if constexpr (kHow == Reduction::kMaximum || kHow == Reduction::kMinimum) {
      return (kHow == Reduction::kMaximum ? a > b : a < b) || std::isnan(a) ? a : b;
    } else {
      using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
      const auto x = cast<Wide>(a), y = cast<Wide>(b);
      return static_cast<T>(kHow == Reduction::kAdd ? x + y : x * y);
    }
  }

  template <Reduction kHow, class T>
  static void fold(T* totals, int64_t step, const T* terms, int64_t term_step, int64_t count) {
    if (step == 1 && term_step == 1) {
      std::transform(totals, totals + count, terms, totals,
                     [](T a, T b) { return combine<kHow>(a, b); });
      return;
    }
    for (int64_t i = 0; i < count; ++i) {
      totals[i * step] = combine<kHow>(totals[i * step], terms[i * term_step]);
    }
  }

  // Says whether every index was in range.
  template <class T, Reduction kHow>
  bool run_strip(const tenon_call& call, int64_t line, int64_t column) const {
    const auto at = starts_.offsets(line);
    const int64_t width = std::min(kStrip, columns_.size - column);
    const int64_t step = columns_.strides[kTarget], value_step = columns_.strides[kValues];
    const auto [pitch, value_pitch, key_pitch] = line_.strides;
    T* table = static_cast<T*>(tensor(call, kTarget).address) + at[kTarget] + column * step;
    const T* values =
        static_cast<const T*>(tensor(call, kValues).address) + at[kValues] + column * value_step;
    const void* keys = tensor(call, kKeys).address;
    const bool is_narrow = tensor(call, kKeys).dtype == TENON_I32;

    bool in_range = true;
    const auto for_each_key = [&](const auto& visit) {
      for (int64_t i = 0, from = at[kKeys]; i < line_.size; ++i, from += key_pitch) {
        const int64_t key = is_narrow ? static_cast<const int32_t*>(keys)[from]
                                      : static_cast<const int64_t*>(keys)[from];
        if (key >= 0 && key < size_) {
          visit(key, i);
        } else {
          in_range = false;
        }
      }
    };

    if constexpr (kIsHalf<T> && kHow != Reduction::kLast) {
      // To be rounded once, the values of an element are brought together.
      std::vector<std::pair<int64_t, int64_t>> order;
      for_each_key([&](int64_t key, int64_t i) { order.emplace_back(key, i); });
      std::sort(order.begin(), order.end());
      const Convert widen = converter(TENON_F32, kDtypeOf<T>);
      const Convert narrow = converter(kDtypeOf<T>, TENON_F32);
      std::array<float, kStrip> totals, terms;
      for (auto next = order.begin(); next != order.end();) {
        const int64_t key = next->first;
        widen(totals.data(), 1, table + key * pitch, step, width);
        for (; next != order.end() && next->first == key; ++next) {
          widen(terms.data(), 1, values + next->second * value_pitch, value_step, width);
          fold<kHow>(totals.data(), 1, terms.data(), 1, width);
        }
        narrow(table + key * pitch, step, totals.data(), 1, width);
      }
    } else if (width == 1) {
      for_each_key([&](int64_t key, int64_t i) {
        table[key * pitch] = combine<kHow>(table[key * pitch], values[i * value_pitch]);
      });
    } else {
      for_each_key([&](int64_t key, int64_t i) {
        fold<kHow>(table + key * pitch, step, values + i * value_pitch, value_step, width);
      });
    }
    return in_range;
  }

  bool (ScatterAlong::*run_strip_)(const tenon_call&, int64_t, int64_t) const;
  Loops<3> starts_;
  Loops<3>::Axis line_, columns_;
  int64_t size_;
};

}  // namespace

void add_scatter(KernelList& list) { list.add<ScatterAlong>("scatter"); }

}  // namespace tenon::host
