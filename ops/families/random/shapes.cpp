// uniform and normal. The caller chooses `out`, so nothing is inferred.
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {
namespace {

void check_random(const Check& check) {
  enum { kOut, kState };
  check(kOut).dtype(match::kFloats);
  check(kState).shape({2}).dtype({TENON_I64});
  if (check.given(kOut) && element_count(check.tensor(kOut)) == 0) check.no_work();
}

}  // namespace

void check_uniform(const Check& check) {
  enum { kLow = 2, kHigh };
  check_random(check);
  check.at_least(kHigh, check.finite(kLow));
}

void check_normal(const Check& check) {
  enum { kMean = 2, kStddev };
  check_random(check);
  check.finite(kMean);
  check.at_least(kStddev, 0);
}

}  // namespace tenon::ops::schemas
