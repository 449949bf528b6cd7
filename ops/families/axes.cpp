#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {
namespace {

uint32_t checked_axis(const Check& check, int64_t axis, uint32_t tensor = kIn,
                      uint32_t arg = kAxis) {
  const tenon_tensor& in = check.tensor(tensor);
  const int64_t rank = in.rank;
  if (axis < -rank || axis >= rank) {
    check.refuse(arg,
                 "an axis in [" + std::to_string(-rank) + ", " + std::to_string(rank) + ") of " +
                     check.name(tensor) + list_text(shape_of(in)),
                 std::to_string(axis));
  }
  return front_axis(axis, in.rank);
}

}  // namespace

uint32_t one_axis(const Check& check, uint32_t tensor, uint32_t axis) {
  return checked_axis(check, check.value(axis).integer, tensor, axis);
}

AxisSet listed_axes(const Check& check) {
  const std::span<const int64_t> axes = check.integers(kAxis);
  if (axes.size() > TENON_MAX_RANK) {
    check.refuse(kAxis, "distinct axes", std::to_string(axes.size()) + " of them");
  }
  AxisSet set;
  for (const int64_t axis : axes) set.set(checked_axis(check, axis));
  if (set.count() != axes.size()) check.refuse(kAxis, "distinct axes", list_text(axes));
  return set;
}

tenon_dtype summed_dtype(const Check& check) {
  const tenon_dtype own = check(kIn).dtype(kStandardDtypes).get()->dtype;
  return check.dtype(check.call().arg_count - 1, match::kNumbers,
                     is_float(own) ? own : tenon_dtype{TENON_I64});
}

tenon_dtype float_dtype(const Check& check) {
  const uint32_t last = check.call().arg_count - 1;
  const tenon_dtype own = check(kIn).dtype(kStandardDtypes).get()->dtype;
  if (!check.given(last) && !is_float(own)) {
    check.refuse(kIn, "a float dtype, as dtype is left out", dtype_name(own));
  }
  return check.dtype(last, match::kFloats, own);
}

}  // namespace tenon::ops::schemas
