// Convolution on the matrix units, as a product with the matrix of all windows.
//
// Here the groups and the channels come last. Images are [n, size..., groups, channels], and
// weights [groups, filters, width..., channels].
#include <algorithm>
#include <numeric>

#include "ops/codegen/expression.hpp"
#include "ops/codegen/pieces.hpp"
#include "ops/families/convolution/planners.hpp"
#include "ops/families/convolution/windows.hpp"
#include "ops/families/matmul/product.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kWindowHooks =
#include "window_hooks.tn.inc"
    ;

using convolution::kFirstAxis;
using convolution::Window;

constexpr int64_t kLongestReach = 1 << 16;  // Of a window, its stride or its padding.
constexpr int64_t kMostPhases = 16;

// Along one axis, element j of window i lies at origin + i * stride + j * dilation of the image.
struct WindowWalk {
  int64_t count, stride, width, dilation, origin;
};
using WindowWalks = std::vector<WindowWalk>;

// The memory of `view` with other axes, each a size and a stride.
View rearranged(View view, const std::vector<std::pair<int64_t, int64_t>>& axes) {
  view.tensor.rank = 0;
  for (const auto& [size, stride] : axes) {
    view.tensor.shape[view.tensor.rank] = size;
    view.tensor.strides[view.tensor.rank++] = stride;
  }
  return view;
}

// Whether the axes from `first` to before `end` are one loop.
bool are_one_loop(const View& view, uint32_t first, uint32_t end) {
  Nest loops;
  for (uint32_t axis = first; axis < end; ++axis) loops.add({view.size(axis), {view.stride(axis)}});
  return loops.merge().rank <= 1;
}

class UnitConvolver {
 public:
  // The weight, or its gradient, is argument `weight`.
  UnitConvolver(Plan& plan, uint32_t weight)
      : plan_(plan),
        weight_(plan.view(weight)),
        groups_(plan.arg(convolution::kGroups).as.integer),
        axes_(weight_.tensor.rank - kFirstAxis),
        windows_(
            convolution::windows_of(shape_of(weight_.tensor).subspan(kFirstAxis), plan.call())) {}

  // `image` is what the windows lie in.
  bool suits(const View& image) const {
    const auto is_near = [](const Window& each) {
      return std::max({each.span(), each.stride, each.before, each.after}) < kLongestReach;
    };
    const auto is_point = [](const Window& each) {
      return each.span() * each.stride + each.before + each.after == 1;
    };
    const auto is_empty = [&](uint32_t arg) { return element_count(plan_.view(arg).tensor) == 0; };
    if (!multiplies_on_units(plan_.target(), image.dtype()) ||
        std::ranges::any_of(std::array{0U, 1U, 2U}, is_empty) ||
        convolution::is_depthwise(plan_.call(), weight_.tensor) ||
        !std::ranges::all_of(windows_, is_near)) {
      return false;
    }
    // With windows of one element the image is a matrix already, which needs no copy if it is in
    // pieces.
    const int64_t places = element_count(image.tensor) / image.size(0) / image.size(1);
    return !std::ranges::all_of(windows_, is_point) ||
           (image.stride(1) != 1 && places % kPiece != 0);
  }

  void convolve() {
    const View out = plan_.view(0);
    correlate(out, image_in(1), filters(), walks_for(out));
  }

  // The places of the result that have one remainder by the stride take the same elements of the
  // weight. So each such phase is a convolution.
  bool convolve_transposed() {
    int64_t phases = 1;
    for (const Window& window : windows_) phases *= window.stride;
    if (phases > kMostPhases) return false;
    const View image = image_in(1);
    for (int64_t phase = 0; phase < phases; ++phase) {
      View out = plan_.view(0), weight = filters();
      std::swap(weight.tensor.shape[1], weight.tensor.shape[axes_ + 2]);
      std::swap(weight.tensor.strides[1], weight.tensor.strides[axes_ + 2]);
      WindowWalks walks;
      for (int64_t rest = phase; const Window& window : windows_) {
        const auto axis = static_cast<uint32_t>(kFirstAxis + walks.size());
        const int64_t start = rest % window.stride;
        rest /= window.stride;
        int64_t first = 0;
        const auto ahead = [&] { return start + window.before - first * window.dilation; };
        while (first < window.width && ahead() % window.stride != 0) ++first;
        const int64_t apart = window.stride / std::gcd(window.stride, window.dilation);
        out = every(out, axis, start, window.stride);
        weight = every(weight, axis, first, apart);
        walks.push_back({out.size(axis), 1, weight.size(axis),
                         -apart * window.dilation / window.stride, ahead() / window.stride});
      }
      if (element_count(out.tensor) != 0) correlate(out, image, weight, walks);
    }
    return true;
  }

  void find_weight_gradient() {
    const View given = plan_.view(1);
    View gradient = channels_last(given);
    if (!is_in_pieces(gradient) || !are_one_loop(gradient, 0, axes_ + 1))
      gradient = copied_into_pieces(plan_, gradient);
    const View image = image_in(2);
    const View out = filters();
    std::vector<int64_t> shape(out.tensor.shape, out.tensor.shape + axes_ + 2);
    shape.push_back(image.size(axes_ + 2));
    View padded = dense_scratch(plan_, out.dtype(), shape);

    Nest places;
    for (uint32_t axis = 0; axis <= axes_; ++axis)
      places.add({gradient.size(axis), {gradient.stride(axis)}});
    const Nest::Axis windows = places.merge().pop();
    Product product;
    product.out = padded, product.a = gradient, product.b = image;
    product.batch.add(
        {groups_, {padded.stride(0), gradient.stride(axes_ + 1), image.stride(axes_ + 1)}});
    product.m = {out.size(1), {padded.stride(1), 1, 0, 0, 1}};
    product.n = {element_count(padded.tensor) / groups_ / out.size(1), {1, 0, 1, 0, 0, 1}};
    product.k = {windows.size, {0, windows.strides[0]}};
    product.kernel_name = "convolution_weight_units";
    product.add_hooks = [&](Step& step) {
      add_windows(step, image, walks_for(given), false, true);
    };
    plan_pieces_on_units(plan_, product);

    padded.tensor.shape[axes_ + 2] = out.size(axes_ + 2);
    Expression expression;
    plan_map(plan_, expression, {out, expression.input(padded, out.dtype())});
  }

 private:
  // Every `step`th element along an axis, from `first` on.
  static View every(View view, uint32_t axis, int64_t first, int64_t step) {
    const int64_t offset = first * view.stride(axis);
    view.binding = view.advanced(offset);
    view.alignment = power_of_two_in(offset * view.bytes(), view.alignment);
    view.tensor.strides[axis] = view.stride(axis) * step;
    view.tensor.shape[axis] = ceil_div(std::max<int64_t>(view.size(axis) - first, 0), step);
    return view;
  }

  View channels_last(const View& images) const {
    const int64_t channels = images.size(1) / groups_;
    std::vector axes = {std::pair(images.size(0), images.stride(0))};
    for (uint32_t axis = kFirstAxis; axis < images.tensor.rank; ++axis)
      axes.emplace_back(images.size(axis), images.stride(axis));
    axes.insert(axes.end(), {{groups_, channels * images.stride(1)}, {channels, images.stride(1)}});
    return rearranged(images, axes);
  }

  // The argument that the windows lie in, in pieces. Offsets reach into its padding too.
  View image_in(uint32_t arg) {
    const View image = in_pieces(plan_, channels_last(plan_.view(arg)));
    for (uint32_t axis = 1; const Window& each : windows_) {
      const int64_t beyond = each.span() + each.before + each.after + each.stride;
      plan_.reach(static_cast<uint64_t>(convolution::kMaxAxes * beyond) *
                  std::abs(image.stride(axis++)));
    }
    return image;
  }

  View filters() const {
    const int64_t count = weight_.size(0) / groups_;
    std::vector axes = {std::pair(groups_, count * weight_.stride(0)),
                        std::pair(count, weight_.stride(0))};
    for (uint32_t axis = kFirstAxis; axis < weight_.tensor.rank; ++axis)
      axes.emplace_back(weight_.size(axis), weight_.stride(axis));
    axes.emplace_back(weight_.size(1), weight_.stride(1));
    return rearranged(weight_, axes);
  }

  WindowWalks walks_for(const View& result) const {
    WindowWalks walks;
    for (uint32_t axis = kFirstAxis; const Window& each : windows_) {
      walks.push_back({result.size(axis++), each.stride, each.width, each.dilation, -each.before});
    }
    return walks;
  }

  // Gives a step window_hooks.tn.
  void add_windows(Step& step, const View& image, const WindowWalks& walks, bool left,
                   bool across) const {
    Nest windows, elements;
    windows.add({image.size(0), {image.stride(0)}});
    int64_t origin = 0;
    size_t checked = 0;
    std::array<int64_t, 1 + convolution::kMaxAxes> origins{}, sizes{};
    for (uint32_t axis = 1; const WindowWalk& walk : walks) {
      Nest::Axis window{walk.count, {walk.stride * image.stride(axis)}};
      Nest::Axis element{walk.width, {walk.dilation * image.stride(axis)}};
      const int64_t span = (walk.width - 1) * walk.dilation;
      if (walk.origin + std::min<int64_t>(span, 0) < 0 ||
          walk.origin + (walk.count - 1) * walk.stride + std::max<int64_t>(span, 0) >=
              image.size(axis)) {
        ++checked;
        window.strides[checked] = walk.stride, element.strides[checked] = walk.dilation;
        origins[checked] = walk.origin, sizes[checked] = image.size(axis);
      }
      origin += walk.origin * image.stride(axis++);
      windows.add(window);
      elements.add(element);
    }
    elements.add({image.size(axes_ + 2), {1}});
    step.constant("WINDOWS_LEFT", left).constant("WINDOWS_ACROSS", across);
    step.constant("AXES", static_cast<int64_t>(checked)).size("ORIGIN", origin);
    for (size_t axis = 1; axis < origins.size(); ++axis) {
      step.size(numbered("ORIGIN_#", axis), origins[axis])
          .size(numbered("SIZE_#", axis), sizes[axis]);
    }
    step.fixed_nest(across ? "STEPS" : "LINES", windows.merge(), 1 + checked);
    step.fixed_nest(across ? "LINES" : "STEPS", elements.merge(), 1 + checked).text(kWindowHooks);
  }

  // `out` has the caller's order of axes. The result's contiguous one becomes the product's
  // columns.
  void correlate(const View& out, const View& image, View weight, const WindowWalks& walks) {
    if (element_count(weight.tensor) != 0 &&
        (!is_in_pieces(weight) || !are_one_loop(weight, 2, axes_ + 3))) {
      weight = copied_into_pieces(plan_, weight);
    }
    const View bias = plan_.view(3);
    const int64_t count = weight.size(1), bias_stride = bias.present() ? bias.stride(0) : 0;
    Nest results;
    for (uint32_t axis = 0; axis < out.tensor.rank; ++axis) {
      if (axis != 1) results.add({out.size(axis), {out.stride(axis)}});
    }
    results.merge();

    Product product;
    product.out = out, product.a = weight, product.b = image, product.bias = bias;
    product.batch.add(
        {groups_,
         {count * out.stride(1), weight.stride(0), image.stride(axes_ + 1), count * bias_stride}});
    product.m = {count, {out.stride(1), weight.stride(1), 0, bias_stride, 1}};
    product.n = {results.count(), {0, 0, 0, 0, 0, 1}};
    product.k = {element_count(weight.tensor) / groups_ / count, {0, 1}};
    const bool left = out.stride(1) == 1;
    Nest others = results;
    const Nest::Axis columns = left ? product.m : others.pop();
    if (!left) others.add(product.m);
    const bool is_whole = columns.strides[0] == 1 && columns.size % kPiece == 0 &&
                          out.aligns(kPiece, others) && out.aligns(kPiece, product.batch);
    if (left) product.transpose();
    product.kernel_name = "convolution_units";
    product.add_hooks = [&](Step& step) {
      add_windows(step.fixed_nest("RESULTS", results, 1), image, walks, left, false);
    };
    plan_pieces_on_units(plan_, product, is_whole ? kPiece : 1);
  }

  Plan& plan_;
  View weight_;
  int64_t groups_;
  uint32_t axes_;
  std::vector<Window> windows_;
};

}  // namespace

bool plan_convolution_on_units(Plan& plan, Convolving way) {
  UnitConvolver units(plan, way == Convolving::kOfWeights ? 0 : 2);
  if (way == Convolving::kTransposed)
    return units.suits(plan.view(0)) && units.convolve_transposed();
  if (!units.suits(plan.view(way == Convolving::kForward ? 1 : 2))) return false;
  if (way == Convolving::kForward) {
    units.convolve();
  } else {
    units.find_weight_gradient();
  }
  return true;
}

}  // namespace tenon::ops::portable
