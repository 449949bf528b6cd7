// attention.
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {

void check_attention(const Check& check) {
  enum { kQuery = 1, kKey, kValue, kMask, kLengths, kCausal, kScale };
  match::Size b("b"), h("h"), g("g"), q("q"), s("s"), d("d"), e("e");
  match::Dtype type;
  check(kQuery).shape({b, h, q, d}).dtype(type, match::kFloats);
  check(kKey).shape({b, g, s, d}).dtype(type);
  check(kValue).shape({b, g, s, e}).dtype(type);
  if (*d == 0) check.refuse(kQuery, "a size of 1 or more on axis 3 (d)", "0");
  if (*g == 0 ? *h != 0 : *h % *g != 0) {
    check.refuse(kKey, "a divisor of the query's " + std::to_string(*h) + " heads on axis 1 (g)",
                 std::to_string(*g));
  }
  check(kMask)
      .dtype({TENON_BOOL, TENON_F16, TENON_BF16, TENON_F32, TENON_F64})
      .broadcasts_to("scores", std::array{*b, *h, *q, *s});
  check(kLengths).shape({b}).dtype(match::kIndices);
  check.flag(kCausal);
  if (check.given(kScale)) check.finite(kScale);
  check.output(*type, std::array{*b, *h, *q, *e});
}

}  // namespace tenon::ops::schemas
