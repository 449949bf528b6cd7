#include "tap_loops.hpp"

#include <algorithm>
#include <limits>

// Highway compiles the rest of this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tap_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::host::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each of these is a vector of one result. `at` is an offset in the lines that it reads or writes.
template <class D>
struct Sum {
  HWY_INLINE Sum() : total(hn::Zero(D())) {}
  HWY_INLINE void take(const TappedLines& lines, const Tap& tap, int64_t at) {
    total = hn::MulAdd(hn::Set(D(), tap.weight), hn::LoadU(D(), lines.in + at), total);
  }
  HWY_INLINE void store(const TappedLines& lines, int64_t result, int64_t lane) const {
    hn::StoreU(total, D(), lines.out + result * lines.out_pitch + lane);
  }

  hn::Vec<D> total;
};

template <class D>
struct Mean : Sum<D> {
  HWY_INLINE Mean() : Sum<D>() {}
  HWY_INLINE void store(const TappedLines& lines, int64_t result, int64_t lane) {
    this->total /=
        hn::LoadU(D(), lines.lane_counts + lane) * hn::Set(D(), lines.result_counts[result]);
    Sum<D>::store(lines, result, lane);
  }
};

template <class D>
struct Maximum : Sum<D> {
  HWY_INLINE Maximum() { this->total = hn::Set(D(), -std::numeric_limits<float>::infinity()); }
  HWY_INLINE void take(const TappedLines& lines, const Tap& /*tap*/, int64_t at) {
    const auto value = hn::LoadU(D(), lines.in + at);
    this->total = hn::IfThenElse(hn::Or(value > this->total, hn::IsNaN(value)), value, this->total);
  }
};

// Elements come in no order of their places, so a tie is settled by those.
template <class D>
struct PlacedMaximum : Maximum<D> {
  using Places = hn::RebindToSigned<D>;

  HWY_INLINE PlacedMaximum() : pick(hn::Set(Places(), std::numeric_limits<int32_t>::max())) {}
  HWY_INLINE void take(const TappedLines& lines, const Tap& tap, int64_t at) {
    const auto value = hn::LoadU(D(), lines.in + at), best = this->total;
    auto place = hn::Set(Places(), tap.place);
    if (lines.in_places != nullptr) place += hn::LoadU(Places(), lines.in_places + at);
    const auto is_earlier = hn::RebindMask(D(), place < pick);
    const auto as_number = hn::Or(value > best, hn::And(value == best, is_earlier));
    const auto as_nan = hn::AndNot(hn::And(hn::IsNaN(best), is_earlier), hn::IsNaN(value));
    const auto wins = hn::Or(as_number, as_nan);
    this->total = hn::IfThenElse(wins, value, best);
    pick = hn::IfThenElse(hn::RebindMask(Places(), wins), place, pick);
  }
  HWY_INLINE void store(const TappedLines& lines, int64_t result, int64_t lane) const {
    Sum<D>::store(lines, result, lane);
    hn::StoreU(pick, Places(), lines.out_places + result * lines.out_pitch + lane);
  }

  hn::Vec<Places> pick;
};

// A few vectors at a time. The last overlap the others, so there must be lanes enough for them.
template <template <class> class Fold, size_t kWidest, int64_t kVectors>
void fold_by(const TappedLines& given) {
  using D = hn::CappedTag<float, kWidest>;
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const TappedLines lines = given;  // A copy, which no store can change, stays in registers.
  for (int64_t result = 0; result + 1 < std::ssize(lines.begins); ++result) {
    const std::span taps(lines.taps + lines.begins[result], lines.taps + lines.begins[result + 1]);
    for (int64_t done = 0; done < lines.lanes; done += kVectors * kWidth) {
      const int64_t lane = std::min(done, lines.lanes - kVectors * kWidth);
      Fold<D> folds[kVectors];
      for (const Tap tap : taps) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < kVectors; ++i) {
          folds[i].take(lines, tap, tap.line * lines.in_pitch + lane + i * kWidth);
        }
      }
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) folds[i].store(lines, result, lane + i * kWidth);
    }
  }
}

template <template <class> class Fold>
void fold(const TappedLines& lines) {
  if (lines.lanes >= 32) return fold_by<Fold, 8, 4>(lines);
  if (lines.lanes >= 16) return fold_by<Fold, 8, 2>(lines);
  lines.lanes >= 4 ? fold_by<Fold, 4, 1>(lines) : fold_by<Fold, 1, 1>(lines);
}

}  // namespace

// For all_loops() of vector_loops.cpp.
TapLoops tap_loops() { return {fold<Sum>, fold<Mean>, fold<Maximum>, fold<PlacedMaximum>}; }

}  // namespace tenon::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
