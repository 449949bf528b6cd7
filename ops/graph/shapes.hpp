// The sizes of one run: checking what it is given, and working out the shape of every node.
#pragma once

#include "ops/graph/axes.hpp"
#include "ops/graph/graph.hpp"

namespace tenon::ops::fusion {

// Where the axes of its operand go in a view, or in a reduction.
AxisMap axis_map(const Graph& graph, const Node& node);
AxisSet reduced_axes(const Graph& graph, const Node& node);

// The arguments of the operator "fusion", whose tensors the core has found well formed.
struct Run {
  enum Argument : uint8_t { kOutputs, kInputs, kSizes, kState, kGraph, kArguments };
  Run(const tenon_arg* args, tenon_device* on);

  tenon_device* device;
  bool has_outputs;  // They are left out when only their shapes are wanted.
  std::span<const tenon_tensor> outputs;
  std::span<const tenon_tensor> inputs;
  std::span<const int64_t> sizes;
  const tenon_tensor* state;
  std::span<const int64_t> graph;
};

// By node. That of a size has the size first. Refuses a run that does not suit the graph.
std::vector<Shape> infer_shapes(const Graph& graph, const Run& run);

// Dense, on the run's device.
std::vector<tenon_tensor> infer_outputs(const Graph& graph, const Run& run);

}  // namespace tenon::ops::fusion
