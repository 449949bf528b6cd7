// The arithmetic of one step of a recurrent layer, as a fusion for each way.
#pragma once

#include <tenon/fusion.hpp>

#include "operands.hpp"

namespace tenon::bridge {

enum class CellKind : uint8_t { kLstm, kGru, kTanh, kRelu };

// Its tensors are all [batch, hidden size]. A term is a gate's share of a product with the weights.
// The states are the hidden one and, for an LSTM, the cell's.
struct Cell {
  static const Cell& of(CellKind kind, ScalarType type);

  int64_t gates = 1;
  int64_t states = 1;
  // 1 if only the sum of the input's product and the hidden state's counts. Otherwise 2, and the
  // terms of the input come first.
  int64_t products = 1;
  // Whether the gradient of the last state does not all go through the products.
  bool carries = false;

  // (terms, states) to (new states, output, old states).
  fusion::Fusion forward;
  // (terms, old states, gradients of the new states and of the output) to (gradients of the terms,
  // what it carries).
  fusion::Fusion backward;
};

// Queues a run on the current stream.
void run(const fusion::Fusion& fusion, std::span<const tenon_tensor> outputs,
         std::span<const tenon_tensor> inputs);

}  // namespace tenon::bridge
