// softmax and the norms in terms of reductions and pointwise operators.
#include <cmath>

#include "ops/families/reductions/decompositions.hpp"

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
  const Value result = scaled * op("rsqrt", (scaled * scaled).sum(-1) / x.size(-1) + least * least);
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

void decompose_softmax_gradient(Composer& c) {
  const Value gradient = c["gradient"].widened(), result = c["result"].widened();
  c.set("out", result * (gradient - (gradient * result).sum(c["axis"])));
}

void decompose_log_softmax_gradient(Composer& c) {
  const Value gradient = c["gradient"].widened();
  c.set("out", gradient - op("exp", c["result"].widened()) * gradient.sum(c["axis"]));
}

void decompose_rms_norm(Composer& c) {
  const Value x = c["in"].widened();
  c.set("out", normalized(c, x, root_of_epsilon(c, x.dtype())));
}

void decompose_layer_norm(Composer& c) {
  const ShrunkRows rows(c, c["in"].widened(), -1);
  Value x = rows.values - rows.mean;
  // The first mean was rounded, and this takes what it has left.
  x = x - x.sum(-1) / x.size(-1);
  x = normalized(c, x, root_of_epsilon(c, x.dtype()) * rows.unit);
  c.set("out", c["bias"] ? x + c["bias"].widened() : x);
}

}  // namespace tenon::ops::decompositions
