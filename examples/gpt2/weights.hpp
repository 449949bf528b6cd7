// GPT-2's weights on a device, laid out so that a step needs few kernels.
#pragma once

#include <tenon/tenon.hpp>
#include <vector>

#include "checkpoint.hpp"
#include "config.hpp"

namespace tenon::gpt2 {

// The size, from `size` up, at which rows of any float dtype start on 16 bytes.
constexpr int64_t aligned(int64_t size) { return (size + 7) / 8 * 8; }

struct Norm {
  Tensor weight;
  Tensor bias;
};

// Each matrix is [inputs, outputs], and stored so that the weights of one output are adjacent.
//
// The two `_out` matrices are added to the residual, which matmul does for free if the residual is
// its `bias`. Their own bias is then one more row, with zeros after it up to aligned(inputs + 1),
// and their input has a matching column of ones.
struct Layer {
  Norm attention_norm;
  Tensor attention_in;  // Gives queries, keys and values, side by side.
  Tensor attention_in_bias;
  Tensor attention_out;
  Norm mlp_norm;
  Tensor mlp_in;
  Tensor mlp_in_bias;
  Tensor mlp_out;
};

struct Weights {
  Config config;
  Tensor tokens;     // [aligned(vocabulary), width], ending in zeros. It gives the logits too.
  Tensor positions;  // [positions, width]
  std::vector<Layer> layers;
  Norm final_norm;
};

// Queues the upload. The weights take the dtype that autocast now has for the stream's device, or
// f32 if it is off, so that no later call has to cast them.
Weights load_weights(const Stream& stream, const Config& config, const Checkpoint& file);

}  // namespace tenon::gpt2
