// The entry points of tenon/fusion.h that define a fusion, but for the calls of operators.
#include "ops/graph/api.hpp"

namespace tenon::ops::fusion {
namespace {

template <class Make>
tenon_status define_size(const char* prefix, tenon_fusion* fusion, tenon_fusion_size* size,
                         const Make& make) {
  tenon_fusion_value node = 0;
  const tenon_status status = define(prefix, fusion, size != nullptr ? &node : nullptr, make);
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
  return define("input: ", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kInput, .dtype = dtype}, {}, list_of(shape, rank, "`shape`")};
  });
}

tenon_status tenon_fusion_scalar(tenon_fusion* fusion, tenon_dtype dtype,
                                 tenon_fusion_value* value) {
  return define("scalar: ", fusion, value, [&](const Graph&) {
    return Node{{.kind = NodeKind::kInput, .op = kAsNumber, .dtype = dtype}};
  });
}

tenon_status tenon_fusion_size_input(tenon_fusion* fusion, tenon_fusion_size* size) {
  return define_size("size_input: ", fusion, size,
                     [](const Graph&) { return Node{{.kind = NodeKind::kSizeInput}}; });
}

tenon_status tenon_fusion_size_of(tenon_fusion* fusion, tenon_fusion_value in, int64_t axis,
                                  tenon_fusion_size* size) {
  return define_size("size_of: ", fusion, size,
                     [&](const Graph&) { return Node{{NodeKind::kSizeOf}, {in}, {}, {axis}}; });
}

tenon_status tenon_fusion_constant(tenon_fusion* fusion, tenon_dtype dtype, const void* element,
                                   tenon_fusion_value* value) {
  return define("constant: ", fusion, value, [&](const Graph&) {
    const char& first = non_null(static_cast<const char*>(element), "`element`");
    int64_t bits = 0;
    if (tenon::is_standard(dtype)) std::memcpy(&bits, &first, tenon::element_bytes(dtype));
    Node node{{.kind = NodeKind::kConstant, .dtype = dtype}};
    node.attributes.emplace_back(tenon::arg::integer(bits));
    return node;
  });
}

tenon_status tenon_fusion_broadcast(tenon_fusion* fusion, tenon_fusion_value in,
                                    const tenon_fusion_size* shape, uint32_t rank,
                                    const int64_t* axes, uint32_t axis_count,
                                    tenon_fusion_value* value) {
  return define("broadcast: ", fusion, value, [&](const Graph& graph) {
    Node node{{NodeKind::kView}, {in}, list_of(shape, rank, "`shape`")};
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
  return define("unsqueeze: ", fusion, value, [&](const Graph& graph) {
    std::vector<int64_t> added = list_of(axes, axis_count, "`axes`");
    Node node{{NodeKind::kView}, {in}};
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
  return define("transpose: ", fusion, value, [&](const Graph& graph) {
    std::vector<int64_t> order = list_of(axes, axis_count, "`axes`");
    Node node{{NodeKind::kView}, {in}, {}, order};
    node.rank = graph.value(in, "`in`").rank;
    if (axis_count != node.rank) return node;  // Which the graph refuses.
    normalize_axes(order, node.rank);
    for (uint32_t axis = 0; axis < axis_count; ++axis) node.axes[order[axis]] = axis;
    return node;
  });
}

tenon_status tenon_fusion_output(tenon_fusion* fusion, tenon_fusion_value value) {
  tenon_fusion_value node = 0;
  return define("output: ", fusion, &node, [&](const Graph& graph) {
    graph.value(value, "`value`");
    return Node{{NodeKind::kOutput}, {value}};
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
