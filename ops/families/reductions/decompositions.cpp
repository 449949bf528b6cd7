// Reductions in terms of others.
#include "ops/families/reductions/decompositions.hpp"

#include <bit>
#include <cmath>

namespace tenon::ops::decompositions {

ShrunkRows::ShrunkRows(Composer& c, const Value& rows, const Value& axes) {
  const Value low = rows.min(axes);
  const Value high = rows.max(axes);
  const int64_t length = rows.count() / high.count();
  const double shrink = 0.25 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(length)));
  unit = op("where", op("maximum", high, -low) > 0x1p32, c.number(shrink, rows.dtype()), 1);
  values = rows * unit;
  mean = op("clamp", values.sum(axes) / length, low * unit, high * unit);
}

void decompose_mean(Composer& c) {
  if (c["in"].count() == 0) return c.set("out", std::nan(""));
  const ShrunkRows rows(c, c["in"].to(c["out"].dtype()).widened(), c["axes"]);
  c.set("out", (rows.mean / rows.unit).reshape(c["out"].shape()));
}

void decompose_min(Composer& c) {
  require(is_float(c["in"].dtype()), "the least integer has no negation");
  c.set("out", -op("max", -c["in"].widened(), c["axes"], c["keep_dims"]));
}

}  // namespace tenon::ops::decompositions
