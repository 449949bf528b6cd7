// The three operators of convolution, from cuDNN.
#include <algorithm>
#include <array>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "plugins/cuda/cudnn/plan.hpp"

namespace tenon::cuda::dnn {
namespace {

// Each operator computes one of three tensors from the other two.
enum Role : uint8_t { kImage, kWeight, kWindows };

struct Direction {
  std::string_view op;
  Role result;
  std::array<uint32_t, 3> args;  // Of each role.
  cudnnBackendDescriptorType_t operation;
  std::array<Descriptor::Name, 3> tensors;
  Descriptor::Name convolution, alpha, beta;
};

#define TENON_DIRECTION(NAME, IMAGE, WEIGHT, WINDOWS)      \
  {CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##IMAGE,      \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##WEIGHT,     \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##WINDOWS},   \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_CONV_DESC, \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_ALPHA,     \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_BETA

constexpr std::array<Direction, 3> kDirections = {{
    {"convolution",
     kWindows,
     {1, 2, 0},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     TENON_DIRECTION(FORWARD, X, W, Y)},
    {"transposed_convolution",
     kImage,
     {0, 2, 1},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     TENON_DIRECTION(BWD_DATA, DX, W, DY)},
    {"convolution_weight_gradient",
     kWeight,
     {2, 0, 1},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     TENON_DIRECTION(BWD_FILTER, X, DW, DY)},
}};

#undef TENON_DIRECTION

// Dense, with the channels before the other axes of an image or after them.
Layout image_layout(Sizes sizes, bool channels_last) {
  if (!channels_last) return Layout::dense(sizes);
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  Layout layout = Layout::dense(sizes);
  for (Sizes* each : {&layout.sizes, &layout.strides}) {
    std::rotate(each->begin() + 1, each->end() - 1, each->end());
  }
  return layout;
}

bool is_laid_out(const Layout& given, bool channels_last) {
  const Layout dense = image_layout(given.sizes, channels_last);
  for (size_t axis = 0; axis < given.sizes.size(); ++axis) {
    if (given.sizes[axis] != 1 && given.strides[axis] != dense.strides[axis]) return false;
  }
  return true;
}

class Convolution {
 public:
  explicit Convolution(const tenon_call& call)
      : call_(call), direction_(*std::ranges::find(kDirections, call.op, &Direction::op)) {
    // Even engines that note no loss of precision round sums of small integers.
    decline_unless(data_type(call.args[0].as.tensor->dtype) != CUDNN_DATA_FLOAT ||
                       (call.flags & TENON_CALL_ALLOW_TF32) != 0,
                   "cuDNN loses bits of f32, which the call must allow as TF32");
    for (const uint32_t arg : direction_.args) {
      const tenon_tensor& tensor = *call.args[arg].as.tensor;
      const int64_t count = element_count(tensor);
      decline_unless(count > 0 && count <= INT32_MAX, "a tensor is empty, or has 2^31 elements");
      bytes_ += count * element_bytes(tensor.dtype);
      Layout& layout = layouts_.emplace_back(Layout::of(tensor));
      // cuDNN's images have at least two axes.
      if (axes_ == 1) {
        for (Sizes* each : {&layout.sizes, &layout.strides}) each->insert(each->begin() + 2, 1);
      }
    }
    // A tensor with one channel, or one element in each, is in both orders.
    channels_last_ = is_laid_out(layouts_[kImage], true) && is_laid_out(layouts_[kWindows], true);
    for (Layout& layout : layouts_) {
      const bool last = is_laid_out(layout, channels_last_) == channels_last_;
      decline_unless(is_laid_out(layout, last),
                     "a tensor is not dense, with channels first or last");
      layout = image_layout(layout.sizes, last);
    }
  }

  std::unique_ptr<Plan> plan(Library& library) const {
    if (library.device().rtc != nullptr) decline_if_portable_is_faster(library.device());
    Graph graph(library, call_);
    const Layout& layout = layouts_[direction_.result];
    if (call_.args[kBias].kind == TENON_ARG_TENSOR) {
      const Value sums = graph.inner(layout);
      convolve(graph, sums);
      graph.map(CUDNN_POINTWISE_ADD, {sums, bias(graph)}, graph.argument(0, layout));
    } else {
      convolve(graph, graph.argument(0, layout));
    }
    // There is room for copies of the tensors in another order, with their channels padded.
    return std::make_unique<Plan>(graph, Demands{.most_workspace = 4 * bytes_ + (32 << 20)});
  }

 private:
  enum Argument : uint8_t { kBias = 3, kStride, kPadding, kDilation, kGroups };

  // A list with an entry for each axis, from its entry `first` on.
  Sizes per_axis(Argument arg, int64_t usual, size_t first = 0) const {
    Sizes values(std::max<size_t>(axes_, 2), usual);
    if (call_.args[arg].kind == TENON_ARG_INTS && call_.args[arg].count != 0) {
      std::copy_n(call_.args[arg].as.integers + first % call_.args[arg].count, axes_,
                  values.end() - static_cast<ptrdiff_t>(axes_));
    }
    return values;
  }

  // As measured on Hopper.
  void decline_if_portable_is_faster(const Device& device) const {
    constexpr int64_t kFewChannels = 4;
    const Sizes& weight = layouts_[kWeight].sizes;
    const Sizes window(weight.begin() + 2, weight.end()), stride = per_axis(kStride, 1);
    if (call_.args[kGroups].as.integer > 1) {
      return decline_unless(weight[1] != 1, "the portable kernel is faster for depthwise filters");
    }
    const bool is_thin = weight[1] <= kFewChannels;
    decline_unless(!is_thin || window != stride,
                   "one product is faster for the patches of an image");
    if (call_.args[0].as.tensor->dtype == TENON_F32 || device.capability != kHopper) return;
    const bool is_point = std::ranges::max(window) == 1, is_strided = std::ranges::max(stride) > 1;
    decline_unless(!is_point || is_strided, "one product is faster for windows of one element");
    const bool is_forward = direction_.result == kWindows;
    decline_unless(!is_forward || !is_thin,
                   "the portable kernel is faster for halves in few channels");
    // cuDNN copies the result too, from channels last.
    decline_unless(channels_last_ || (direction_.result == kImage ? is_strided : !is_forward),
                   "the portable kernel is faster for halves with their channels first");
  }

  void convolve(Graph& graph, const Value& out) const {
    const Sizes padding = per_axis(kPadding, 0);
    decline_unless(padding == per_axis(kPadding, 0, axes_), "the padding differs at the two ends");
    Descriptor operation = graph.make(direction_.operation);
    operation
        .set(direction_.convolution,
             graph.make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                 .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                 .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                      CUDNN_CROSS_CORRELATION)
                 .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::ssize(padding))
                 .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding)
                 .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding)
                 .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, per_axis(kStride, 1))
                 .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, per_axis(kDilation, 1))
                 .finalize())
        .set(direction_.alpha, CUDNN_TYPE_FLOAT, 1.0F)
        .set(direction_.beta, CUDNN_TYPE_FLOAT, 0.0F);
    for (const Role role : {kImage, kWeight, kWindows}) {
      operation.set(
          direction_.tensors[role],
          (role == direction_.result ? out : graph.argument(direction_.args[role], layouts_[role]))
              .tensor);
    }
    graph.add(operation);
  }

  Value bias(Graph& graph) const {
    const tenon_tensor& given = *call_.args[kBias].as.tensor;
    decline_unless(is_dense(given), "the bias is not dense");
    Sizes sizes(layouts_[kImage].sizes.size(), 1);
    sizes[1] = given.shape[0];
    return graph.argument(kBias, image_layout(sizes, channels_last_));
  }

  const tenon_call& call_;
  const Direction& direction_;
  size_t axes_ = call_.args[0].as.tensor->rank - 2;
  std::vector<Layout> layouts_;  // Of each role.
  uint64_t bytes_ = 0;
  bool channels_last_ = false;
};

}  // namespace

std::unique_ptr<Plan> plan_convolution(Library& library, const tenon_call& call) {
  return Convolution(call).plan(library);
}

}  // namespace tenon::cuda::dnn
