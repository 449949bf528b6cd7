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

// Of the gate of gelu_tanh, which is sigmoid(kSlope * (x + kCubic * x^3)).
constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715;

// The slope of x * sigmoid(u), where `growth` is x times the slope of u.
Value gated_slope(const Value& u, const Value& growth) {
  const Value gate = op("sigmoid", u);
  return gate * (1 + growth * (1 - gate));
}

void set_gradient(Composer& c, const Value& slope) {
  c.set("out", promoted(c, "gradient") * slope);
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
  const Value x = promoted(c, "x");
  c.set("out", x * op("sigmoid", x * (kSlope + kSlope * kCubic * x * x)));
}

void decompose_hardswish(Composer& c) {
  const Value x = promoted(c, "x");
  c.set("out", x * (op("clamp", x + 3, 0, 6) / 6));
}

void decompose_leaky_relu(Composer& c) {
  const Value x = promoted(c, "x");
  c.set("out", op("where", x > 0, x, x * promoted(c, "slope")));
}

void decompose_hardswish_gradient(Composer& c) {
  const Value gradient = promoted(c, "gradient");
  const Value x = promoted(c, "x");
  const Value above = op("where", x < 3, gradient * (x / 3 + 0.5), gradient);
  c.set("out", op("where", op("le", x, -3), 0, above));
}

void decompose_relu_gradient(Composer& c) {
  c.set("out", op("where", op("le", promoted(c, "x"), 0), 0, promoted(c, "gradient")));
}

void decompose_gelu_gradient(Composer& c) {
  constexpr double kRoot = std::numbers::sqrt2 / 2;
  const Value x = promoted(c, "x");
  const Value density = op("exp", -0.5 * x * x) * (kRoot * std::numbers::inv_sqrtpi);
  set_gradient(c, 0.5 * (1 + op("erf", x * kRoot)) + x * density);
}

void decompose_gelu_tanh_gradient(Composer& c) {
  const Value x = op("clamp", promoted(c, "x"), -40, 40);  // Beyond that, x^3 may overflow.
  const Value linear = kSlope * x;
  const Value cubic = linear * kCubic * x * x;
  set_gradient(c, gated_slope(linear + cubic, linear + 3 * cubic));
}

void decompose_silu_gradient(Composer& c) {
  const Value x = promoted(c, "x");
  set_gradient(c, gated_slope(x, x));
}

void decompose_sigmoid_gradient(Composer& c) {
  const Value y = promoted(c, "y");
  set_gradient(c, y * (1 - y));
}

void decompose_tanh_gradient(Composer& c) {
  const Value y = promoted(c, "y");
  set_gradient(c, 1 - y * y);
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
