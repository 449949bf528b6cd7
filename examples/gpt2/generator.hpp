// Greedy decoding: one pass over the whole prompt, and then one replay of a graph for each token.
#pragma once

#include <optional>
#include <span>
#include <tenon/tenon.hpp>
#include <vector>

#include "model.hpp"

namespace tenon::gpt2 {

struct Generation {
  std::vector<int64_t> ids;    // The new tokens.
  double prefill_seconds = 0;  // Until the first of them.
  // Of the replays. Empty if the first token was the last.
  std::optional<double> tokens_per_second;
};

// Throws unless the prompt has tokens, all in the vocabulary, and leaves room for `count` more in a
// sequence of `capacity`.
void check_prompt(std::span<const int64_t> prompt, int64_t count, int64_t vocabulary,
                  int64_t capacity);

// Use it under the autocast state that its weights were loaded in.
class Generator {
 public:
  // `capacity` is the most tokens that a prompt and its continuation will have together.
  Generator(const Stream& stream, Weights weights, int64_t capacity);

  // Continues `prompt` by `count` tokens, or up to and including one of `end_tokens` if that comes
  // sooner.
  Generation generate(std::span<const int64_t> prompt, int64_t count,
                      const std::vector<int64_t>& end_tokens);

 private:
  void advance(const Activations& work, const Tensor& tokens, const Tensor& positions) const;

  Stream stream_;
  Model model_;
  Activations step_work_;
  // All that changes between steps is on the device, so the host can queue them without waiting.
  Tensor sequence_;  // [capacity]
  Tensor token_;     // [1]: the last of the sequence.
  Tensor cursor_;    // [2]: its position, and the sequence's length.
  Graph step_;
};

}  // namespace tenon::gpt2
