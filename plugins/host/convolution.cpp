// The three convolutions in f32 and the halves. The image is copied to a *canvas*, with its padding
// and with its channels side by side. The rest is a product that reads the canvas.
#include <tenon/helpers/layout.hpp>

#include <numeric>
#include <optional>
#include <vector>

#include "copy.hpp"
#include "gathered_product.hpp"
#include "kernels.hpp"
#include "ops/families/convolution/windows.hpp"

namespace tenon::host {
namespace {

using ops::convolution::kFirstAxis;
using ops::convolution::Window;

enum class ConvolutionKind : uint8_t { kPlain, kTransposed, kWeightGradient };

// A pitch for rows of `count` elements, with which they fall in all the sets of a cache. `line`
// elements fill a line of it.
int64_t spread(int64_t count, int64_t line) {
  return count % (8 * line) == 0 ? count + line : count;
}

class Canvas {
 public:
  // It has the padding of `windows`. With `in_vectors`, each pixel has room for whole ones.
  Canvas(const tenon_tensor& image, const std::vector<Window>& windows, bool in_vectors,
         tenon_dtype dtype)
      : inside_(image), copier_(lay_out(image, windows, in_vectors, dtype), image) {}

  int64_t stride(uint32_t axis) const { return inside_.strides[axis]; }

  // Gives the place of the image's first element, in the call's scratch memory.
  const void* fill(const tenon_call& call, const tenon_tensor& image) const {
    void* start = scratch(call, count_ * element_bytes(inside_.dtype));
    parallel_for(image.shape[0], stride(0) / 8, [&](int64_t n, int64_t end) {
      for (; n < end; ++n) clear_padding(at(start, n * stride(0)), 1);
    });
    copier_.run(at(start, origin_), image.address);
    return at(start, origin_);
  }

 private:
  struct Axis {
    int64_t before, size, after, pitch;
  };

  std::byte* at(void* start, int64_t offset) const {
    return element_at(start, offset, inside_.dtype);
  }

  // Returns `inside_`.
  const tenon_tensor& lay_out(const tenon_tensor& image, const std::vector<Window>& windows,
                              bool in_vectors, tenon_dtype dtype) {
    constexpr int64_t kMostElements = int64_t{1} << 40;
    const int64_t line = kWidestVector * int64_t{sizeof(float)} / element_bytes(dtype);
    count_ = image.shape[1];
    if (in_vectors || count_ > line) count_ = round_up(count_, line);
    count_ = spread(count_, line);
    inside_.dtype = dtype;
    inside_.strides[1] = 1;
    const auto add_axis = [&](uint32_t axis, int64_t before, int64_t after) {
      const int64_t padded = before + image.shape[axis] + after;
      if (padded > kMostElements / count_) throw Error(TENON_DECLINED, "its images are too large");
      axes_.insert(axes_.begin(), {before, image.shape[axis], after, count_});
      inside_.strides[axis] = count_;
      origin_ += before * count_;
      count_ *= padded;
    };
    for (uint32_t axis = image.rank; axis-- > kFirstAxis;) {
      add_axis(axis, windows[axis - kFirstAxis].before, windows[axis - kFirstAxis].after);
    }
    add_axis(0, 0, 0);
    return inside_;
  }

  void clear_padding(std::byte* start, size_t axis) const {
    const auto [before, size, after, pitch] = axes_[axis];
    std::byte* inside = at(start, before * pitch);
    std::fill(start, inside, std::byte{0});
    std::fill(at(inside, size * pitch), at(inside, (size + after) * pitch), std::byte{0});
    if (axis + 1 == axes_.size()) return;
    for (int64_t i = 0; i < size; ++i) clear_padding(at(inside, i * pitch), axis + 1);
  }

  tenon_tensor inside_;     // The layout of the image within it.
  std::vector<Axis> axes_;  // The batch is the first.
  int64_t count_ = 0, origin_ = 0;
  Copier copier_;
};

// A copy of the weight whose first axis is innermost. Tiles are slow to read a weight unless its
// filters or its channels lie side by side.
class TurnedWeight {
 public:
  explicit TurnedWeight(const tenon_tensor& weight) : layout_(weight), copier_(lay_out(), weight) {}

  const tenon_tensor& layout() const { return layout_; }

  // In the call's scratch memory.
  tenon_tensor fill(const tenon_call& call, const tenon_tensor& weight) const {
    tenon_tensor turned = layout_;
    turned.address = scratch(call, count_ * element_bytes(weight.dtype));
    copier_.run(turned.address, weight.address);
    return turned;
  }

 private:
  const tenon_tensor& lay_out() {
    layout_.strides[0] = 1;
    count_ = spread(round_up(layout_.shape[0], kTileSquare), kTileSquare);
    for (uint32_t axis = layout_.rank; axis-- > 1;) {
      layout_.strides[axis] = std::exchange(count_, count_ * layout_.shape[axis]);
    }
    return layout_;
  }

  tenon_tensor layout_;
  int64_t count_ = 0;
  Copier copier_;
};

// The operands of a call by their roles, whichever of them is its output.
struct Roles {
  Roles(const tenon_call& call, ConvolutionKind kind)
      : transposed(kind == ConvolutionKind::kTransposed),
        of_weight(kind == ConvolutionKind::kWeightGradient),
        image(tensor(call, of_weight ? 2 : 1)),
        result(tensor(call, of_weight ? 1 : 0)),
        weight(tensor(call, of_weight ? 0 : 2)),
        groups(call.args[ops::convolution::kGroups].as.integer),
        windows(ops::convolution::windows_of(shape_of(weight).subspan(kFirstAxis), call)) {
    if (image.dtype == TENON_F64 || element_count(image) == 0) {
      throw Error(TENON_DECLINED, "it is in f64, or has no elements");
    }
  }

  bool is_depthwise() const {
    return groups > 1 && image.shape[1] == groups && result.shape[1] == groups;
  }

  // With few filters, gathering the windows would take longer than the products of floats.
  TileLoop tile_loop() const {
    const int64_t filters = result.shape[1];
    if (filters / groups < kTileSquare) return nullptr;
    return tile_loop_for(element_count(result) / filters, filters, element_count(weight) / filters,
                         image.dtype, (of_weight ? result : weight).dtype);
  }

  // For a transpose, that with which every element of the result reads under the whole weight.
  std::vector<Window> padding() const {
    if (!transposed) return windows;
    std::vector<Window> padded = windows;
    for (uint32_t axis = kFirstAxis; axis < result.rank; ++axis) {
      Window& window = padded[axis - kFirstAxis];
      const int64_t last = (result.shape[axis] - 1 + window.before) / window.stride;
      window.after = std::max<int64_t>(last + 1 - image.shape[axis], 0);
      window.before = std::max<int64_t>(window.span() - 1 - window.before, 0) / window.stride;
    }
    return padded;
  }

  bool transposed, of_weight;
  const tenon_tensor &image, &result;
  tenon_tensor weight;
  int64_t groups;
  std::vector<Window> windows;
};

class Convolution {
 public:
  Convolution(const tenon_call& call, ConvolutionKind kind) : Convolution(Roles(call, kind)) {}

  void run(const tenon_call& call) const {
    const void* canvas = canvas_.fill(call, tensor(call, of_weight_ ? 2 : 1));
    const tenon_tensor* bias = of_weight_ ? nullptr : optional_tensor(call, 3);
    const tenon_tensor& given = tensor(call, of_weight_ ? 1 : 2);
    const tenon_tensor right = turned_ ? turned_->fill(call, given) : given;
    for (const GatheredProduct& product : products_) {
      product.run(tensor(call, 0), canvas, right, bias);
    }
  }

 private:
  static constexpr size_t kMostProducts = 1024;

  explicit Convolution(Roles roles)
      : of_weight_(roles.of_weight),
        canvas_(roles.image, roles.padding(), roles.is_depthwise(),
                roles.tile_loop() != nullptr ? TENON_BF16 : TENON_F32) {
    const tenon_tensor &result = roles.result, &weight = roles.weight;
    if (roles.tile_loop() != nullptr && !of_weight_ && weight.strides[0] != 1 &&
        weight.strides[1] != 1) {
      roles.weight = turned_.emplace(weight).layout();
    }
    const int64_t groups = roles.groups;
    const int64_t channels = roles.image.shape[1] / groups, filters = result.shape[1] / groups;
    GatheredProduct::Shape whole = {.by_column = roles.is_depthwise(), .tiles = roles.tile_loop()};
    whole.rows.add({result.shape[0], {result.strides[0], canvas_.stride(0)}});
    whole.terms.add({channels, {weight.strides[roles.transposed ? 0 : 1], 1}});
    whole.columns = {filters, {result.strides[1], weight.strides[roles.transposed ? 1 : 0], 0}};
    whole.batches = {
        groups,
        {filters * result.strides[1], weight.shape[0] / groups * weight.strides[0], channels}};
    if (whole.by_column) whole.columns = std::exchange(whole.batches, {});
    add_products(whole, roles, kFirstAxis);
  }

  // Adds the axes from `axis` on to `shape`, whose rows are windows and whose terms are their
  // elements. The weight's gradient is the same product with those two exchanged.
  void add_products(GatheredProduct::Shape shape, const Roles& roles, uint32_t axis) {
    const tenon_tensor &result = roles.result, &weight = roles.weight;
    using enum GatheredProduct::Operand;
    if (axis == result.rank) {
      if (products_.size() == kMostProducts) throw Error(TENON_DECLINED, "its stride is too long");
      if (of_weight_) {
        std::swap(shape.rows, shape.terms);
        for (auto* each : {&shape.columns, &shape.batches}) {
          std::swap(each->strides[kResult], each->strides[kRight]);
        }
      }
      products_.emplace_back(shape);
      return;
    }
    const auto [width, stride, dilation, before, after] = roles.windows[axis - kFirstAxis];
    const int64_t size = result.shape[axis], pitch = canvas_.stride(axis);
    const int64_t result_pitch = broadcast_stride(result, result.rank, axis);
    const int64_t weight_pitch = broadcast_stride(weight, weight.rank, axis);
    if (!roles.transposed) {
      shape.rows.add({size, {result_pitch, size > 1 ? stride * pitch : 0}});
      shape.terms.add({width, {weight_pitch, width > 1 ? dilation * pitch : 0}});
      shape.offsets[kLeft] -= before * pitch;
      return add_products(shape, roles, axis + 1);
    }
    // The elements that are a stride apart meet the same ones of the weight, which are `gap` apart.
    const int64_t gap = stride / std::gcd(stride, dilation);
    for (int64_t phase = 0; phase < std::min(stride, size); ++phase) {
      int64_t first = 0;
      while (first < width && (phase + before - first * dilation) % stride != 0) ++first;
      const int64_t taps = divide_up(width - first, gap);
      GatheredProduct::Shape part = shape;
      part.rows.add({divide_up(size - phase, stride), {stride * result_pitch, pitch}});
      part.terms.add({taps, {gap * weight_pitch, taps > 1 ? -gap * dilation / stride * pitch : 0}});
      part.offsets[kResult] += phase * result_pitch;
      if (taps != 0) {
        part.offsets[kRight] += first * weight_pitch;
        part.offsets[kLeft] += (phase + before - first * dilation) / stride * pitch;
      }
      add_products(part, roles, axis + 1);
    }
  }

  bool of_weight_;
  Canvas canvas_;
  std::optional<TurnedWeight> turned_;
  std::vector<GatheredProduct> products_;
};

}  // namespace

void add_convolutions(KernelList& list) {
  list.add<Convolution, ConvolutionKind::kPlain>("convolution");
  list.add<Convolution, ConvolutionKind::kTransposed>("transposed_convolution");
  list.add<Convolution, ConvolutionKind::kWeightGradient>("convolution_weight_gradient");
}

}  // namespace tenon::host
