// softmax and the norms in terms of reductions and pointwise operators.
#include <bit>
#include <cmath>

#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {
namespace {

// The input of a softmax, less the greatest of each row.
Value shifted_logits(Composer& c) {
  const Value x = c["in"].to(c["out"].dtype()).widened();
  return x - x.max(c["axis"]);
}

// A norm's epsilon, in the unit of its input.
Value root_of_epsilon(Composer& c, tenon_dtype dtype) {
  const double epsilon = c["epsilon"].real();
  require(dtype == TENON_F64 || epsilon == 0 || (epsilon > 1e-50 && epsilon < 1e50),
          "f32 cannot hold the root of epsilon");
  return c.number(std::sqrt(epsilon), dtype);
}

// x / sqrt(mean(x^2) + root^2), times the weight. Both are first divided by the greatest of them,
// so no square leaves the range. That divisor is kept finite, so an infinity spoils only itself.
Value normalized(Composer& c, const Value& x, const Value& root) {
  const double limit = x.dtype() == TENON_F64 ? 0x1p1000 : 0x1p100;
  const Value greatest = op("clamp", op("abs", x).max(-1), root, limit);
  const Value scaled = x / greatest;
  const Value least = root / greatest;
  const Value result = scaled * op("rsqrt", (scaled * scaled).mean(-1) + least * least);
  return c["weight"] ? result * c["weight"].widened() : result;
}

}  // namespace

void decompose_softmax(Composer& c) {
  const Value powers = op("exp", shifted_logits(c));
  c.set("out", powers / powers.sum(c["axis"]));
}

void decompose_log_softmax(Composer& c) {
  const Value shifted = shifted_logits(c);
  c.set("out", shifted - op("log", op("exp", shifted).sum(c["axis"])));
}

void decompose_rms_norm(Composer& c) {
  const Value x = c["in"].widened();
  c.set("out", normalized(c, x, root_of_epsilon(c, x.dtype())));
}

void decompose_layer_norm(Composer& c) {
  Value x = c["in"].widened();
  const Value low = x.min(-1);
  const Value high = x.max(-1);
  // Large rows shrink by a power of two, which is exact, so that no sum or difference overflows.
  const double shrink = std::ldexp(0.25, -std::bit_width(static_cast<uint64_t>(x.size(-1))));
  const Value unit =
      op("where", op("maximum", high, -low) > 0x1p32, c.number(shrink, x.dtype()), 1);
  x = x * unit;
  // The clamp makes the mean of equal values that very value. A second mean takes what is left.
  x = x - op("clamp", x.mean(-1), low * unit, high * unit);
  x = normalized(c, x - x.mean(-1), root_of_epsilon(c, x.dtype()) * unit);
  c.set("out", c["bias"] ? x + c["bias"].widened() : x);
}

}  // namespace tenon::ops::decompositions
