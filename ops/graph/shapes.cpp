#include "ops/graph/shapes.hpp"

#include <tenon/cpp/views.hpp>

#include "ops/graph/rules.hpp"

namespace tenon::ops::fusion {
namespace {

class Inference {
 public:
  Inference(const Graph& graph, const Run& run) : graph_(graph), run_(run) {}

  std::vector<Shape> all() && {
    check_counts();
    shapes_.reserve(graph_.nodes().size());
    for (const Node& node : graph_.nodes()) {
      const Shape shape = next(node);
      if (is_too_large(own_sizes(shape, node.rank))) {
        refuse(node, "fewer than 2^" + std::to_string(kMaxElementBits) + " elements",
               "shape " + list_text(own_sizes(shape, node.rank)));
      }
      shapes_.push_back(shape);
    }
    return std::move(shapes_);
  }

 private:
  void check_counts() const {
    const auto require = [&](const char* argument, NodeKind kind, size_t given) {
      const size_t count = graph_.count(kind);
      if (count != given) detail::refuse(argument, std::to_string(count), std::to_string(given));
    };
    if (graph_.count(NodeKind::kOutput) == 0) detail::refuse("the graph", "an output", "none");
    require("the number of `inputs`", NodeKind::kInput, run_.inputs.size());
    require("the number of `sizes`", NodeKind::kSizeInput, run_.sizes.size());
    if (!run_.has_outputs) return;
    require("the number of `outputs`", NodeKind::kOutput, run_.outputs.size());

    if (graph_.is_random() && run_.state == nullptr) {
      detail::refuse("`state`", "i64[2] for the random values", "none");
    }
    if (!graph_.is_random() && run_.state != nullptr) {
      detail::refuse("`state`", "none, as nothing is random", "a tensor");
    }
  }

  // "add (value 6)", for the node that comes next.
  std::string name_of(const Node& node) const {
    return std::string(node.name()) + " (value " + std::to_string(shapes_.size()) + ")";
  }

  [[noreturn]] void refuse(const Node& node, const std::string& expected,
                           const std::string& given) const {
    detail::refuse(name_of(node).c_str(), expected, given);
  }

  Shape next(const Node& node) {
    const auto in = [&]() -> const Shape& { return shapes_[node.operands[0]]; };
    switch (node.kind) {
      case NodeKind::kInput: return match("inputs", inputs_++, run_.inputs, node, stated(node));
      case NodeKind::kSizeInput: return {size_input()};
      case NodeKind::kSizeOf:
        return {in()[padded_axis(node.axes[0], graph_.nodes()[node.operands[0]].rank)]};
      case NodeKind::kConstant: return unit_shape();
      case NodeKind::kView: return view(node);
      case NodeKind::kOperator: return call(node);
      case NodeKind::kOutput: break;
    }
    return run_.has_outputs ? match("outputs", outputs_++, run_.outputs, node, in()) : in();
  }

  // With the symbols' values. TENON_FUSION_ANY stays.
  Shape stated(const Node& node) const {
    Shape shape = unit_shape();
    std::ranges::transform(node.shape, shape.end() - node.shape.size(), [&](int64_t size) {
      return size >= TENON_FUSION_ANY ? size : shapes_[node_of(size)][0];
    });
    return shape;
  }

  int64_t size_input() {
    const int64_t size = run_.sizes[sizes_];
    if (size < 0) {
      const std::string name = "`sizes[" + std::to_string(sizes_) + "]`";
      detail::refuse(name.c_str(), "0 or more", std::to_string(size));
    }
    ++sizes_;
    return size;
  }

  static Shape match(const char* list, size_t index, std::span<const tenon_tensor> tensors,
                     const Node& node, const Shape& wanted) {
    const tenon_tensor& tensor = tensors[index];
    const auto refuse_it = [&](const std::string& expected, const std::string& given) {
      const std::string name = "`" + std::string(list) + "[" + std::to_string(index) + "]`";
      detail::refuse(name.c_str(), expected, given);
    };
    if (tensor.dtype != node.dtype) {
      refuse_it("dtype " + dtype_name(node.dtype), dtype_name(tensor.dtype));
    }
    if (tensor.rank != node.rank) {
      refuse_it("rank " + std::to_string(node.rank), "shape " + list_text(shape_of(tensor)));
    }
    for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
      const int64_t size = wanted[padded_axis(axis, node.rank)];
      if (size == TENON_FUSION_ANY || size == tensor.shape[axis]) continue;
      refuse_it("size " + std::to_string(size) + " on axis " + std::to_string(axis),
                "shape " + list_text(shape_of(tensor)));
    }
    return padded_shape(tensor);
  }

  Shape view(const Node& node) const {
    const Shape& in = shapes_[node.operands[0]];
    const AxisMap map = axis_map(graph_, node);
    Shape shape = stated(node);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (map[axis] == kDropped || in[axis] == 1) continue;
      if (!node.shape.empty() && in[axis] != shape[map[axis]]) {
        refuse(node, "a shape that broadcasts to " + list_text(own_sizes(shape, node.rank)),
               list_text(own_sizes(in, node.axes.size())) + " on axes " + list_text(node.axes));
      }
      shape[map[axis]] = in[axis];
    }
    return shape;
  }

  Shape call(const Node& node) {
    call_.operands.clear();
    for (const int32_t operand : node.operands) {
      call_.operands.push_back(operand == TENON_FUSION_NONE ? Shape{} : shapes_[operand]);
    }
    call_.out = node.role() == Role::kCast ? call_.operands[0] : stated(node);
    // A rule may count the elements, so all() refuses this without it.
    if (is_too_large(own_sizes(call_.out, node.shape.size()))) return call_.out;
    try {
      const tenon_tensor result = apply_rule(graph_, node, call_);
      if (result.dtype == node.dtype && result.rank == node.rank) return padded_shape(result);
      detail::refuse("the result", dtype_name(node.dtype) + " of rank " + std::to_string(node.rank),
                     dtype_name(result.dtype) + list_text(shape_of(result)));
    } catch (const Error& error) {
      throw Error(error.status(), name_of(node) + ": " + error.what());
    }
  }

  const Graph& graph_;
  const Run& run_;
  std::vector<Shape> shapes_;
  CallShapes call_{.state = run_.state};
  size_t inputs_ = 0, outputs_ = 0, sizes_ = 0;  // How many have been met.
};

}  // namespace

AxisSet reduced_axes(const Graph& graph, const Node& node) {
  const uint32_t rank = graph.nodes()[node.operands[0]].rank;
  AxisSet axes = 0;
  for (const int64_t axis : node.attributes[0].words) {
    axes |= 1U << padded_axis(front_axis(axis, rank), rank);
  }
  return axes;
}

AxisMap axis_map(const Graph& graph, const Node& node) {
  const uint32_t rank = graph.nodes()[node.operands[0]].rank;
  const AxisSet reduced = node.role() == Role::kReduce ? reduced_axes(graph, node) : 0;
  AxisMap map;
  map.fill(kDropped);
  for (uint32_t own = 0, next = 0; own < rank; ++own) {
    const int axis = padded_axis(own, rank);
    if (node.kind == NodeKind::kView) {
      map[axis] = padded_axis(node.axes[own], node.rank);
    } else if (!has(reduced, axis)) {
      map[axis] = node.rank == rank ? axis : padded_axis(next++, node.rank);
    }
  }
  return map;
}

Run::Run(const tenon_arg* args, tenon_device* on)
    : device(on),
      has_outputs(args[kOutputs].kind != TENON_ARG_NONE),
      outputs(args[kOutputs].as.tensor, has_outputs ? args[kOutputs].count : 0),
      inputs(args[kInputs].as.tensor, args[kInputs].count),
      sizes(args[kSizes].as.integers, args[kSizes].count),
      state(args[kState].kind == TENON_ARG_TENSOR ? args[kState].as.tensor : nullptr),
      graph(args[kGraph].as.integers, args[kGraph].count) {}

std::vector<Shape> infer_shapes(const Graph& graph, const Run& run) {
  return Inference(graph, run).all();
}

std::vector<tenon_tensor> infer_outputs(const Graph& graph, const Run& run) {
  const std::vector<Shape> shapes = infer_shapes(graph, run);
  std::vector<tenon_tensor> outputs;
  for (size_t number = 0; number < shapes.size(); ++number) {
    const Node& node = graph.nodes()[number];
    if (node.kind != NodeKind::kOutput) continue;
    tenon_tensor output{.device = run.device, .dtype = node.dtype, .rank = node.rank};
    std::ranges::copy(own_sizes(shapes[number], node.rank), output.shape);
    set_dense_strides(output);
    outputs.push_back(output);
  }
  return outputs;
}

}  // namespace tenon::ops::fusion
