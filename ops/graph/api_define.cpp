// The entry points of tenon/fusion.h that define a fusion.
#include "ops/graph/api.hpp"

namespace tenon::ops::fusion {
namespace {

std::vector<int64_t> list_of(const int64_t* entries, uint32_t count, const char* argument) {
  if (count > TENON_MAX_RANK) {
    detail::refuse(argument, "at most " + std::to_string(TENON_MAX_RANK) + " entries",
                   std::to_string(count));
  }
  if (count != 0) non_null(entries, argument);
  return {entries, entries + count};
}

template <class Names>
uint8_t op_number(const Names& names, const char* op, const char* expected, auto name_of) {
  const std::string_view name = &non_null(op, "`op`");
  const auto found = std::ranges::find(names, name, name_of);
  if (found == names.end())
    detail::refuse("`op`", expected, '"' + std::string(name.substr(0, 64)) + '"');
  return static_cast<uint8_t>(found - names.begin());
}

NodeHead head(NodeKind kind, tenon_fusion_value in, tenon_dtype dtype = TENON_NO_DTYPE) {
  return {.kind = kind, .dtype = dtype, .operands = {in, TENON_FUSION_NONE, TENON_FUSION_NONE}};
}

// Adds the node that `make` gives. Messages begin with `what`.
template <class Make>
tenon_status define(const char* what, tenon_fusion* fusion, tenon_fusion_value* value,
                    const Make& make) {
  return guard(tenon_fail, [&] {
    try {
      Graph& graph = non_null(fusion, "`fusion`").graph;
      tenon_fusion_value& result = non_null(value, "the result");
      result = graph.add(make(graph));
    } catch (const Error& error) {
      throw Error(error.status(), std::string("fusion: ") + what + ": " + error.what());
    }
  });
}

template <class Make>
tenon_status define_size(const char* what, tenon_fusion* fusion, tenon_fusion_size* size,
                         const Make& make) {
  tenon_fusion_value node = 0;
  const tenon_status status = define(what, fusion, size != nullptr ? &node : nullptr, make);
  if (status == TENON_OK) *size = symbol_of(node);
  return status;
}

}  // namespace
}  // namespace tenon::ops::fusion

using namespace tenon::ops::fusion;
using tenon::detail::refuse;

tenon_status tenon_fusion_create(uint32_t flags, tenon_fusion** fusion) {
  return tenon::guard(tenon_fail, [&] {
    tenon::refuse_unknown_flags(flags, 0, "the fusion");
    tenon_fusion*& result = non_null(fusion, "`fusion`");
    result = new tenon_fusion;
  });
}

tenon_status tenon_fusion_release(tenon_fusion* fusion) {
  delete fusion;
  return TENON_OK;
}

tenon_status tenon_fusion_input(tenon_fusion* fusion, tenon_dtype dtype,
                                const tenon_fusion_size* shape, uint32_t rank,
                                tenon_fusion_value* value) {
  return define("input", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kInput, .dtype = dtype}, list_of(shape, rank, "`shape`")};
  });
}

tenon_status tenon_fusion_scalar(tenon_fusion* fusion, tenon_dtype dtype,
                                 tenon_fusion_value* value) {
  return define("scalar", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kInput, .op = kAsNumber, .dtype = dtype}};
  });
}

tenon_status tenon_fusion_size_input(tenon_fusion* fusion, tenon_fusion_size* size) {
  return define_size("size_input", fusion, size,
                     [](const Graph&) { return Node{{.kind = NodeKind::kSizeInput}}; });
}

tenon_status tenon_fusion_size_of(tenon_fusion* fusion, tenon_fusion_value in, int64_t axis,
                                  tenon_fusion_size* size) {
  return define_size("size_of", fusion, size,
                     [&](const Graph&) { return Node{head(NodeKind::kSizeOf, in), {}, {axis}}; });
}

tenon_status tenon_fusion_constant(tenon_fusion* fusion, tenon_dtype dtype, const void* element,
                                   tenon_fusion_value* value) {
  return define("constant", fusion, value, [&](const Graph&) {
    Node node{{.kind = NodeKind::kConstant, .dtype = dtype}};
    const char& first = non_null(static_cast<const char*>(element), "`element`");
    if (tenon::is_standard(dtype))
      std::memcpy(node.bits.data(), &first, tenon::element_bytes(dtype));
    return node;
  });
}

tenon_status tenon_fusion_full(tenon_fusion* fusion, tenon_fusion_value scalar, tenon_dtype dtype,
                               const tenon_fusion_size* shape, uint32_t rank,
                               tenon_fusion_value* value) {
  return define("full", fusion, value, [&](const Graph&) {
    return Node{head(NodeKind::kFull, scalar, dtype), list_of(shape, rank, "`shape`")};
  });
}

tenon_status tenon_fusion_random(tenon_fusion* fusion, const char* op, double first, double second,
                                 tenon_dtype dtype, const tenon_fusion_size* shape, uint32_t rank,
                                 tenon_fusion_value* value) {
  return define("random", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kRandom,
                 .op = op_number(kDistributions, op, "uniform or normal", std::identity()),
                 .dtype = dtype,
                 .bits = {std::bit_cast<uint64_t>(first), std::bit_cast<uint64_t>(second)}},
                list_of(shape, rank, "`shape`")};
  });
}

tenon_status tenon_fusion_broadcast(tenon_fusion* fusion, tenon_fusion_value in,
                                    const tenon_fusion_size* shape, uint32_t rank,
                                    const int64_t* axes, uint32_t axis_count,
                                    tenon_fusion_value* value) {
  return define("broadcast", fusion, value, [&](const Graph& graph) {
    Node node{head(NodeKind::kView, in), list_of(shape, rank, "`shape`")};
    const uint32_t own = graph.value(in, "`in`").rank;
    if (rank < own) refuse("`rank`", "at least " + std::to_string(own), std::to_string(rank));
    if (axes == nullptr) {
      for (uint32_t axis = rank - own; axis < rank; ++axis) node.axes.push_back(axis);
    } else {
      node.axes = list_of(axes, axis_count, "`axes`");
      normalize_axes(node.axes, rank);
    }
    if (!std::ranges::is_sorted(node.axes))
      refuse("`axes`", "ascending axes", tenon::list_text(node.axes));
    return node;
  });
}

tenon_status tenon_fusion_unsqueeze(tenon_fusion* fusion, tenon_fusion_value in,
                                    const int64_t* axes, uint32_t axis_count,
                                    tenon_fusion_value* value) {
  return define("unsqueeze", fusion, value, [&](const Graph& graph) {
    std::vector<int64_t> added = list_of(axes, axis_count, "`axes`");
    Node node{head(NodeKind::kView, in)};
    node.rank = static_cast<uint8_t>(graph.value(in, "`in`").rank + axis_count);
    normalize_axes(added, node.rank);
    for (int64_t axis = 0; axis < node.rank; ++axis) {
      if (std::ranges::count(added, axis) == 0) node.axes.push_back(axis);
    }
    return node;
  });
}

tenon_status tenon_fusion_transpose(tenon_fusion* fusion, tenon_fusion_value in,
                                    const int64_t* axes, uint32_t axis_count,
                                    tenon_fusion_value* value) {
  return define("transpose", fusion, value, [&](const Graph& graph) {
    std::vector<int64_t> order = list_of(axes, axis_count, "`axes`");
    Node node{head(NodeKind::kView, in), {}, order};
    node.rank = graph.value(in, "`in`").rank;
    if (axis_count != node.rank) return node;  // Which the graph refuses.
    normalize_axes(order, node.rank);
    for (uint32_t axis = 0; axis < axis_count; ++axis) node.axes[order[axis]] = axis;
    return node;
  });
}

tenon_status tenon_fusion_cast(tenon_fusion* fusion, tenon_fusion_value in, tenon_dtype dtype,
                               tenon_fusion_value* value) {
  return define("cast", fusion, value,
                [&](const Graph&) { return Node{head(NodeKind::kCast, in, dtype)}; });
}

tenon_status tenon_fusion_pointwise(tenon_fusion* fusion, const char* op,
                                    const tenon_fusion_value* operands, uint32_t count,
                                    tenon_fusion_value* value) {
  return define("pointwise", fusion, value, [&](const Graph&) {
    Node node{{.kind = NodeKind::kPointwise,
               .op = op_number(kFunctions, op, "a pointwise operator", &Function::name)}};
    const uint32_t arity = kFunctions[node.op].arity;
    if (count != arity && (node.name() != "clamp" || count != 2)) {
      refuse("`count`", std::to_string(arity) + " for " + op, std::to_string(count));
    }
    std::copy_n(&non_null(operands, "`operands`"), count, node.operands.begin());
    return node;
  });
}

tenon_status tenon_fusion_reduce(tenon_fusion* fusion, const char* op, tenon_fusion_value in,
                                 const int64_t* axes, uint32_t axis_count, uint32_t keep_dims,
                                 tenon_dtype dtype, tenon_fusion_value* value) {
  return define("reduce", fusion, value, [&](const Graph&) {
    Node node{head(NodeKind::kReduce, in, dtype), {}, list_of(axes, axis_count, "`axes`")};
    node.op = op_number(kReducers, op, "sum, mean, max, min or argmax", std::identity());
    if (keep_dims > 1) refuse("`keep_dims`", "0 or 1", std::to_string(keep_dims));
    node.keep_dims = static_cast<uint8_t>(keep_dims);
    return node;
  });
}

tenon_status tenon_fusion_matmul(tenon_fusion* fusion, tenon_fusion_value a, tenon_fusion_value b,
                                 tenon_fusion_value bias, tenon_dtype dtype,
                                 tenon_fusion_value* value) {
  return define("matmul", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kMatmul, .dtype = dtype, .operands = {a, b, bias}}};
  });
}

tenon_status tenon_fusion_output(tenon_fusion* fusion, tenon_fusion_value value) {
  tenon_fusion_value node = 0;
  return define("output", fusion, &node, [&](const Graph& graph) {
    graph.value(value, "`value`");
    return Node{head(NodeKind::kOutput, value)};
  });
}

tenon_status tenon_fusion_describe(const tenon_fusion* fusion, tenon_fusion_value value,
                                   tenon_dtype* dtype, uint32_t* rank) {
  return tenon::guard(tenon_fail, [&] {
    const Node& node = non_null(fusion, "`fusion`").graph.value(value, "`value`");
    non_null(rank, "`rank`");
    non_null(dtype, "`dtype`") = node.dtype;
    *rank = node.rank;
  });
}
