// Attention and its gradient, from cuDNN. It finds its fused kernels by the pattern of a graph, so
// the operations and their order are fixed.
#include <cmath>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "plugins/cuda/cudnn/plan.hpp"

namespace tenon::cuda::dnn {
namespace {

// Before it, a gradient is wrong unless the keys are a multiple of 128.
constexpr size_t kOldestForAttention = 91600;

class Attention {
 public:
  explicit Attention(const tenon_call& call) : call_(call) {
    decline_unless(is_half(tensor(0).dtype) && (call.flags & TENON_CALL_ALLOW_HALF_WEIGHTS) != 0,
                   "cuDNN takes only halves, and rounds their weights, which the call must allow");
    decline_unless(
        !given(kMask) && !given(kLengths) && (!given(kDropout) || at(kDropout).as.real == 0),
        "there is a mask, a list of lengths, or dropout");
    decline_unless(!is_causal_ || q_ == s_, "it is causal, with other counts of keys and queries");
    decline_unless(scale_ > 1e-30 && scale_ < 1e30, "the scale is not a usual one");
    decline_unless(d_ == tensor(query_ + kValue).shape[3] && d_ % 8 == 0 && d_ <= 128,
                   "keys and values do not have one width, a multiple of 8 up to 128");
    decline_unless(!is_gradient_ || (call.flags & TENON_CALL_DETERMINISTIC) == 0,
                   "cuDNN adds the query's gradient in no fixed order");
  }

  std::unique_ptr<Plan> plan(Library& library) const {
    if (library.device().rtc != nullptr) decline_if_portable_is_better(library.device());
    Graph graph(library, call_);
    decline_unless(graph.cudnn().version() >= kOldestForAttention, "attention needs cuDNN 9.16");
    if (is_gradient_) {
      add_gradient(graph);
    } else {
      add_attention(graph);
    }
    return std::make_unique<Plan>(graph, Demands{.may_compile = true});
  }

 private:
  // Counted from the query.
  enum Input : uint8_t { kKey = 1, kValue, kMask, kLengths, kCausal, kScale, kTopLeft, kDropout };
  // Those of the gradient that come before it.
  enum Gradient : uint8_t {
    kOutKey = 1,
    kOutValue,
    kOutMask,
    kGradient,
    kResult,
    kStatistics,
    kQuery
  };

  const tenon_tensor& tensor(uint32_t arg) const { return *call_.args[arg].as.tensor; }
  const tenon_arg& at(Input input) const { return call_.args[query_ + input]; }
  bool given(Input input) const {
    return query_ + input < call_.arg_count && at(input).kind != TENON_ARG_NONE;
  }

  // cuDNN compiles a kernel for each signature, and the portable kernels take any length. On Hopper
  // those need a tenth more time going forward, and less for a gradient unless it is long.
  void decline_if_portable_is_better(const Device& device) const {
    constexpr int64_t kRound = 128, kManyKeys = 4096;
    decline_unless(
        q_ % kRound == 0 && s_ % kRound == 0 &&
            static_cast<double>(b_ * h_ * q_) * static_cast<double>(s_ * d_) >= 0x1p32,
        "only large calls with lengths that are multiples of 128 repay cuDNN's compiler");
    decline_unless(!is_gradient_ || device.capability != kHopper || s_ >= kManyKeys,
                   "the portable kernel is faster for the gradient with fewer than 4096 keys");
  }

  // Its rows are dense and aligned.
  Layout heads(uint32_t arg) const {
    Layout layout = Layout::of(tensor(arg));
    decline_unless(element_count(tensor(arg)) != 0, "a tensor is empty");
    const Layout dense = Layout::dense(layout.sizes);
    bool suits =
        layout.strides[3] == 1 && reinterpret_cast<uintptr_t>(tensor(arg).address) % 16 == 0;
    int64_t span = 0;
    for (size_t axis = 0; axis < 3; ++axis) {
      if (layout.sizes[axis] == 1) layout.strides[axis] = dense.strides[axis];
      suits = suits && layout.strides[axis] >= d_ && layout.strides[axis] % 8 == 0;
      span += layout.sizes[axis] * layout.strides[axis];
    }
    decline_unless(suits && span <= INT32_MAX, "the rows are not dense, aligned, apart and near");
    return layout;
  }

  Value statistics(Graph& graph, uint32_t arg) const {
    decline_unless(is_dense(tensor(arg)), "the statistics are not dense");
    return graph.argument(arg, rows_);
  }

  Value scaled_scores(Graph& graph, const Value& query, const Value& key,
                      const Value& scale) const {
    return graph.map(CUDNN_POINTWISE_MUL,
                     {graph.multiply(query, key, graph.inner(scores_)), scale});
  }

  Value masked(Graph& graph, const Value& scores) const {
    if (!is_causal_) return scores;
    const Value row = graph.index_along(2, scores), column = graph.index_along(3, scores);
    const Value seen = graph.map(CUDNN_POINTWISE_CMP_GE, {row, column});
    return graph.map(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.number(-INFINITY), seen});
  }

  void add_attention(Graph& graph) const {
    const Value query = graph.argument(query_, heads(query_));
    const Value key = graph.argument(query_ + kKey, heads(query_ + kKey).transposed());
    const Value value = graph.argument(query_ + kValue, heads(query_ + kValue));
    const Value scores =
        masked(graph, scaled_scores(graph, query, key, graph.number(static_cast<float>(scale_))));
    const Value most = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph.inner(rows_));
    const Value powers =
        graph.map(CUDNN_POINTWISE_EXP, {graph.map(CUDNN_POINTWISE_SUB, {scores, most})});
    const Value sum = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph.inner(rows_));
    const Value logarithm = graph.map(CUDNN_POINTWISE_LOG, {sum});
    graph.map(CUDNN_POINTWISE_ADD, {most, logarithm},
              query_ == 2 ? statistics(graph, 1) : graph.inner(rows_));
    const Value weights =
        graph.map(CUDNN_POINTWISE_DIV, {powers, sum}, graph.inner(scores_, type_));
    graph.multiply(weights, value, graph.argument(0, heads(0)));
  }

  // Writes factors^T @ rows to argument `out`, summed over the heads that share a key head.
  void add_gradient_of_keys(Graph& graph, const Value& factors, const Value& rows,
                            uint32_t out) const {
    const Value result = graph.argument(out, heads(out));
    const Value each = h_ == g_ ? result : graph.inner(Layout::dense({b_, h_, s_, d_}), type_);
    graph.multiply(graph.transpose(factors, type_), rows, each);
    if (h_ != g_) graph.reduce(CUDNN_REDUCE_TENSOR_ADD, each, result);
  }

  void add_gradient(Graph& graph) const {
    const Value query = graph.argument(query_, heads(query_));
    const Value key = graph.argument(query_ + kKey, heads(query_ + kKey).transposed());
    const Value value = graph.argument(query_ + kValue, heads(query_ + kValue).transposed());
    const Value gradient = graph.argument(kGradient, heads(kGradient));
    const Value scale = graph.number(static_cast<float>(scale_));
    const Sizes sizes = query.layout.sizes;

    const Value terms =
        graph.map(CUDNN_POINTWISE_MUL, {gradient, graph.argument(kResult, heads(kResult))},
                  graph.inner(Layout::dense(sizes)));
    const Value dots = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, terms, graph.inner(rows_));
    const Value offsets =
        graph.map(CUDNN_POINTWISE_MUL, {dots, graph.number(1)}, graph.workspace(rows_.sizes));

    const Value scores = scaled_scores(graph, query, key, scale);
    const Value shifted = graph.map(CUDNN_POINTWISE_SUB, {scores, statistics(graph, kStatistics)});
    const Value weights = graph.map(CUDNN_POINTWISE_EXP, {masked(graph, shifted)});
    add_gradient_of_keys(graph, weights, gradient, kOutValue);

    Value slopes = graph.multiply(gradient, value, graph.inner(scores_));
    slopes = graph.map(CUDNN_POINTWISE_SUB, {slopes, offsets});
    slopes = graph.map(CUDNN_POINTWISE_MUL, {slopes, weights});
    slopes = graph.map(CUDNN_POINTWISE_MUL, {slopes, scale});
    add_gradient_of_keys(graph, slopes, query, kOutKey);
    const Value sums = graph.multiply(slopes, graph.transpose(key, type_), graph.workspace(sizes));
    graph.map(CUDNN_POINTWISE_IDENTITY, {sums}, graph.argument(0, heads(0)));
  }

  const tenon_call& call_;
  std::string_view op_ = call_.op;
  bool is_gradient_ = op_ == "attention_gradient";
  uint32_t query_ = is_gradient_ ? kQuery : op_ == "attention" ? 1 : 2;
  cudnnDataType_t type_ = data_type(tensor(0).dtype);
  int64_t b_ = tensor(query_).shape[0], h_ = tensor(query_).shape[1];
  int64_t q_ = tensor(query_).shape[2], d_ = tensor(query_).shape[3];
  int64_t g_ = tensor(query_ + kKey).shape[1], s_ = tensor(query_ + kKey).shape[2];
  bool is_causal_ = at(kCausal).as.integer != 0;
  double scale_ = given(kScale) ? at(kScale).as.real : 1 / std::sqrt(static_cast<double>(d_));
  Layout scores_ = Layout::dense({b_, h_, q_, s_}), rows_ = Layout::dense({b_, h_, q_, 1});
};

}  // namespace

std::unique_ptr<Plan> plan_attention(Library& library, const tenon_call& call) {
  return Attention(call).plan(library);
}

}  // namespace tenon::cuda::dnn
