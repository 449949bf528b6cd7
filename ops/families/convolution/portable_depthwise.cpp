// Depthwise convolution with one filter for each channel, in depthwise.tn.
#include <algorithm>

#include "ops/codegen/expression.hpp"
#include "ops/codegen/pieces.hpp"
#include "ops/families/convolution/planners.hpp"
#include "ops/families/convolution/windows.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kDepthwiseStrips =
#include "depthwise.tn.inc"
    ;

class DepthwiseStrips {
 public:
  // The image is read through windows, one for each element of `places`.
  DepthwiseStrips(Plan& plan, Convolving way)
      : plan_(plan),
        way_(way),
        places_(as_planes(plan.view(way == Convolving::kOfWeights ? 1 : 0))),
        image_(as_planes(plan.view(way == Convolving::kOfWeights ? 2 : 1))),
        weight_(as_planes(plan.view(way == Convolving::kOfWeights ? 0 : 2))) {
    const size_t axes = plan.view(0).tensor.rank - convolution::kFirstAxis;
    windows_ = convolution::windows_of(shape_of(weight_.tensor).last(axes), plan.call());
    if (axes == 1) windows_.insert(windows_.begin(), {1, 1, 1, 0, 0});
    if (!by_channels_ && places_.size(2) > 1) std::swap(line_, cross_);
    while (vec_ > 1 && !(has_packs(places_) && has_packs(image_))) vec_ /= 2;
  }

  bool suits() {
    constexpr int64_t kLongest = 64, kMostValues = 96;
    const auto is_small = [](const convolution::Window& each) {
      return std::max({each.span(), each.stride, each.before, each.after}) <= kLongest;
    };
    if (windows_.size() > 2 || !convolution::is_depthwise(plan_.call(), weight_.tensor) ||
        image_.size(1) != places_.size(1) || holder_of(image_.dtype()) != TENON_F32 ||
        !plan_.target().specializes(element_count(places_.tensor), image_.dtype()) ||
        element_count(places_.tensor) == 0 || !std::ranges::all_of(windows_, is_small)) {
      return false;
    }
    // What a thread holds must stay in its registers.
    const Walk along = walk(line_);
    const int64_t most = kMostValues / (plan_.target().has_few_registers ? 2 : 1);
    strip_ = round_up(strip_, along.divisor);
    const auto values = [&] {
      return (span() + strip_ + (way_ == Convolving::kOfWeights ? along.taps : 0)) * vec_;
    };
    if (values() > most && strip_ % (2 * along.divisor) == 0) strip_ /= 2;
    while (values() > most && vec_ > 1) vec_ /= 2;
    plan_.reach(static_cast<uint64_t>(places_.size(line_) + places_.size(cross_) + 2 * kLongest) *
                kLongest);
    return values() <= most;
  }

  void convolve() {
    View weight = weight_;
    if (vec_ > 1) {
      weight = plan_.scratch(TENON_F32, element_count(weight_.tensor));
      weight.tensor = {.dtype = TENON_F32,
                       .rank = 4,
                       .shape = {weight_.size(0), 1, weight_.size(2), weight_.size(3)},
                       .strides = {1, 0, weight_.size(3) * weight_.size(0), weight_.size(0)}};
      Expression expression;
      plan_map(plan_, expression, {weight, expression.input(weight_, TENON_F32)});
    }
    const View bias = plan_.view(3);
    const int64_t bias_pitch = bias.present() ? bias.stride(0) : 0;
    Nest items;
    items.add({places_.size(0), {places_.stride(0), image_.stride(0)}});
    items.add(in_steps(
        {places_.size(1), {places_.stride(1), image_.stride(1), weight.stride(0), bias_pitch}},
        vec_));
    items.add(in_steps({places_.size(line_), {places_.stride(line_), 0, 0, 0, 1}}, strip_));
    items.add({places_.size(cross_), {places_.stride(cross_), 0, 0, 0, 0, 1}});

    Step& step = add_step("depthwise_strips").parameter("out", places_.binding);
    step.parameter("weight", weight.binding).constant("WEIGHT", weight.dtype());
    step.parameter("bias", bias.binding)
        .constant("HAS_BIAS", bias.present())
        .size("BIAS_PITCH", bias_pitch);
    step.size("LINE_TAP_PITCH", weight.stride(line_))
        .size("CROSS_TAP_PITCH", weight.stride(cross_));
    step.nest("ITEMS", items.sort(), 6).text(kDepthwiseStrips).launch_threads(items.count());
  }

  void find_weight_gradient() {
    enum : uint8_t { kChannel, kTap, kPart, kPlace, kLineTap };  // The axes of the shares.
    const int64_t strips = ceil_div(places_.size(line_), strip_),
                  all_strips = strips * places_.size(0);
    std::array<Nest::Axis, 4> axes = {
        {{places_.size(1), {0, image_.stride(1), places_.stride(1)}},
         {weight_.size(cross_), {0, 0, 0, 0, 0, 1}},
         {1, {0, 0, 0, 1}},
         {places_.size(cross_), {0, 0, places_.stride(cross_), 0, 1}}}};
    const int64_t threads = axes[kChannel].size / vec_ * axes[kTap].size * axes[kPlace].size;
    const int64_t parts = std::clamp<int64_t>(
        plan_.target().busy_threads() / (by_channels_ ? 2 : 1) / threads, 1, all_strips);
    axes[kPart].size = parts;

    // The shares lie in the order of their threads, innermost first.
    tenon_tensor layout{.dtype = TENON_F32, .rank = 5};
    const std::array order = by_channels_ ? std::array{kChannel, kTap, kPlace, kPart}
                                          : std::array{kPlace, kTap, kPart, kChannel};
    int64_t count = 1;
    for (const uint32_t axis : order) {
      layout.shape[axis] = axes[axis].size;
      layout.strides[axis] = axes[axis].strides[0] = count;
      count *= axes[axis].size;
    }
    layout.shape[kLineTap] = weight_.size(line_), layout.strides[kLineTap] = count;
    const View shares = {plan_.scratch(TENON_F32, element_count(layout)).binding, layout};
    axes[kChannel] = in_steps(axes[kChannel], vec_);
    Nest items;
    for (const Nest::Axis& axis : axes) items.add(axis);

    Step& step = add_step("depthwise_weights").parameter("shares", shares.binding);
    step.parameter("gradient", places_.binding).size("SHARE_PITCH", count);
    step.size("GRADIENT_PITCH", places_.stride(0)).size("IMAGE_PITCH", image_.stride(0));
    step.size("STRIPS", strips).size("ALL_STRIPS", all_strips).size("PARTS", parts);
    step.nest("ITEMS", items.sort(), 6).text(kDepthwiseStrips).launch_threads(items.count());

    View out = weight_;
    out.tensor = {
        .dtype = weight_.dtype(),
        .rank = 5,
        .shape = {weight_.size(0), weight_.size(cross_), 1, 1, weight_.size(line_)},
        .strides = {weight_.stride(0), weight_.stride(cross_), 0, 0, weight_.stride(line_)}};
    Expression expression;
    plan_reduction(plan_, expression, {out, expression.input(shares, TENON_F32)}, Reducer::kSum,
                   shape_of(layout), 1U << kPart | 1U << kPlace);
  }

 private:
  struct Walk {
    int64_t taps, step, gap, origin, divisor;
  };

  // A row is a plane of one row.
  static View as_planes(View view) {
    if (view.tensor.rank != 3) return view;
    view.tensor.rank = 4;
    view.tensor.shape[3] = std::exchange(view.tensor.shape[2], 1);
    view.tensor.strides[3] = view.tensor.strides[2];
    return view;
  }

  bool has_packs(const View& view) const {
    Nest others;
    for (const uint32_t axis : {0, 2, 3}) others.add({view.size(axis), {view.stride(axis)}});
    return view.stride(1) == 1 && view.size(1) % vec_ == 0 && view.aligns(vec_, others);
  }

  Walk walk(uint32_t axis) const {
    const convolution::Window& each = windows_[axis - convolution::kFirstAxis];
    if (way_ == Convolving::kTransposed)
      return {each.width, 1, -each.dilation, each.before, each.stride};
    return {each.width, each.stride, each.dilation, -each.before, 1};
  }

  // These two may take in an element that no tap meets.
  int64_t low() const {
    const Walk along = walk(line_);
    return (along.origin + std::min<int64_t>((along.taps - 1) * along.gap, 0)) / along.divisor;
  }
  int64_t span() const {
    const Walk along = walk(line_);
    const int64_t last = (strip_ - 1) * along.step + along.origin +
                         std::max<int64_t>((along.taps - 1) * along.gap, 0);
    return last / along.divisor - low() + 1;
  }

  Step& add_step(const char* name) {
    Step& step = plan_.add_step(name, true).compute_in(TENON_F32).parameter("in", image_.binding);
    step.constant("OF_WEIGHTS", way_ == Convolving::kOfWeights).constant("DTYPE", image_.dtype());
    step.constant("VEC", vec_)
        .constant("STRIP", strip_)
        .constant("LOW", low())
        .constant("SPAN", span());
    step.size("PLACES", places_.size(line_)).size("PLACE_PITCH", places_.stride(line_));
    for (const auto& [prefix, axis] :
         {std::pair<std::string, uint32_t>{"LINE_", line_}, {"CROSS_", cross_}}) {
      const Walk each = walk(axis);
      step.constant(prefix + "TAPS", each.taps).constant(prefix + "STEP", each.step);
      step.constant(prefix + "GAP", each.gap).constant(prefix + "ORIGIN", each.origin);
      step.constant(prefix + "DIVISOR", each.divisor);
      step.size(prefix + "SIZE", image_.size(axis)).size(prefix + "PITCH", image_.stride(axis));
    }
    return step;
  }

  Plan& plan_;
  Convolving way_;
  View places_, image_, weight_;
  std::vector<convolution::Window> windows_;
  // Neighbouring threads take neighbouring channels, or else neighbouring lines.
  bool by_channels_ = places_.stride(1) == 1;
  uint32_t line_ = 3, cross_ = 2;
  int64_t vec_ = 4, strip_ = by_channels_ ? 4 : 8;
};

}  // namespace

bool plan_depthwise_strips(Plan& plan, Convolving way) {
  DepthwiseStrips strips(plan, way);
  if (!strips.suits()) return false;
  if (way == Convolving::kOfWeights) {
    strips.find_weight_gradient();
  } else {
    strips.convolve();
  }
  return true;
}

}  // namespace tenon::ops::portable
