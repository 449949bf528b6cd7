// Reductions in terms of others.
#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

void decompose_mean(Composer& c) {
  const Value x = c["in"].to(c["out"].dtype()).widened();
  const Value total = op("sum", x, c["axes"], c["keep_dims"]);
  c.set("out", total / (x.count() / total.count()));
}

void decompose_min(Composer& c) {
  require(is_float(c["in"].dtype()), "the least integer has no negation");
  c.set("out", -op("max", -c["in"].widened(), c["axes"], c["keep_dims"]));
}

}  // namespace tenon::ops::decompositions
