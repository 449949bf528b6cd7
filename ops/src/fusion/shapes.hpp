// The sizes of one run: checking what it is given, and working out the shape of every node.
#pragma once

#include <bit>
#include <utility>

#include "ops/src/fusion/graph.hpp"

namespace tenon::ops::fusion {

// Every tensor here has TENON_MAX_RANK axes, of which its own are the last. The others have size 1
// and stride 0, so two tensors that broadcast agree on what each axis is.
inline constexpr int kAxes = TENON_MAX_RANK;
using Shape = std::array<int64_t, kAxes>;
using Strides = std::array<int64_t, kAxes>;
using AxisSet = uint32_t;  // A bit for each axis.

// The axis that each axis becomes, or kDropped.
using AxisMap = std::array<int, kAxes>;
inline constexpr int kDropped = -1;

constexpr int padded_axis(int64_t axis, uint32_t rank) {
  return static_cast<int>(kAxes - rank + axis);
}
constexpr bool has(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }
constexpr bool within(AxisSet some, AxisSet all) { return (some & ~all) == 0; }

Shape unit_shape();
// The axes whose size is not 1.
AxisSet axes_of(const Shape& shape);
// With size 1 on all but `axes`.
Shape only(Shape shape, AxisSet axes);
int64_t count_of(const Shape& shape);
Strides dense_strides(const Shape& shape);
// Dense if it has no elements.
Strides strides_of(const tenon_tensor& tensor);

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
