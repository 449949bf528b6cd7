// The unary and binary operators, where and clamp.
#include <string_view>
#include <tenon/helpers/pointwise.hpp>

#include "ops/src/schemas/schema.hpp"

namespace tenon::ops::schemas {
namespace {

// Every argument after `out` broadcasts. Those from `first` on are promoted.
void check_operands(const Check& check, PointwiseRule rule, uint32_t first) {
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

template <PointwiseRule Rule>
void check_rule(const Check& check) {
  check_operands(check, Rule, 1);
}

void check_where(const Check& check) {
  enum { kCondition = 1, kA };
  check(kCondition).dtype({TENON_BOOL});
  check_operands(check, PointwiseRule::ANY, kA);
}

void check_clamp(const Check& check) {
  enum { kX = 1, kLow, kHigh };
  if (!check.given(kLow) && !check.given(kHigh)) {
    check.refuse(kLow, "a tensor, as high is left out", "none");
  }
  check_operands(check, PointwiseRule::NUMBER, kX);
}

// As in PyTorch on CUDA: those whose results leave the range or the precision of a half.
constexpr tenon_autocast_policy policy_of(std::string_view name) {
  const bool widens = name == "exp" || name == "log" || name == "pow" || name == "rsqrt";
  return widens ? TENON_AUTOCAST_FP32 : TENON_AUTOCAST_UNTOUCHED;
}

constexpr const char* fault_of(std::string_view name) {
  return name == "floor_divide" || name == "remainder" ? "an integer was divided by zero" : nullptr;
}

struct Listed {
  const char* name;
  void (*check)(const Check&);
};

#define TENON_LISTED(name, rule) {#name, check_rule<PointwiseRule::rule>},
constexpr Listed kUnary[] = {TENON_UNARY_OPERATORS(TENON_LISTED)};
constexpr Listed kBinary[] = {TENON_BINARY_OPERATORS(TENON_LISTED)};
#undef TENON_LISTED

}  // namespace

void register_pointwise() {
  constexpr const char* kExample = "[64,256]";
  for (const auto& [name, check] : kUnary) {
    define({name, check, policy_of(name)}, {output(), operand("x", kExample)});
  }
  for (const auto& [name, check] : kBinary) {
    define({name, check, policy_of(name), fault_of(name)},
           {output(), operand("a", kExample), operand("b", kExample)});
  }
  define({"where", check_where}, {output(), operand("condition", "[64,256]:bool"),
                                  operand("a", kExample), operand("b", kExample)});
  define({"clamp", check_clamp}, {output(), operand("x", kExample), optional(operand("low", "[]")),
                                  optional(operand("high", "[]"))});
}

}  // namespace tenon::ops::schemas
