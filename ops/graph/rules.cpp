#include "ops/graph/rules.hpp"

#include <tenon/cpp/op.hpp>

#include "ops/families/check.hpp"

namespace tenon::ops::fusion {
namespace {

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
  op.schema->rule(schemas::Check(op.schema->params.data(), call, inference, shapes.are_known));
  return result;
}

void describe_result(const Graph& graph, Node& node) {
  tenon_tensor result;
  try {
    const std::vector ones(node.operands.size(), unit_shape());
    result = apply_rule(graph, node, {.operands = ones, .are_known = false});
  } catch (const Error& error) {
    throw Error(error.status(), std::string(node.name()) + ": " + error.what());
  }
  if (node.dtype != TENON_NO_DTYPE && node.dtype != result.dtype) {
    detail::refuse((std::string(node.name()) + ": `dtype`").c_str(), dtype_name(result.dtype),
                   dtype_name(node.dtype));
  }
  node.dtype = result.dtype;
  node.rank = static_cast<uint8_t>(result.rank);
}

}  // namespace tenon::ops::fusion
