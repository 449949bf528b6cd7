// What the decompositions share that add up rows of any finite values.
#pragma once

#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

// Rows along `axes`, each times its own `unit`: a power of two, so that the product is exact, and
// small enough that no sum or difference within the row overflows. The rows are not empty.
struct ShrunkRows {
  ShrunkRows(Composer& c, const Value& rows, const Value& axes);

  Value unit;
  Value values;
  Value mean;  // Of `values`. If they are all equal, it is that very value.
};

}  // namespace tenon::ops::decompositions
