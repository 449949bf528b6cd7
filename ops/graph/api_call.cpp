// The entry points of tenon/fusion.h that add a call of an operator.
#include <numeric>

#include "ops/graph/api.hpp"

namespace tenon::ops::fusion {
namespace {

using detail::refuse;

const Operator* find_operator(const char* name) {
  const std::string_view wanted = &non_null(name, "`op`");
  const auto found = std::ranges::find(operators(), wanted, &Operator::name);
  return found != operators().end() ? &*found : nullptr;
}

std::string in_quotes(std::string_view name) { return '"' + std::string(name.substr(0, 64)) + '"'; }

const Operator& operator_with(Role role, const char* name, const char* expected) {
  const Operator* op = find_operator(name);
  if (op == nullptr || op->role != role) refuse("`op`", expected, in_quotes(name));
  return *op;
}

tenon_arg operand(tenon_fusion_value value) {
  return {TENON_FUSION_ARG_VALUE, 0, {.integer = value}};
}

int32_t read_operand(const Operator& op, const tenon_param& param, const tenon_arg& arg) {
  const std::string name = std::string(op.name) + ": `" + param.name + "`";
  if (arg.kind == TENON_ARG_TENSOR) refuse(name.c_str(), "a value of this fusion", "a tensor");
  if (arg.kind != TENON_FUSION_ARG_VALUE) {
    check_kind(op, param, arg.kind);
    return TENON_FUSION_NONE;
  }
  if (!std::in_range<int32_t>(arg.as.integer)) {
    refuse(name.c_str(), "a value of this fusion", std::to_string(arg.as.integer));
  }
  return static_cast<int32_t>(arg.as.integer);
}

// `node` has the arguments before this one.
Argument read_attribute(const Graph& graph, const Node& node, const tenon_param& param,
                        const tenon_arg& arg) {
  check_kind(node.callee(), param, arg.kind == TENON_FUSION_ARG_VALUE ? kOperand.kind : arg.kind);
  if (arg.kind == TENON_ARG_TEXT && (arg.as.text == nullptr || arg.count > TENON_MAX_LIST)) {
    refuse(param.name, "one of its words", "text that cannot be read");
  }
  if (arg.kind != TENON_ARG_INTS) return arg;
  if (arg.count == TENON_EVERY_AXIS && !node.operands.empty()) {
    std::vector<int64_t> axes(graph.value(node.operands[0], "an operand").rank);
    std::iota(axes.begin(), axes.end(), 0);
    return {arg.kind, axes};
  }
  const std::string name = std::string(node.name()) + ": `" + param.name + "`";
  return {arg.kind, list_of(arg.as.integers, arg.count, name.c_str(), TENON_FUSION_MAX_AXES)};
}

void check_count(const Operator& op, size_t count) {
  if (count <= op.params().size()) return;
  refuse((std::string(op.name) + ": `count`").c_str(),
         "at most " + std::to_string(op.params().size()), std::to_string(count));
}

// `args` are those after `out`.
Node call_of(const Graph& graph, const Operator& op, Args args,
             tenon_dtype dtype = TENON_NO_DTYPE) {
  const auto place = static_cast<uint16_t>(&op - operators().data());
  Node node{{.kind = NodeKind::kOperator, .op = place, .dtype = dtype}};
  const tenon_arg* defaults = op.schema->defaults;
  for (size_t i = 0; i < op.params().size(); ++i) {
    const tenon_param& param = op.params()[i];
    const tenon_arg arg = i < args.size() ? args[i] : arg::none();
    if (param.kind == TENON_ARG_TENSOR) {
      node.operands.push_back(read_operand(op, param, arg));
    } else {
      const bool takes_default = arg.kind == TENON_ARG_NONE && defaults != nullptr;
      node.attributes.push_back(
          read_attribute(graph, node, param, takes_default ? defaults[i + 1] : arg));
    }
  }
  return node;
}

}  // namespace
}  // namespace tenon::ops::fusion

using namespace tenon::ops::fusion;
namespace arg = tenon::arg;

tenon_status tenon_fusion_call(tenon_fusion* fusion, const char* op, const tenon_arg* args,
                               uint32_t count, tenon_fusion_value* value) {
  return define("", fusion, value, [&](const Graph& graph) {
    const Operator* found = find_operator(op);
    if (found == nullptr || !found->infers_result()) {
      throw tenon::Error(TENON_UNSUPPORTED,
                         "`op`: expected a standard operator whose one output follows from its "
                         "inputs, given " +
                             in_quotes(op));
    }
    check_count(*found, count);
    if (count != 0) non_null(args, "`args`");
    return call_of(graph, *found, {args, count});
  });
}

tenon_status tenon_fusion_pointwise(tenon_fusion* fusion, const char* op,
                                    const tenon_fusion_value* operands, uint32_t count,
                                    tenon_fusion_value* value) {
  return define("", fusion, value, [&](const Graph& graph) {
    const Operator& found = operator_with(Role::kPointwise, op, "a pointwise operator");
    check_count(found, count);
    std::vector<tenon_arg> args(count);
    std::transform(&non_null(operands, "`operands`"), operands + count, args.begin(), operand);
    return call_of(graph, found, args);
  });
}

tenon_status tenon_fusion_reduce(tenon_fusion* fusion, const char* op, tenon_fusion_value in,
                                 const int64_t* axes, uint32_t axis_count, uint32_t keep_dims,
                                 tenon_dtype dtype, tenon_fusion_value* value) {
  return define("", fusion, value, [&](const Graph& graph) {
    const Operator& found = operator_with(Role::kReduce, op, "sum, mean, max, min or argmax");
    const std::vector<int64_t> listed = list_of(axes, axis_count, "`axes`");
    const bool takes_one = found.params()[1].kind == TENON_ARG_INT;
    if (takes_one && axis_count != 1) {
      refuse("`axes`", "one axis for " + std::string(op), tenon::list_text(listed));
    }
    // An operator that takes no dtype has that argument cut off, and is held to it all the same.
    return call_of(graph, found,
                   {operand(in), takes_one ? arg::integer(listed[0]) : arg::integers(listed),
                    arg::integer(keep_dims), arg::dtype(dtype)},
                   dtype);
  });
}

tenon_status tenon_fusion_matmul(tenon_fusion* fusion, tenon_fusion_value a, tenon_fusion_value b,
                                 tenon_fusion_value bias, tenon_dtype dtype,
                                 tenon_fusion_value* value) {
  const std::array args = {operand(a), operand(b), operand(bias), arg::dtype(dtype)};
  return tenon_fusion_call(fusion, "matmul", args.data(), args.size(), value);
}

tenon_status tenon_fusion_cast(tenon_fusion* fusion, tenon_fusion_value in, tenon_dtype dtype,
                               tenon_fusion_value* value) {
  return define("cast: ", fusion, value, [&](const Graph& graph) {
    return call_of(graph, *find_operator("copy"), {operand(in)}, dtype);
  });
}

tenon_status tenon_fusion_full(tenon_fusion* fusion, tenon_fusion_value scalar, tenon_dtype dtype,
                               const tenon_fusion_size* shape, uint32_t rank,
                               tenon_fusion_value* value) {
  return define("full: ", fusion, value, [&](const Graph& graph) {
    Node node = call_of(graph, *find_operator("fill"), {operand(scalar)}, dtype);
    node.shape = list_of(shape, rank, "`shape`");
    return node;
  });
}

tenon_status tenon_fusion_random(tenon_fusion* fusion, const char* op, double first, double second,
                                 tenon_dtype dtype, const tenon_fusion_size* shape, uint32_t rank,
                                 tenon_fusion_value* value) {
  return define("random: ", fusion, value, [&](const Graph& graph) {
    Node node = call_of(graph, operator_with(Role::kRandom, op, "uniform or normal"),
                        {arg::none(), arg::real(first), arg::real(second)}, dtype);
    node.shape = list_of(shape, rank, "`shape`");
    return node;
  });
}
