#include "ops/graph/graph.hpp"

#include <tenon/cpp/views.hpp>
#include <tenon/ops/numbers.hpp>

#include <bit>

#include "ops/graph/rules.hpp"
#include "ops/graph/words.hpp"

namespace tenon::ops::fusion {
namespace {

using detail::refuse;

bool is_size(const Node& node) {
  return node.kind == NodeKind::kSizeInput || node.kind == NodeKind::kSizeOf;
}

void require_standard(tenon_dtype dtype) {
  if (!is_standard(dtype)) refuse("`dtype`", "a standard dtype", dtype_name(dtype));
}

void require_well_formed(bool holds) {
  if (!holds) refuse("`graph`", "nodes that a fusion has made", "another");
}

void require_at_most(size_t most, const char* what, size_t given) {
  if (given <= most) return;
  refuse("the graph", "at most " + std::to_string(most) + " " + what,
         given == most + 1 ? "one more" : std::to_string(given));
}

size_t count_axes(const Node& node) {
  size_t count = node.shape.size() + node.axes.size();
  for (const Argument& attribute : node.attributes) {
    if (attribute.kind == TENON_ARG_INTS) count += attribute.words.size();
  }
  return count;
}

std::string kind_name(tenon_arg_kind kind) {
  constexpr std::array kNames = {
      "none",    "a value", "a list of values", "an integer", "a list of integers", "a float",
      "a dtype", "text"};
  return kind < kNames.size() ? kNames[kind] : "an argument of kind " + std::to_string(kind);
}

}  // namespace

void normalize_axes(std::span<int64_t> axes, uint32_t rank) {
  uint32_t seen = 0;
  for (int64_t& axis : axes) {
    axis = detail::checked_index("`axes`", axis, rank);
    if ((seen >> axis & 1) != 0) refuse("`axes`", "distinct axes", std::to_string(axis) + " twice");
    seen |= 1U << axis;
  }
}

void check_kind(const Operator& op, const tenon_param& param, tenon_arg_kind given) {
  const bool may_lack = (param.flags & TENON_PARAM_OPTIONAL) != 0 || is_state(param);
  if (given == TENON_ARG_NONE ? may_lack : given == param.kind) return;
  refuse((std::string(op.name) + ": `" + param.name + "`").c_str(), kind_name(param.kind),
         kind_name(given));
}

Graph::Graph(std::span<const int64_t> words) : words_(words.begin(), words.end()) {
  nodes_.reserve(words.size() / 4);
  while (!words.empty()) {
    Node node = take_node(words);
    complete(node);
    if (!is_size(node)) require_standard(node.dtype);
    nodes_.push_back(std::move(node));
  }
}

int32_t Graph::add(Node node) {
  const size_t axes = axes_ + count_axes(node);
  require_at_most(TENON_FUSION_MAX_AXES, "sizes and axes", axes);
  complete(node);
  if (node.kind == NodeKind::kOperator) {
    describe_result(*this, node);
    require_standard(node.dtype);
    check_constants(node);
  }
  const std::vector<int64_t> words = words_of(node);
  require_at_most(TENON_MAX_LIST, "words of nodes and arguments", words_.size() + words.size());

  // With room made first, running out of memory changes nothing either.
  words_.reserve(std::bit_ceil(words_.size() + words.size()));
  nodes_.push_back(std::move(node));
  words_.insert(words_.end(), words.begin(), words.end());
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

bool Graph::is_random() const {
  return std::ranges::count(nodes_, Role::kRandom, &Node::role) != 0;
}

void Graph::check_shape(const Node& node) const {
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
}

void Graph::complete(Node& node) const {
  require_at_most(TENON_FUSION_MAX_NODES, "nodes", nodes_.size() + 1);
  check_shape(node);
  if (!node.shape.empty()) node.rank = static_cast<uint8_t>(node.shape.size());
  // Whatever its kind, so that the rest may follow any operand.
  for (const int32_t operand : node.operands) {
    if (operand != TENON_FUSION_NONE) value(operand, "an operand");
  }
  const auto in = [&]() -> const Node& {
    require_well_formed(node.operands.size() == 1);
    return value(node.operands[0], "`in`");
  };
  switch (node.kind) {
    case NodeKind::kSizeInput: return;
    case NodeKind::kSizeOf:
      require_well_formed(node.axes.size() == 1);
      node.axes[0] = detail::checked_index("`axis`", node.axes[0], in().rank);
      return;
    case NodeKind::kConstant:
      require_well_formed(node.rank == 0 && node.attributes.size() == 1 &&
                          node.attributes[0].kind == TENON_ARG_INT);
      [[fallthrough]];
    case NodeKind::kInput: return require_standard(node.dtype);
    case NodeKind::kView:
      if (node.axes.size() != in().rank) {
        refuse("`axes`", "one for each of the " + std::to_string(in().rank) + " axes of `in`",
               list_text(node.axes));
      }
      node.dtype = in().dtype;
      return normalize_axes(node.axes, node.rank);
    case NodeKind::kOperator: return complete_call(node);
    case NodeKind::kOutput:
      node.dtype = in().dtype;
      node.rank = in().rank;
      return;
  }
  require_well_formed(false);
}

void Graph::complete_call(Node& node) const {
  require_well_formed(node.op < operators().size() && node.role() != Role::kNone);
  const Operator& op = node.callee();
  const size_t tensors = std::ranges::count(op.params(), TENON_ARG_TENSOR, &tenon_param::kind);
  require_well_formed(node.operands.size() == tensors &&
                      node.attributes.size() == op.params().size() - tensors);
  auto operand = node.operands.begin();
  auto attribute = node.attributes.begin();
  for (const tenon_param& param : op.params()) {
    if (param.kind != TENON_ARG_TENSOR) {
      check_kind(op, param, attribute++->kind);
    } else if (*operand++ == TENON_FUSION_NONE) {
      check_kind(op, param, TENON_ARG_NONE);
    }
  }
  if (op.infers_result()) return;
  require_standard(node.dtype);
  node.rank = op.role == Role::kCast ? nodes_[node.operands[0]].rank : node.shape.size();
}

PointwiseDtypes Graph::dtypes_of(const Node& node, uint32_t call_flags) const {
  std::array<tenon_tensor, 3> tensors;
  std::array<const tenon_tensor*, 3> promoted{};
  for (size_t i = node.name() == "where" ? 1 : 0; i < node.operands.size(); ++i) {
    if (node.operands[i] == TENON_FUSION_NONE) continue;
    const Node& operand = nodes_[node.operands[i]];
    tensors[i] = {.device = operand.is_number() ? nullptr : any_device(),
                  .dtype = operand.dtype,
                  .rank = operand.rank};
    promoted[i] = &tensors[i];
  }
  return pointwise_dtypes(node.callee().pointwise->rule, promote_on(any_device(), promoted),
                          call_flags);
}

std::pair<std::span<const int32_t>, tenon_dtype> Graph::implicit_casts(const Node& node) const {
  const std::span<const int32_t> all = node.operands;
  if (node.role() == Role::kFill) return {all, node.dtype};
  if (node.role() != Role::kPointwise) return {};
  return {all.subspan(node.name() == "where" ? 1 : 0), dtypes_of(node).promoted};
}

void Graph::check_constants(const Node& node) const {
  const auto [operands, dtype] = implicit_casts(node);
  for (const int32_t operand : operands) {
    if (operand == TENON_FUSION_NONE || nodes_[operand].kind != NodeKind::kConstant) continue;
    require_fit(node.name(), &nodes_[operand].element(), nodes_[operand].dtype, dtype);
  }
}

}  // namespace tenon::ops::fusion
