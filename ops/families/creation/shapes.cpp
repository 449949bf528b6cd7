// copy, fill and arange. The caller chooses `out`, so nothing is inferred.
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {

void check_copy(const Check& check) {
  enum { kOut, kIn };
  if (!check.given(kOut)) return;
  const tenon_tensor& out = check.tensor(kOut);
  const tenon_tensor& in = check.tensor(kIn);
  check(kIn).broadcasts_to("out", shape_of(out));
  if (in.dtype != out.dtype && !(is_standard(in.dtype) && is_standard(out.dtype))) {
    check.refuse(kIn, "dtype " + dtype_name(out.dtype) + ", as only standard dtypes can be cast",
                 dtype_name(in.dtype));
  }
  if (element_bytes(in.dtype) == 0 && element_count(in) != element_count(out)) {
    check.refuse(kIn, "shape " + list_text(shape_of(out)) + ", as packed elements do not broadcast",
                 list_text(shape_of(in)));
  }
}

void check_fill(const Check& check) {
  enum { kOut, kValue };
  check(kValue).shape({});
  check_copy(check);
}

void check_arange(const Check& check) {
  enum { kOut, kStart, kStep };
  match::Size n("n");
  check(kOut).shape({n}).dtype(match::kNumbers);
  check(kStart).shape({}).dtype(kStandardDtypes);
  check(kStep).shape({}).dtype(kStandardDtypes);
}

}  // namespace tenon::ops::schemas
