// Sums and extremes.
#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {
namespace {

void describe_reduced(const Check& check, AxisSet axes, tenon_dtype dtype) {
  enum { kKeepDims = 3 };
  const bool keep = check.flag(kKeepDims);
  const tenon_tensor& in = check.tensor(kIn);
  tenon_tensor& out = check.output(dtype);
  for (uint32_t axis = 0; axis < in.rank; ++axis) {
    if (keep || !axes[axis]) out.shape[out.rank++] = axes[axis] ? 1 : in.shape[axis];
  }
}

void describe_extreme(const Check& check, AxisSet axes, tenon_dtype dtype) {
  const tenon_tensor& in = *check(kIn).dtype(kStandardDtypes).get();
  for (uint32_t axis = 0; axis < in.rank; ++axis) {
    if (axes[axis] && in.shape[axis] == 0) {
      check.refuse(kIn, "elements on the reduced axis " + std::to_string(axis),
                   "shape " + list_text(shape_of(in)));
    }
  }
  describe_reduced(check, axes, dtype);
}

}  // namespace

void check_sum(const Check& check) {
  const tenon_dtype dtype = summed_dtype(check);
  describe_reduced(check, listed_axes(check), dtype);
}

void check_mean(const Check& check) {
  const tenon_dtype dtype = float_dtype(check);
  describe_reduced(check, listed_axes(check), dtype);
}

void check_extreme(const Check& check) {
  describe_extreme(check, listed_axes(check), check.tensor(kIn).dtype);
}

void check_argmax(const Check& check) {
  describe_extreme(check, AxisSet().set(one_axis(check)), TENON_I64);
}

}  // namespace tenon::ops::schemas
