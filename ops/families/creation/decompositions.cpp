// fill, as a copy that broadcasts.
#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

void decompose_fill(Composer& c) { c.set("out", c["value"]); }

}  // namespace tenon::ops::decompositions
