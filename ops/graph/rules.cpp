#include "ops/graph/rules.hpp"

#include <tenon/cpp/op.hpp>

#include <set>

#include "ops/families/check.hpp"

namespace tenon::ops::fusion {
namespace {

// Bounds the time that a wrong definition takes to be refused.
constexpr uint64_t kMaxGuesses = 1 << 14;

// Rules ask for even sizes, for long ones and for multiples, or for what an attribute says.
std::set<int64_t> likely_sizes(const Node& node) {
  std::set<int64_t> sizes = {2, 5040};
  for (const Argument& attribute : node.attributes) {
    if (attribute.kind != TENON_ARG_INT && attribute.kind != TENON_ARG_INTS) continue;
    for (const int64_t word : attribute.words) sizes.insert(std::max<int64_t>(word, 2));
  }
  return sizes;
}

// Gives `size` to the operands' axes that have a bit in `chosen`, and 1 to the others.
CallShapes guess(const Graph& graph, const Node& node, int64_t size, uint64_t chosen) {
  CallShapes shapes{.operands = std::vector(node.operands.size(), unit_shape())};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (node.operands[i] == TENON_FUSION_NONE) continue;
    for (int axis = kAxes - graph.nodes()[node.operands[i]].rank; axis < kAxes; ++axis) {
      if ((chosen & 1) != 0) shapes.operands[i][axis] = size;
      chosen = std::rotr(chosen, 1);
    }
  }
  return shapes;
}

// The result for some sizes other than all 1, if the rule accepts any that are tried.
std::optional<tenon_tensor> search_sizes(const Graph& graph, const Node& node) {
  int axes = 0;
  for (const int32_t operand : node.operands) {
    if (operand != TENON_FUSION_NONE) axes += graph.nodes()[operand].rank;
  }
  const std::set<int64_t> sizes = likely_sizes(node);
  const uint64_t subsets = std::min(uint64_t{1} << std::min(axes, 63), kMaxGuesses / sizes.size());
  for (uint64_t subset = 0; subset < subsets; ++subset) {
    for (const int64_t size : sizes) {
      // Every axis comes first, in the place of none.
      const CallShapes shapes = guess(graph, node, size, subset == 0 ? UINT64_MAX : subset);
      if (std::ranges::any_of(shapes.operands, is_too_large)) continue;
      try {
        return apply_rule(graph, node, shapes);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next guess may do.
      }
    }
  }
  return std::nullopt;
}

// A rule wants sizes, though dtype and rank do not depend on them. So they are made up.
tenon_tensor any_result(const Graph& graph, const Node& node) {
  try {
    return apply_rule(graph, node, guess(graph, node, 1, 0));
  } catch (const Error& error) {
    if (const std::optional<tenon_tensor> found = search_sizes(graph, node)) return *found;
    throw Error(error.status(), std::string(node.name()) + ": " + error.what());
  }
}

void describe(tenon_tensor& tensor, const Node& node, const Shape& shape, tenon_device* device) {
  tensor.address = nullptr;
  tensor.device = device;
  tensor.dtype = node.dtype;
  tensor.rank = node.rank;
  std::ranges::copy(own_sizes(shape, node.rank), tensor.shape);
  set_dense_strides(tensor);
}

}  // namespace

tenon_tensor apply_rule(const Graph& graph, const Node& node, const CallShapes& shapes) {
  static const tenon_tensor state = blank_state(any_device());
  static constexpr tenon_host kHost = {
      .device_id = [](const tenon_device*) { return "the fusion's device"; }};
  const Operator& op = node.callee();
  std::array<tenon_tensor, TENON_MAX_ARGS> tensors;
  std::array<tenon_arg, TENON_MAX_ARGS> args;
  tenon_tensor result;
  describe(result, node, shapes.out, any_device());
  args[0] = op.infers_result() ? arg::none() : arg::tensor(result);

  uint32_t count = 1;
  size_t operands = 0;
  auto attribute = node.attributes.begin();
  for (const tenon_param& param : op.params()) {
    tenon_arg& arg = args[count++] = arg::none();
    if (param.kind != TENON_ARG_TENSOR) {
      arg = attribute++->get();
    } else if (const size_t i = operands++; is_state(param)) {
      arg = arg::tensor(shapes.state != nullptr ? *shapes.state : state);
    } else if (node.operands[i] != TENON_FUSION_NONE) {
      // An operator that is called gets every operand from the device's memory.
      const Node& operand = graph.nodes()[node.operands[i]];
      const bool on_host = operand.is_number() && op.role == Role::kPointwise;
      describe(tensors[i], operand, shapes.operands[i], on_host ? nullptr : any_device());
      arg = arg::tensor(tensors[i]);
    }
  }
  const tenon_call call = {TENON_SIZED(tenon_call), .host = &kHost,     .op = op.schema->name,
                           .args = args.data(),     .arg_count = count, .device = any_device()};
  tenon_inference inference = {TENON_SIZED(tenon_inference), .outputs = &result};
  op.schema->rule(schemas::Check(op.schema->params.data(), call, inference));
  return result;
}

void describe_result(const Graph& graph, Node& node) {
  const tenon_tensor result = any_result(graph, node);
  if (node.dtype != TENON_NO_DTYPE && node.dtype != result.dtype) {
    detail::refuse((std::string(node.name()) + ": `dtype`").c_str(), dtype_name(result.dtype),
                   dtype_name(node.dtype));
  }
  node.dtype = result.dtype;
  node.rank = static_cast<uint8_t>(result.rank);
}

}  // namespace tenon::ops::fusion
