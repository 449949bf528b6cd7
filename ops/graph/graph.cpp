#include "ops/graph/graph.hpp"

#include <tenon/cpp/views.hpp>
#include <tenon/ops/numbers.hpp>

#include <bit>
#include <cmath>
#include <type_traits>

namespace tenon::ops::fusion {
namespace {

using detail::refuse;
using HeadWords = std::array<int64_t, sizeof(NodeHead) / sizeof(int64_t)>;
constexpr size_t kHeadWords = std::tuple_size_v<HeadWords>;

static_assert(std::has_unique_object_representations_v<NodeHead>);
static_assert(TENON_FUSION_MAX_NODES * kHeadWords + TENON_FUSION_MAX_AXES <= TENON_MAX_LIST);

bool is_size(const Node& node) {
  return node.kind == NodeKind::kSizeInput || node.kind == NodeKind::kSizeOf;
}

void require_standard(tenon_dtype dtype) {
  if (!is_standard(dtype)) refuse("`dtype`", "a standard dtype", dtype_name(dtype));
}

void require_op(const Node& node, size_t known) {
  if (node.op >= known) refuse("`op`", "a known operator", "number " + std::to_string(node.op));
}

void check_random(const Node& node) {
  require_op(node, kDistributions.size());
  if (!is_float(node.dtype)) refuse("`dtype`", "a float dtype", dtype_name(node.dtype));
  const auto [first, second] = std::bit_cast<std::array<double, 2>>(node.bits);
  const bool uniform = node.name() == "uniform";
  if (!std::isfinite(first) || !std::isfinite(second) || second < (uniform ? first : 0)) {
    refuse("the parameters",
           uniform ? "finite numbers with low <= high" : "finite numbers with stddev >= 0",
           std::to_string(first) + " and " + std::to_string(second));
  }
}

}  // namespace

std::string_view Node::name() const {
  switch (kind) {
    case NodeKind::kRandom: return kDistributions[op];
    case NodeKind::kPointwise: return kFunctions[op].name;
    case NodeKind::kReduce: return kReducers[op];
    case NodeKind::kMatmul: return "matmul";
    case NodeKind::kFull: return "full";
    case NodeKind::kView: return "broadcast";
    default: return "tensor";
  }
}

void normalize_axes(std::span<int64_t> axes, uint32_t rank) {
  uint32_t seen = 0;
  for (int64_t& axis : axes) {
    axis = detail::checked_index("`axes`", axis, rank);
    if ((seen >> axis & 1) != 0) refuse("`axes`", "distinct axes", std::to_string(axis) + " twice");
    seen |= 1U << axis;
  }
}

Graph::Graph(std::span<const int64_t> words) {
  const auto take = [&](size_t count) {
    if (count > words.size()) refuse("`graph`", "whole nodes", "one that is cut short");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  while (!words.empty()) {
    HeadWords head;
    std::ranges::copy(take(kHeadWords), head.begin());
    Node node{std::bit_cast<NodeHead>(head)};
    std::ranges::copy(take(node.shape_count), std::back_inserter(node.shape));
    std::ranges::copy(take(node.axis_count), std::back_inserter(node.axes));
    add(std::move(node));
  }
}

int32_t Graph::add(Node node) {
  const size_t axes = axes_ + node.shape.size() + node.axes.size();
  if (nodes_.size() == TENON_FUSION_MAX_NODES) {
    refuse("the graph", "at most " + std::to_string(TENON_FUSION_MAX_NODES) + " nodes", "one more");
  }
  if (axes > TENON_FUSION_MAX_AXES) {
    refuse("the graph", "at most " + std::to_string(TENON_FUSION_MAX_AXES) + " sizes and axes",
           std::to_string(axes));
  }
  // Whatever its kind, so that the rest may follow any operand and any symbol.
  for (const int32_t operand : node.operands) {
    if (operand != TENON_FUSION_NONE) value(operand, "an operand");
  }
  check_shape(node);
  complete(node);
  check_constants(node);
  node.shape_count = static_cast<uint16_t>(node.shape.size());
  node.axis_count = static_cast<uint16_t>(node.axes.size());

  const auto head = std::bit_cast<HeadWords>(static_cast<const NodeHead&>(node));
  // With room made first, running out of memory changes nothing either.
  words_.reserve(std::bit_ceil(words_.size() + kHeadWords + axes - axes_));
  const Node& added = nodes_.emplace_back(std::move(node));
  words_.insert(words_.end(), head.begin(), head.end());
  words_.insert(words_.end(), added.shape.begin(), added.shape.end());
  words_.insert(words_.end(), added.axes.begin(), added.axes.end());
  axes_ = axes;
  return static_cast<int32_t>(nodes_.size() - 1);
}

const Node& Graph::value(int32_t number, const char* argument) const {
  if (number < 0 || number >= std::ssize(nodes_) || is_size(nodes_[number]) ||
      nodes_[number].kind == NodeKind::kOutput) {
    refuse(argument, "a value of this fusion", std::to_string(number));
  }
  return nodes_[number];
}

size_t Graph::count(NodeKind kind) const { return std::ranges::count(nodes_, kind, &Node::kind); }

void Graph::check_shape(Node& node) const {
  if (std::max<size_t>(node.shape.size(), node.rank) > TENON_MAX_RANK) {
    refuse("the result", "a rank of at most " + std::to_string(TENON_MAX_RANK), "a higher one");
  }
  for (const tenon_fusion_size size : node.shape) {
    if (size >= 0 || (size == TENON_FUSION_ANY && node.kind == NodeKind::kInput)) continue;
    const int64_t symbol = node_of(size);
    if (symbol < 0 || symbol >= std::ssize(nodes_) || !is_size(nodes_[symbol])) {
      refuse("`shape`", "sizes of 0 or more, or symbols of this fusion",
             size == TENON_FUSION_ANY ? "TENON_FUSION_ANY" : std::to_string(size));
    }
  }
  if (node.kind != NodeKind::kView || !node.shape.empty()) {
    node.rank = static_cast<uint8_t>(node.shape.size());
  }
}

void Graph::complete(Node& node) const {
  const auto in = [&]() -> const Node& { return value(node.operands[0], "`in`"); };
  switch (node.kind) {
    case NodeKind::kSizeInput: return;
    case NodeKind::kSizeOf:
      if (node.axes.size() != 1) refuse("`axis`", "one axis", list_text(node.axes));
      node.axes[0] = detail::checked_index("`axis`", node.axes[0], in().rank);
      return;
    case NodeKind::kConstant: node.rank = 0; [[fallthrough]];
    case NodeKind::kInput: return require_standard(node.dtype);
    case NodeKind::kFull:
      if (in().rank != 0) refuse("`scalar`", "rank 0", "rank " + std::to_string(in().rank));
      return require_standard(node.dtype);
    case NodeKind::kRandom: return check_random(node);
    case NodeKind::kView: return complete_view(node);
    case NodeKind::kOutput: node.dtype = in().dtype; [[fallthrough]];
    case NodeKind::kCast: node.rank = in().rank; return require_standard(node.dtype);
    case NodeKind::kPointwise: return complete_pointwise(node);
    case NodeKind::kReduce: return complete_reduce(node);
    case NodeKind::kMatmul: return complete_matmul(node);
  }
  refuse("`graph`", "known kinds of node", std::to_string(static_cast<int>(node.kind)));
}

void Graph::complete_view(Node& node) const {
  const Node& in = value(node.operands[0], "`in`");
  if (node.axes.size() != in.rank) {
    refuse("`axes`", "one for each of the " + std::to_string(in.rank) + " axes of `in`",
           list_text(node.axes));
  }
  normalize_axes(node.axes, node.rank);
  node.dtype = in.dtype;
}

PointwiseDtypes Graph::dtypes_of(const Node& node, uint32_t call_flags) const {
  // Any device will do, as it only tells tensors from host scalars.
  auto* const device = reinterpret_cast<tenon_device*>(uintptr_t{1});
  std::array<tenon_tensor, 3> tensors;
  std::array<const tenon_tensor*, 3> promoted{};
  for (size_t i = node.name() == "where" ? 1 : 0; i < promoted.size(); ++i) {
    if (node.operands[i] == TENON_FUSION_NONE) continue;
    const Node& operand = nodes_[node.operands[i]];
    const bool is_scalar = operand.kind == NodeKind::kConstant ||
                           (operand.kind == NodeKind::kInput && operand.op == kAsNumber);
    tensors[i] = {
        .device = is_scalar ? nullptr : device, .dtype = operand.dtype, .rank = operand.rank};
    promoted[i] = &tensors[i];
  }
  return pointwise_dtypes(kFunctions[node.op].rule, promote_on(device, promoted), call_flags);
}

std::pair<std::span<const int32_t>, tenon_dtype> Graph::implicit_casts(const Node& node) const {
  const std::span<const int32_t> all = node.operands;
  if (node.kind == NodeKind::kFull) return {all.first(1), node.dtype};
  if (node.kind != NodeKind::kPointwise) return {};
  return {all.subspan(node.name() == "where" ? 1 : 0), dtypes_of(node).promoted};
}

void Graph::check_constants(const Node& node) const {
  const auto [operands, dtype] = implicit_casts(node);
  for (const int32_t operand : operands) {
    if (operand == TENON_FUSION_NONE || nodes_[operand].kind != NodeKind::kConstant) continue;
    require_fit(node.name(), nodes_[operand].bits.data(), nodes_[operand].dtype, dtype);
  }
}

void Graph::complete_pointwise(Node& node) const {
  require_op(node, kFunctions.size());
  const Function& function = kFunctions[node.op];
  const bool clamps = function.name == "clamp";
  uint32_t given = 0;
  for (uint32_t i = 0; i < node.operands.size(); ++i) {
    if (i >= function.arity) node.operands[i] = TENON_FUSION_NONE;
    if (i >= function.arity || (clamps && i > 0 && node.operands[i] == TENON_FUSION_NONE)) continue;
    node.rank = std::max(node.rank, value(node.operands[i], "`operands`").rank);
    ++given;
  }
  if (clamps && given == 1) refuse("`operands`", "at least one bound for clamp", "none");
  const tenon_dtype first = nodes_[node.operands[0]].dtype;
  if (function.name == "where" && first != TENON_BOOL) {
    refuse("the condition of where", "dtype bool", dtype_name(first));
  }
  const PointwiseDtypes dtypes = dtypes_of(node);
  if (!allows(function.rule, dtypes.promoted)) {
    refuse(("the operands of " + std::string(function.name)).c_str(),
           function.rule == PointwiseRule::NUMBER ? "an integer or float dtype"
                                                  : "bool or an integer dtype",
           dtype_name(dtypes.promoted));
  }
  node.dtype = dtypes.result;
}

void Graph::complete_reduce(Node& node) const {
  require_op(node, kReducers.size());
  const Node& in = value(node.operands[0], "`in`");
  const Reducer reducer = node.reducer();
  if (reducer == Reducer::kArgmax && node.axes.size() != 1) {
    refuse("`axes`", "one axis for argmax", list_text(node.axes));
  }
  normalize_axes(node.axes, in.rank);
  node.rank = static_cast<uint8_t>(in.rank - (node.keep_dims != 0 ? 0 : node.axes.size()));

  const bool counts =
      reducer == Reducer::kArgmax || (reducer == Reducer::kSum && !is_float(in.dtype));
  const tenon_dtype usual = counts ? tenon_dtype{TENON_I64} : in.dtype;
  if (node.dtype == TENON_NO_DTYPE) node.dtype = usual;
  const auto require = [&](bool holds, const std::string& expected) {
    if (holds) return;
    refuse("`dtype`", expected + " for " + std::string(node.name()), dtype_name(node.dtype));
  };
  switch (reducer) {
    case Reducer::kSum:
      return require(allows(PointwiseRule::NUMBER, node.dtype), "an integer or float dtype");
    case Reducer::kMean: return require(is_float(node.dtype), "a float dtype");
    default: return require(node.dtype == usual, dtype_name(usual));
  }
}

void Graph::complete_matmul(Node& node) const {
  const Node& a = value(node.operands[0], "`a`");
  const Node& b = value(node.operands[1], "`b`");
  if (a.rank < 2) refuse("`a`", "a rank of 2 or more", std::to_string(a.rank));
  if (b.rank < 2) refuse("`b`", "a rank of 2 or more", std::to_string(b.rank));
  if (a.dtype == TENON_BOOL) refuse("`a`", "an integer or float dtype", "bool");
  const std::string same = "the dtype of `a`, " + dtype_name(a.dtype);
  if (b.dtype != a.dtype) refuse("`b`", same, dtype_name(b.dtype));
  node.rank = std::max(a.rank, b.rank);
  if (node.operands[2] != TENON_FUSION_NONE) {
    const Node& bias = nodes_[node.operands[2]];
    if (bias.dtype != a.dtype) refuse("`bias`", same, dtype_name(bias.dtype));
    if (bias.rank > node.rank) {
      refuse("`bias`", "a rank of at most " + std::to_string(node.rank), std::to_string(bias.rank));
    }
  }
  if (node.dtype == TENON_NO_DTYPE) node.dtype = a.dtype;
  if (node.dtype != a.dtype && !(is_half(a.dtype) && node.dtype == TENON_F32)) {
    refuse("`dtype`", same + (is_half(a.dtype) ? ", or f32" : ""), dtype_name(node.dtype));
  }
}

}  // namespace tenon::ops::fusion
