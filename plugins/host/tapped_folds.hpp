// Sums, means and maxima over Taps, in f32 and the halves. Each row of the output is first folded
// from rows of the input, a vector of their elements at a time. Then it is folded along itself, a
// vector of its pixel at a time. Where pixels are small, some rows are turned to lie side by side.
#pragma once

#include "matrix.hpp"
#include "taps.hpp"

namespace tenon::host {

class TappedFold final : public TappedPlan {
 public:
  // The call begins (out, in), or for the last kind (out, places, in).
  enum Kind : uint8_t { kSum, kMean, kMaximum, kPlacedMaximum };

  TappedFold(const tenon_call& call, Kind kind, std::vector<Taps> lists);

  void run(const tenon_call& call) const override;

 private:
  class Block;

  std::array<const tenon_tensor*, 3> tensors_of(const tenon_call& call) const;

  Kind kind_;
  TappedAxes axes_;
  TapLoops::Loop across_rows_, along_rows_;
  int64_t most_sources_;  // The rows of the input that one of the output is made from.
  int64_t shares_;        // Of a pixel.
  int64_t block_rows_;
};

}  // namespace tenon::host
