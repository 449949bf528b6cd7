#include "ops/graph/generated.hpp"

namespace tenon::ops::fusion {

using portable::Expression;

void plan_loop(portable::Plan& plan, const Stage& stage) {
  plan.require_dtypes();
  Expression expression(Expression::kFused);
  std::vector<Expression::Value> values;
  const auto evaluate = [&](const Instruction& instruction) {
    const auto& [kind, dtype, operands, payload] = instruction;
    if (kind == Term::kConstant) return expression.constant(dtype, payload);
    if (kind == Term::kCast) return expression.cast(values[operands[0]], dtype);
    if (kind != Term::kApply) return expression.input(plan.view(payload), dtype);
    const catalog::Pointwise& function = catalog::kPointwise[payload];
    std::vector<Expression::Value> arguments(function.arity);
    for (uint32_t i = 0; i < function.arity; ++i) arguments[i] = values[operands[i]];
    const Expression::Value result = expression.apply(function.name, arguments, dtype);
    // An integer wraps at each operator.
    return is_float(dtype) || dtype == TENON_I64 ? result : expression.cast(result, dtype);
  };
  values.reserve(stage.code.size());
  for (const Instruction& instruction : stage.code) values.push_back(evaluate(instruction));

  std::vector<portable::Result> results;
  results.reserve(stage.results.size());
  for (const int32_t result : stage.results) {
    results.push_back({plan.view(results.size()), values[result]});
  }
  if (stage.kind == Stage::kPointwise) return plan_map(plan, expression, results);
  const uint32_t last_axes = ((1U << stage.reduced) - 1) << (stage.shape.size() - stage.reduced);
  plan_reduction(plan, expression, results[0], stage.reducer, stage.shape, last_axes);
}

}  // namespace tenon::ops::fusion
