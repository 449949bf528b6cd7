// softmax and the norms.
#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {

void check_softmax(const Check& check) {
  one_axis(check);
  check.output(float_dtype(check), shape_of(check.tensor(kIn)));
}

void check_softmax_gradient(const Check& check) {
  enum { kGradient = 1, kResult, kAlong };
  match::Axes shape("shape");
  match::Dtype type("T");
  const tenon_tensor& result = *check(kResult).shape({shape}).dtype(type, match::kFloats).get();
  check(kGradient).shape({shape}).dtype(type);
  one_axis(check, kResult, kAlong);
  check.output(result.dtype, shape_of(result));
}

// After `in` come the weight, perhaps a bias, and epsilon.
void check_norm(const Check& check) {
  const uint32_t epsilon = check.call().arg_count - 1;
  match::Size n("n");
  const tenon_tensor& in = *check(kIn).shape({match::kAnyAxes, n}).dtype(match::kFloats).get();
  for (uint32_t index = kIn + 1; index < epsilon; ++index) {
    check(index).shape({n}).dtype(match::kFloats);
  }
  check.at_least(epsilon, 0);
  check.output(in.dtype, shape_of(in));
}

}  // namespace tenon::ops::schemas
