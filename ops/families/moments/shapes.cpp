// Moments, the normalization by them, and its gradient.
#include "ops/families/axes.hpp"
#include "ops/families/description.hpp"

namespace tenon::ops::schemas {
namespace {

// From `mean` to `last` come a mean, a variance or a scale, a weight and perhaps a bias.
const tenon_tensor& normalized_input(const Check& check, uint32_t mean, uint32_t last) {
  const tenon_tensor& in = *check(mean - 1).dtype(match::kFloats).get();
  for (uint32_t arg = mean; arg <= last; ++arg) {
    check(arg).dtype(floats_like(in.dtype)).broadcasts_to("in", shape_of(in));
  }
  match::Axes shape("the moments");
  check(mean + 1).shape({shape});
  check(mean).shape({shape});
  return in;
}

}  // namespace

void check_moments(const Check& check) {
  enum { kInput = 3, kAxes, kEpsilon, kCentred, kRunningMean, kRunningVariance, kMomentum };
  tenon_tensor result = *check(kInput).dtype(match::kFloats).get();
  const AxisSet axes = listed_axes(check, kInput, kAxes);
  for (uint32_t axis = 0; axis < result.rank; ++axis) {
    if (axes[axis]) result.shape[axis] = 1;
  }
  check.finite(kEpsilon);
  check.flag(kCentred);
  const std::vector<match::Entry> sizes(result.shape, result.shape + result.rank);
  for (const uint32_t running : {kRunningMean, kRunningVariance}) {
    check(running).dtype(floats_like(result.dtype)).shape(sizes);
    if (check.given(running) && !check.given(kMomentum)) {
      check.refuse(kMomentum, "one for the running averages", "none");
    }
  }
  check(kMomentum).dtype(match::kFloats).shape({});
  for (uint32_t out = 0; out < kInput; ++out) {
    check.output_at(out, kernels::holder_of(result.dtype), shape_of(result));
  }
}

void check_normalize(const Check& check) {
  enum { kMean = 2, kBias = 5, kEpsilon };
  const tenon_tensor& in = normalized_input(check, kMean, kBias);
  check.finite(kEpsilon);
  check.output(in.dtype, shape_of(in));
}

void check_normalize_gradient(const Check& check) {
  enum { kGradient = 3, kMean = 5, kWeight = 7, kConstant };
  const tenon_tensor& in = normalized_input(check, kMean, kWeight);
  const std::vector<match::Entry> sizes(in.shape, in.shape + in.rank);
  check(kGradient).dtype({in.dtype}).shape(sizes);
  check.flag(kConstant);
  check.output(in.dtype, shape_of(in));
  const tenon_tensor weight =
      check.given(kWeight) ? check.tensor(kWeight) : tenon_tensor{.dtype = in.dtype};
  for (const uint32_t out : {1U, 2U}) check.output_at(out, weight.dtype, shape_of(weight));
}

}  // namespace tenon::ops::schemas
