#include "taps.hpp"

#include <tenon/helpers/guard.hpp>

#include <numeric>

#include "items.hpp"
#include "ops/families/catalog.hpp"
#include "ops/families/padding/amounts.hpp"
#include "ops/families/resampling/axes.hpp"

namespace tenon::host {
namespace dialect::geometry {
namespace {

HOLD_IN(float)
#define ITEM(name, params) [[maybe_unused]] inline void name params
#define IS_FLOAT 1
namespace padding {
#include "ops/families/padding/padding_items.tn"
}
namespace pooling {
#include "ops/families/pooling/pooling_items.tn"
}
namespace resampling {
#include "ops/families/resampling/resampling_items.tn"
}
#undef IS_FLOAT
#undef ITEM

}  // namespace
}  // namespace dialect::geometry

namespace {

constexpr int64_t kLongestTappedAxis = 1 << 16, kMostTaps = 1 << 19;

// `add(result, taps)` adds those of a result.
Taps list_taps(uint32_t axis, int64_t size, int64_t count, const auto& add) {
  if (std::max(size, count) > kLongestTappedAxis) throw Error(TENON_DECLINED, "an axis is long");
  Taps list = {axis, size, {0}, {}, {}};
  for (int64_t result = 0; result < count; ++result) {
    add(result, list);
    if (std::ssize(list.taps) > kMostTaps) throw Error(TENON_DECLINED, "its windows are wide");
    list.begins.push_back(static_cast<int32_t>(list.taps.size()));
  }
  list.counts.resize(count, 1);
  return list;
}

}  // namespace

int64_t Taps::widest() const {
  int64_t most = 0;
  for (int64_t i = 0; i < count(); ++i) most = std::max(most, std::ssize(of(i)));
  return most;
}

Taps Taps::transposed() const {
  Taps turned = {axis, count(), std::vector<int32_t>(size + 1), taps, std::vector<float>(size, 1)};
  for (const Tap& tap : taps) ++turned.begins[tap.line + 1];
  std::partial_sum(turned.begins.begin(), turned.begins.end(), turned.begins.begin());
  std::vector<int32_t> next = turned.begins;
  for (int64_t result = 0; result < count(); ++result) {
    for (const Tap& tap : of(result)) {
      turned.taps[next[tap.line]++] = {result, tap.weight / counts[result], 0};
    }
  }
  return turned;
}

std::vector<Taps> pooling_taps(const tenon_call& call, const ops::pooling::Attributes& at,
                               const tenon_tensor& elements, const tenon_tensor& results,
                               bool is_average) {
  using namespace dialect::geometry::pooling;
  const ops::pooling::Averaging averaging =
      is_average ? ops::pooling::averaging_of(call, at) : ops::pooling::Averaging{};
  std::vector<Taps> lists;
  int64_t place_step = 1;
  for (uint32_t axis = elements.rank; axis-- > ops::pooling::kFirstAxis;) {
    const ops::pooling::Window window(call, at, axis - ops::pooling::kFirstAxis);
    const Axis a = {.size = elements.shape[axis],
                    .count = results.shape[axis],
                    .width = window.width,
                    .stride = window.stride,
                    .padding = window.padding,
                    .dilation = window.dilation};
    if (a.size > INT32_MAX / place_step) throw Error(TENON_DECLINED, "its images are large");
    const auto divisor = static_cast<float>(lists.empty() ? averaging.divisor : 1);
    lists.insert(lists.begin(), list_taps(axis, a.size, a.count, [&](int64_t result, Taps& list) {
                   const auto [begin, end] = window_of(a, result);
                   if (begin >= end) throw Error(TENON_DECLINED, "a window has only padding");
                   for (int64_t i = begin; i < end; i += a.dilation) {
                     list.taps.push_back({i, 1, static_cast<int32_t>(i * place_step)});
                   }
                   list.counts.push_back(averaging.divisor != 0
                                             ? divisor
                                             : counted(a, result, averaging.counts_padding));
                 }));
    place_step *= a.size;
  }
  return lists;
}

std::vector<Taps> resampling_taps(const tenon_call& call, const tenon_tensor& elements,
                                  const tenon_tensor& results) {
  using namespace dialect::geometry::resampling;
  using namespace ops::resampling;
  const Method method = {
      ops::kernels::Integer::choice(call.args[kMode], ops::catalog::resample_mode_words).value,
      call.args[kAlignCorners].as.integer, call.args[kAntialias].as.integer};
  std::vector<Taps> lists;
  for (uint32_t axis = kFirstAxis; axis < elements.rank; ++axis) {
    const Stretch stretch(call, elements, results, axis);
    const Axis a = {.size = stretch.size, .count = stretch.count, .reach = stretch.reach};
    const auto step = static_cast<float>(stretch.step);
    lists.push_back(list_taps(axis, a.size, a.count, [&](int64_t result, Taps& list) {
      const Range range = elements_of(a, method, step, result);
      if (a.reach == 0) return list.taps.push_back({range.begin, 1, 0});
      const float at = position(a, method, step, result);
      const float total = weigh_all(a, method, step, at, range);
      for (int64_t i = range.begin; i < range.end && total != 0; ++i) {
        const float weight = weigh(a, method, step, at, i) / total;
        if (weight != 0) list.taps.push_back({i, weight, 0});
      }
    }));
  }
  return lists;
}

std::vector<Taps> padding_taps(const tenon_call& call, const tenon_tensor& elements,
                               const tenon_tensor& results) {
  using namespace dialect::geometry::padding;
  using namespace ops::padding;
  const int64_t mode =
      ops::kernels::Integer::choice(call.args[kMode], ops::catalog::pad_mode_words).value;
  std::vector<Taps> lists;
  for (const uint32_t axis : padded_axes(call)) {
    const int64_t size = elements.shape[axis], begin = -amount(call, kBefore, axis);
    lists.push_back(list_taps(axis, size, results.shape[axis], [&](int64_t result, Taps& list) {
      const int64_t source = source_of({.place = result, .size = size, .begin = begin}, mode);
      if (source >= 0) list.taps.push_back({source, 1, 0});
    }));
  }
  return lists;
}

TappedAxes::TappedAxes(std::vector<Taps> lists, const std::array<const tenon_tensor*, 3>& tensors) {
  const tenon_tensor& out = *tensors[kOut];
  if (lists.empty() || lists.size() > 3 || element_count(*tensors[kIn]) == 0) {
    throw Error(TENON_DECLINED, "it changes no axis or many, or has no elements");
  }
  const auto strides_on = [&](uint32_t axis) {
    std::array<int64_t, 3> strides{};
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i] != nullptr) strides[i] = broadcast_stride(*tensors[i], out.rank, axis);
    }
    return strides;
  };
  for (uint32_t axis = 0; axis < out.rank; ++axis) {
    if (std::ranges::count(lists, axis, &Taps::axis) == 0) {
      planes.add({out.shape[axis], strides_on(axis)});
    }
  }
  // Where the output has a single element along an axis, the input shows its place in memory.
  const auto pitch_of = [&](const Taps& list) {
    const int64_t pitch = std::abs(strides_on(list.axis)[list.count() > 1 ? kOut : kIn]);
    return pitch != 0 ? pitch : INT64_MAX;
  };
  std::ranges::stable_sort(lists, std::greater(), pitch_of);
  planes.sort().merge();
  if (planes.rank > 0) {
    const Loops<3>::Axis& inmost = planes.axes[planes.rank - 1];
    const Operand telling = lists.back().count() > 1 ? kOut : kIn;
    if (inmost.strides[telling] == 1 && pitch_of(lists.back()) > 1) pixel = planes.pop();
  }
  for (Axis* axis : {&x, &y, &z}) {
    if (lists.empty()) break;
    axis->strides = strides_on(lists.back().axis);
    static_cast<Taps&>(*axis) = std::move(lists.back());
    lists.pop_back();
  }
}

TappedAxes::Row::Row(const TappedAxes& axes, int64_t index)
    : z(index / axes.y.count() % axes.z.count()),
      y(index % axes.y.count()),
      axes_(axes),
      plane_index_(index / axes.y.count() / axes.z.count()),
      plane_(axes.planes.offsets(plane_index_)) {}

}  // namespace tenon::host
