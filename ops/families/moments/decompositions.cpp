// The normalization by given moments, which is all that a batch norm needs for inference.
#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

void decompose_normalize(Composer& c) {
  Value x = c["in"].widened();
  if (c["mean"]) x = x - c["mean"].widened();
  Value scale = op("rsqrt", c["variance"].widened() + c["epsilon"]);
  if (c["weight"]) scale = scale * c["weight"].widened();
  c.set("out", c["bias"] ? x * scale + c["bias"].widened() : x * scale);
}

}  // namespace tenon::ops::decompositions
