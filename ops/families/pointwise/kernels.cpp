// The pointwise operators. Each is the function of its name in integer_math.tn and float_math.tn.
#include <tenon/helpers/pointwise.hpp>

#include "ops/codegen/expression.hpp"
#include "ops/families/catalog.hpp"

namespace tenon::ops::portable {

void plan_pointwise(Plan& plan) {
  auto [name, rule, operands] = *catalog::pointwise(plan.call().op);
  plan.require_dtypes();
  const PointwiseDtypes dtypes = pointwise_dtypes(rule, plan.call());
  if (name == "bitwise_not" && dtypes.computed == TENON_BOOL) name = "logical_not";
  Expression expression;
  const auto a = expression.input(plan.view(1), dtypes.computed);
  const auto result =
      operands == 1 ? expression.apply(name, {a}, dtypes.result)
                    : expression.apply(name, {a, expression.input(plan.view(2), dtypes.computed)},
                                       dtypes.result);
  plan_map(plan, expression, {plan.view(0), result});
}

void plan_where(Plan& plan) {
  plan.require_dtypes();
  const PointwiseDtypes dtypes = pointwise_dtypes(PointwiseRule::ANY, plan.call(), 2);
  Expression expression;
  const auto condition = expression.input(plan.view(1), TENON_BOOL);
  const auto a = expression.input(plan.view(2), dtypes.computed);
  const auto b = expression.input(plan.view(3), dtypes.computed);
  const auto result = expression.apply("where", {condition, a, b}, dtypes.result);
  plan_map(plan, expression, {plan.view(0), result});
}

void plan_clamp(Plan& plan) {
  plan.require_dtypes();
  const PointwiseDtypes dtypes = pointwise_dtypes(PointwiseRule::NUMBER, plan.call());
  Expression expression;
  auto x = expression.input(plan.view(1), dtypes.computed);
  for (const uint32_t index : {2, 3}) {
    const View bound = plan.view(index);
    if (!bound.present()) continue;
    x = expression.apply(index == 2 ? "maximum" : "minimum",
                         {x, expression.input(bound, dtypes.computed)}, dtypes.result);
  }
  plan_map(plan, expression, {plan.view(0), x});
}

void plan_arange(Plan& plan) {
  plan.require_dtypes();
  const View out = plan.view(0);
  const tenon_dtype holder = holder_of(out.dtype());
  Expression expression;
  const auto position = expression.position(holder);
  const auto start = expression.input(plan.view(1), holder);
  const auto step = expression.input(plan.view(2), holder);
  plan_map(plan, expression, {out, expression.apply("fma", {position, step, start}, out.dtype())});
}

}  // namespace tenon::ops::portable
