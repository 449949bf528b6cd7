// matmul, for a device whose own takes no bias, or no halves.
#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

void decompose_matmul(Composer& c) {
  require(c["bias"] || is_half(c["a"].dtype()), "there is no bias or half to take off");
  const Value product = op("matmul", c["a"].widened(), c["b"].widened());
  c.set("out", c["bias"] ? product + c["bias"].widened() : product);
}

}  // namespace tenon::ops::decompositions
