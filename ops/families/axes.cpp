#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {
namespace {

uint32_t checked_axis(const Check& check, int64_t axis, uint32_t tensor, uint32_t arg) {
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

AxisSet listed_axes(const Check& check, uint32_t tensor, uint32_t axes) {
  const std::span<const int64_t> listed = check.integers(axes);
  if (listed.size() > TENON_MAX_RANK) {
    check.refuse(axes, "distinct axes", std::to_string(listed.size()) + " of them");
  }
  AxisSet set;
  for (const int64_t axis : listed) set.set(checked_axis(check, axis, tensor, axes));
  if (set.count() != listed.size()) check.refuse(axes, "distinct axes", list_text(listed));
  return set;
}

std::span<const tenon_dtype> floats_like(tenon_dtype dtype) {
  const std::span<const tenon_dtype> floats = match::kFloats;
  return dtype == TENON_F64 ? floats.last(1) : floats.first(floats.size() - 1);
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
