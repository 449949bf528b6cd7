// nonzero and multinomial.
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {

void check_nonzero(const Check& check) {
  enum { kMask = 1, kCount };
  match::Axes batch("batch");
  match::Size n("n");
  const tenon_tensor& mask = *check(kMask).shape({batch, n}).dtype({TENON_BOOL}).get();
  const int64_t count = check.value(kCount).integer;
  if (count < 0 || count > INT64_MAX >> 4) {
    check.refuse(kCount, "from 0 to below 2^59", std::to_string(count));
  }
  check.output(TENON_I64, shape_of(mask)).shape[mask.rank - 1] = count;
}

void check_multinomial(const Check& check) {
  enum { kWeights = 1, kDraws };
  match::Axes batch("batch");
  match::Size n("n"), m("m");
  check(kWeights).shape({batch, n}).dtype(match::kFloats);
  check(kDraws).shape({batch, m}).dtype(match::kFloats);
  if (*n == 0) {
    check.refuse(kWeights, "a weight or more in each row",
                 "shape " + list_text(shape_of(check.tensor(kWeights))));
  }
  check.output(TENON_I64, shape_of(check.tensor(kDraws)));
}

}  // namespace tenon::ops::schemas
