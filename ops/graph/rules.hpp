// Asks an operator's own shape rule about a node. It needs no device and no runtime.
#pragma once

#include "ops/graph/axes.hpp"
#include "ops/graph/graph.hpp"

namespace tenon::ops::fusion {

// Tells tensors from host scalars in a call that is never made. Nothing may follow it.
inline tenon_device* any_device() { return reinterpret_cast<tenon_device*>(uintptr_t{1}); }

// Stands for the state of random values, where a run has not given one.
constexpr tenon_tensor blank_state(tenon_device* device) {
  return {.device = device, .dtype = TENON_I64, .rank = 1, .shape = {2}, .strides = {1}};
}

// The shapes in one call of a node's operator.
struct CallShapes {
  Shape out = unit_shape();     // Read only if the operator does not infer it.
  std::vector<Shape> operands;  // One for each of the node's.
  const tenon_tensor* state = nullptr;
  bool are_known = true;
};

// The dtype, rank and sizes of the result. It throws the rule's refusal.
tenon_tensor apply_rule(const Graph& graph, const Node& node, const CallShapes& shapes);

// Gives a node the dtype and rank of its result, while no size is known.
void describe_result(const Graph& graph, Node& node);

}  // namespace tenon::ops::fusion
