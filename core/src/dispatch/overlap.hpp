// Which operands of a call share memory with an output.
#pragma once

#include <vector>

#include "core/src/registry/arguments.hpp"

namespace tenon::core {

// A cluster is a chain of operands whose extents intersect. `visit` gets the indices of each, the
// lowest in memory first, and the bytes that it spans.
void for_each_cluster(std::span<const Operand> operands, Args args,
                      const std::function<void(std::span<const size_t>, uint64_t)>& visit);

// The inputs that an output would overwrite, as indices of `operands`. Refuses outputs that overlap
// each other. It allocates nothing for up to TENON_MAX_ARGS operands that are apart.
std::vector<size_t> endangered_inputs(const Op& op, std::span<const Operand> operands, Args args);

// The usual answer for the calls of one signature, at one comparison for each pair of operands.
class QuickOverlap {
 public:
  QuickOverlap() = default;
  explicit QuickOverlap(std::span<const Operand> operands);

  // True only if no output's extent meets another operand's. False may mean that it cannot tell.
  bool apart(Args args) const {
    for (const Pair& pair : pairs_) {
      const uint64_t distance =
          number_of(pair.other.in(args).address) - number_of(pair.out.in(args).address);
      if (distance + pair.bias < pair.span) return false;
    }
    return has_every_pair_;
  }

  const void* data() const { return pairs_.data(); }  // What apart() reads.

 private:
  struct Pair {
    TensorPlace out;
    TensorPlace other;
    uint64_t bias;  // Brings the least distance at which they meet to 0.
    uint64_t span;  // At how many distances they meet.
  };

  std::vector<Pair> pairs_;
  bool has_every_pair_ = false;
};

}  // namespace tenon::core
