#include "ops/graph/shapes.hpp"

#include <tenon/cpp/views.hpp>

namespace tenon::ops::fusion {
namespace {

// Of any value, though it may never be stored. Sums of sizes in bytes then cannot overflow.
constexpr int kMaxElementBits = 46;

std::span<const int64_t> own_sizes(const Shape& shape, uint32_t rank) {
  return std::span(shape).last(rank);
}

// Whether `shape` and `other` broadcast on their axes before `end`. If so, `shape` is the result.
bool broadcast_with(Shape& shape, const Shape& other, int end = kAxes) {
  for (int axis = 0; axis < end; ++axis) {
    if (shape[axis] == 1) shape[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != shape[axis]) return false;
  }
  return true;
}

class Inference {
 public:
  Inference(const Graph& graph, const Run& run) : graph_(graph), run_(run) {}

  std::vector<Shape> all() && {
    check_counts();
    shapes_.reserve(graph_.nodes().size());
    for (const Node& node : graph_.nodes()) {
      const Shape shape = next(node);
      if (node.rank != 0) check_count(node, shape);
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

    const tenon_tensor* state = run_.state;
    if (graph_.count(NodeKind::kRandom) == 0) {
      if (state != nullptr) detail::refuse("`state`", "none, as nothing is random", "a tensor");
    } else if (state == nullptr) {
      detail::refuse("`state`", "i64[2] for the random values", "none");
    } else if (state->dtype != TENON_I64 || state->rank != 1 || state->shape[0] != 2) {
      detail::refuse("`state`", "i64[2]", dtype_name(state->dtype) + list_text(shape_of(*state)));
    }
  }

  void check_count(const Node& node, const Shape& shape) const {
    int64_t count = 1;
    for (const int64_t size : shape) {
      if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
          count >> kMaxElementBits != 0) {
        refuse(node, "fewer than 2^" + std::to_string(kMaxElementBits) + " elements",
               "shape " + list_text(own_sizes(shape, node.rank)));
      }
    }
  }

  [[noreturn]] void refuse(const Node& node, const std::string& expected,
                           const std::string& given) const {
    const std::string name = std::string(node.name()) + " (value " + std::to_string(shapes_.size());
    detail::refuse((name + ")").c_str(), expected, given);
  }

  // "[2, 3] and [4]"
  std::string operand_shapes(const Node& node) const {
    std::string text;
    for (const int32_t operand : node.operands) {
      if (operand == TENON_FUSION_NONE) continue;
      text += text.empty() ? "" : " and ";
      text += list_text(own_sizes(shapes_[operand], graph_.nodes()[operand].rank));
    }
    return text;
  }

  Shape next(const Node& node) {
    const auto in = [&]() -> const Shape& { return shapes_[node.operands[0]]; };
    switch (node.kind) {
      case NodeKind::kInput: return match("inputs", inputs_++, run_.inputs, node, stated(node));
      case NodeKind::kSizeInput: return {size_input()};
      case NodeKind::kSizeOf:
        return {in()[padded_axis(node.axes[0], graph_.nodes()[node.operands[0]].rank)]};
      case NodeKind::kConstant: return unit_shape();
      case NodeKind::kFull:
      case NodeKind::kRandom: return stated(node);
      case NodeKind::kView: return view(node);
      case NodeKind::kPointwise: return pointwise(node);
      case NodeKind::kReduce: return reduce(node);
      case NodeKind::kMatmul: return matmul(node);
      case NodeKind::kOutput:
        return run_.has_outputs ? match("outputs", outputs_++, run_.outputs, node, in()) : in();
      default: return in();
    }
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

  Shape mapped(const Node& node) const {
    const AxisMap map = axis_map(graph_, node);
    Shape shape = unit_shape();
    for (int axis = 0; axis < kAxes; ++axis) {
      if (map[axis] != kDropped) shape[map[axis]] = shapes_[node.operands[0]][axis];
    }
    return shape;
  }

  Shape view(const Node& node) const {
    Shape shape = mapped(node);
    if (node.shape.empty()) return shape;
    const Shape wanted = stated(node);
    if (!broadcast_with(shape, wanted) || shape != wanted) {
      refuse(node, "a shape that broadcasts to " + list_text(own_sizes(wanted, node.rank)),
             operand_shapes(node) + " on axes " + list_text(node.axes));
    }
    return shape;
  }

  Shape pointwise(const Node& node) const {
    Shape shape = unit_shape();
    for (const int32_t operand : node.operands) {
      if (operand != TENON_FUSION_NONE && !broadcast_with(shape, shapes_[operand])) {
        refuse(node, "shapes that broadcast", operand_shapes(node));
      }
    }
    return shape;
  }

  Shape reduce(const Node& node) const {
    const bool adds = node.reducer() == Reducer::kSum || node.reducer() == Reducer::kMean;
    if (!adds && count_of(only(shapes_[node.operands[0]], reduced_axes(graph_, node))) == 0) {
      refuse(node, "elements on the reduced axes " + list_text(node.axes), operand_shapes(node));
    }
    return mapped(node);
  }

  Shape matmul(const Node& node) const {
    Shape shape = shapes_[node.operands[0]];
    const Shape& b = shapes_[node.operands[1]];
    if (shape[kAxes - 1] != b[kAxes - 2] || !broadcast_with(shape, b, kAxes - 2)) {
      refuse(node, "[..., m, k] and [..., k, n] whose batches broadcast", operand_shapes(node));
    }
    shape[kAxes - 1] = b[kAxes - 1];
    Shape biased = shape;
    if (node.operands[2] != TENON_FUSION_NONE &&
        (!broadcast_with(biased, shapes_[node.operands[2]]) || biased != shape)) {
      refuse(node, "a bias that broadcasts to " + list_text(own_sizes(shape, node.rank)),
             operand_shapes(node));
    }
    return shape;
  }

  const Graph& graph_;
  const Run& run_;
  std::vector<Shape> shapes_;
  size_t inputs_ = 0, outputs_ = 0, sizes_ = 0;  // How many have been met.
};

}  // namespace

AxisSet reduced_axes(const Graph& graph, const Node& node) {
  const uint32_t rank = graph.nodes()[node.operands[0]].rank;
  AxisSet axes = 0;
  for (const int64_t axis : node.axes) axes |= 1U << padded_axis(axis, rank);
  return axes;
}

AxisMap axis_map(const Graph& graph, const Node& node) {
  const uint32_t rank = graph.nodes()[node.operands[0]].rank;
  const AxisSet reduced = node.kind == NodeKind::kReduce ? reduced_axes(graph, node) : 0;
  AxisMap map;
  map.fill(kDropped);
  for (uint32_t own = 0, next = 0; own < rank; ++own) {
    const int axis = padded_axis(own, rank);
    if (node.kind == NodeKind::kView) {
      map[axis] = padded_axis(node.axes[own], node.rank);
    } else if (!has(reduced, axis)) {
      map[axis] = node.keep_dims != 0 ? axis : padded_axis(next++, node.rank);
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
