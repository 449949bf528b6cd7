// One direction of one recurrent layer. Only the product with the hidden state is made at each
// step. Those with the input, and the weights' gradients, are made for all steps at once.
#pragma once

#include <vector>

#include "cells.hpp"

namespace tenon::bridge {

// Sequences are packed: the rows of each step follow those of the last, and there are no more.
struct Recurrence {
  // The biases may be undefined.
  struct Weights {
    Tensor of_input, of_hidden, input_bias, hidden_bias;
  };

  // Changes `states` from the first to the last. Gives what backward() needs: the products, and
  // then the states before each step.
  std::vector<Tensor> forward(const Tensor& out, std::span<const Tensor> states) const;

  // Changes `states` from the gradients of the last to those of the first, and adds the input's to
  // `d_in`, which may be undefined.
  Weights backward(std::span<const Tensor> kept, const Tensor& d_out,
                   std::span<const Tensor> states, Tensor& d_in) const;

  const Cell& cell;
  Tensor in;
  Weights weights;
  IntArrayRef batch_sizes;
  bool is_reversed;
};

}  // namespace tenon::bridge
