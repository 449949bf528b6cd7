// The pointwise operators of ABI 1.0, for a plugin that registers one kernel for each.
//
// The lists never grow, so that a plugin which is built again claims nothing that it has not
// written. They hold X(name, rule), where the rule gives the promoted dtypes that are allowed:
//   ANY       all, and the result has that dtype
//   NUMBER    all but bool, likewise
//   INTEGER   bool and integers, likewise
//   FLOAT     all, but bool and integers become f32 first
//   PREDICATE all, and the result is bool
#ifndef TENON_OPERATOR_LISTS_H_
#define TENON_OPERATOR_LISTS_H_

// name(out, x~)
#define TENON_UNARY_OPERATORS(X) \
  X(neg, NUMBER)                 \
  X(abs, NUMBER)                 \
  X(floor, NUMBER)               \
  X(ceil, NUMBER)                \
  X(relu, NUMBER)                \
  X(exp, FLOAT)                  \
  X(log, FLOAT)                  \
  X(sqrt, FLOAT)                 \
  X(rsqrt, FLOAT)                \
  X(sin, FLOAT)                  \
  X(cos, FLOAT)                  \
  X(tanh, FLOAT)                 \
  X(erf, FLOAT)                  \
  X(sigmoid, FLOAT)              \
  X(gelu, FLOAT)                 \
  X(gelu_tanh, FLOAT)            \
  X(silu, FLOAT)                 \
  X(logical_not, PREDICATE)      \
  X(bitwise_not, INTEGER)

// name(out, a~, b~)
#define TENON_BINARY_OPERATORS(X) \
  X(add, ANY)                     \
  X(sub, NUMBER)                  \
  X(mul, ANY)                     \
  X(div, FLOAT)                   \
  X(floor_divide, NUMBER)         \
  X(remainder, NUMBER)            \
  X(pow, NUMBER)                  \
  X(minimum, ANY)                 \
  X(maximum, ANY)                 \
  X(eq, PREDICATE)                \
  X(ne, PREDICATE)                \
  X(lt, PREDICATE)                \
  X(le, PREDICATE)                \
  X(gt, PREDICATE)                \
  X(ge, PREDICATE)                \
  X(logical_and, PREDICATE)       \
  X(logical_or, PREDICATE)        \
  X(logical_xor, PREDICATE)       \
  X(bitwise_and, INTEGER)         \
  X(bitwise_or, INTEGER)          \
  X(bitwise_xor, INTEGER)

#endif  // TENON_OPERATOR_LISTS_H_
