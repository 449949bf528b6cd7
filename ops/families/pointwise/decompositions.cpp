// Pointwise operators in terms of others.
#include <numbers>
#include <tenon/helpers/pointwise.hpp>

#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {
namespace {

// An input, in the dtype that the operator computes in. Not for those that give bool.
Value promoted(Composer& c, std::string_view name) {
  const Value input = c[name];
  const PointwiseDtypes dtypes = pointwise_dtypes(PointwiseRule::ANY, c["out"].dtype(), c.flags());
  return input ? input.to(dtypes.computed).widened() : input;
}

}  // namespace

void decompose_abs(Composer& c) {
  const Value x = promoted(c, "x");
  // The sum is for the sign of a zero, which `maximum` leaves open.
  c.set("out", x.dtype() == TENON_U8 ? x : op("maximum", x, -x) + 0);
}

void decompose_ceil(Composer& c) {
  const Value x = promoted(c, "x");
  c.set("out", is_float(x.dtype()) ? -op("floor", -x) : x);
}

void decompose_relu(Composer& c) { c.set("out", op("maximum", promoted(c, "x"), 0)); }

void decompose_rsqrt(Composer& c) { c.set("out", 1 / op("sqrt", promoted(c, "x"))); }

void decompose_sigmoid(Composer& c) { c.set("out", 1 / (1 + op("exp", -promoted(c, "x")))); }

void decompose_silu(Composer& c) {
  const Value x = promoted(c, "x");
  c.set("out", x * op("sigmoid", x));
}

void decompose_gelu(Composer& c) {
  const Value x = promoted(c, "x");
  c.set("out", 0.5 * x * (1 + op("erf", x * (std::numbers::sqrt2 / 2))));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which loses no digits for negative x.
void decompose_gelu_tanh(Composer& c) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value x = promoted(c, "x");
  c.set("out", x * op("sigmoid", x * (kSlope + kSlope * 0.044715 * x * x)));
}

void decompose_minimum(Composer& c) {
  const Value a = promoted(c, "a");
  const Value b = promoted(c, "b");
  c.set("out", is_float(a.dtype()) ? -op("maximum", -a, -b) : op("where", a < b, a, b));
}

void decompose_clamp(Composer& c) {
  Value x = promoted(c, "x");
  if (c["low"]) x = op("maximum", x, promoted(c, "low"));
  if (c["high"]) x = op("minimum", x, promoted(c, "high"));
  c.set("out", x);
}

void decompose_ne(Composer& c) { c.set("out", op("logical_not", op("eq", c["a"], c["b"]))); }

void decompose_le(Composer& c) {
  c.set("out", op("logical_or", c["a"] < c["b"], op("eq", c["a"], c["b"])));
}

void decompose_gt(Composer& c) { c.set("out", c["b"] < c["a"]); }

void decompose_ge(Composer& c) { c.set("out", op("le", c["b"], c["a"])); }

}  // namespace tenon::ops::decompositions
