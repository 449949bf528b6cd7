// Copies in which each result has one tap on every axis, or else is a constant. They keep the bits.
#pragma once

#include <cstddef>
#include <utility>

#include "taps.hpp"

namespace tenon::host {

// For a call that begins (out, in).
class TappedMove final : public TappedPlan {
 public:
  TappedMove(const tenon_call& call, std::vector<Taps> lists, double constant);

  void run(const tenon_call& call) const override;

 private:
  // Elements that are side by side, in a row of the output and in that of the input.
  struct Run {
    int64_t to, from, length;
  };

  template <class Word>
  void move_rows(Word* out, const Word* in, int64_t begin, int64_t end) const;

  TappedAxes axes_;
  int64_t length_;  // Of a row of the output, which has no gaps.
  std::vector<Run> runs_, constants_;
  std::vector<std::pair<int32_t, int32_t>> singles_;  // The elements of runs that are short.
  alignas(8) std::byte constant_[8];
};

}  // namespace tenon::host
