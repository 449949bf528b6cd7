// attention as two products around a softmax. All the scores are in memory at once.
#include <cmath>
#include <limits>

#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {
namespace {

constexpr double kUnseen = -std::numeric_limits<double>::infinity();

// How many keys are in use: a number, or one for each batch as [b, 1, 1, 1].
Value keys_in_use(Composer& c, int64_t keys) {
  const Value lengths = c["lengths"];
  if (!lengths) return keys;
  const Value clamped = op("clamp", lengths, 0, keys);
  c.fault_if(op("ne", clamped, lengths));
  return clamped.reshape({-1, 1, 1, 1});
}

// A key that is hidden gets -inf, even if its score is NaN.
Value masked(const Value& scores, const Value& mask) {
  if (!mask) return scores;
  if (mask.dtype() == TENON_BOOL) return op("where", mask, scores, kUnseen);
  const Value added = mask.widened();
  return op("where", op("eq", added, kUnseen), kUnseen, scores + added);
}

}  // namespace

void decompose_attention(Composer& c) {
  const Value query = c["query"].widened();
  const Value key = c["key"].widened();
  Value value = c["value"].widened();
  const int64_t b = query.size(0), h = query.size(1), q = query.size(2), d = query.size(3);
  const int64_t g = key.size(1), s = key.size(2);
  require(s + q <= INT32_MAX, "i32 cannot count the keys");
  const Value length = keys_in_use(c, s);
  if (s == 0) return c.set("out", 0);

  // The heads that share keys are rows of one product.
  Value scores = op("matmul", query.reshape({b, g, -1, d}), key.transpose(2, 3));
  scores = scores.reshape({b, h, q, s}) * (c["scale"] ? c["scale"] : 1 / std::sqrt(d));
  scores = masked(scores, c["mask"]);

  const tenon_dtype index = c["lengths"] ? c["lengths"].dtype() : tenon_dtype{TENON_I32};
  const Value places = c.arange(index, s);
  const bool causal = c["causal"].integer() != 0;
  if (causal || c["lengths"]) {
    const Value seen = causal ? c.arange(index, q, 1 - q).unsqueeze(1) + length : length;
    scores = masked(scores, places < seen);
  }
  // A weight of 0 would not hide a NaN past the length.
  if (c["lengths"]) value = op("where", places.unsqueeze(1) < length, value, 0);

  const Value weights = op("softmax", scores, -1).to(value.dtype());
  Value out = op("matmul", weights.reshape({b, g, -1, s}), value).reshape({b, h, q, -1});
  // The softmax of a query that sees no key is NaN.
  if (c["mask"] || c["lengths"] || (causal && q > s)) {
    out = op("where", op("eq", scores.max(-1), kUnseen), 0, out);
  }
  c.set("out", out);
}

}  // namespace tenon::ops::decompositions
