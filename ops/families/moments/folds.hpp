// The folds of moments and normalize_gradient, which a GPU does with kernels of its own.
#pragma once

#include <functional>

#include "ops/families/spans.hpp"

namespace tenon::ops::kernels {

inline constexpr std::string_view kMomentItems =
#include "moments_items.tn.inc"
    ;

// Every tensor is broadcast to the first input, and the outputs are constant on `axes`. They and
// `number` are the arguments of put_results() or of put_totals().
struct NormFold {
  uint32_t axes;
  std::vector<Stored> inputs;
  std::array<Stored, 5> outputs;
  double number;
};

// The other arguments of moments.
inline constexpr uint32_t kCentredArg = 6, kMomentumArg = 9;

NormFold fold_of_moments(const tenon_call& call);

// The passes of normalize_gradient, but for its folds, which go to `fold` before any pass that
// needs them. Their inputs are those of normalize_sums.
Passes gradient_passes(const tenon_call& call,
                       const std::function<void(Spans&, const NormFold&)>& fold);

}  // namespace tenon::ops::kernels
