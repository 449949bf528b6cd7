// The unary and binary operators, where and clamp.
#include "ops/families/catalog.hpp"
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {
namespace {

// Every argument after `out` broadcasts. Those from `first` on are promoted.
void check_operands(const Check& check, uint32_t first) {
  const PointwiseRule rule = catalog::pointwise(check.call().op)->rule;
  const uint32_t count = check.call().arg_count;
  match::Broadcast shape;
  for (uint32_t index = 1; index < count; ++index) {
    check(index).dtype(kStandardDtypes).broadcast(shape);
  }
  const PointwiseDtypes dtypes = pointwise_dtypes(rule, check.call(), first);
  if (!allows(rule, dtypes.promoted)) {
    // A promoted dtype that a rule refuses is of the category of some operand: blame the first.
    uint32_t culprit = first;
    while (!check.given(culprit) ||
           category(check.tensor(culprit).dtype) != category(dtypes.promoted)) {
      ++culprit;
    }
    check.refuse(
        culprit,
        rule == PointwiseRule::NUMBER ? "an integer or float dtype" : "bool or an integer dtype",
        dtype_name(check.tensor(culprit).dtype));
  }
  tenon_tensor& out = check.output(dtypes.result);
  out.rank = shape.rank();
  shape.copy_to(out.shape);
}

}  // namespace

void check_pointwise(const Check& check) { check_operands(check, 1); }

void check_where(const Check& check) {
  enum { kCondition = 1, kA };
  check(kCondition).dtype({TENON_BOOL});
  check_operands(check, kA);
}

void check_clamp(const Check& check) {
  enum { kX = 1, kLow, kHigh };
  if (!check.given(kLow) && !check.given(kHigh)) {
    check.refuse(kLow, "a tensor, as high is left out", "none");
  }
  check_operands(check, kX);
}

}  // namespace tenon::ops::schemas
