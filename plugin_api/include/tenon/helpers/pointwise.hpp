// The dtype rules of the pointwise operators in tenon/operators.h, for schemas and kernels alike.
#pragma once

#include <tenon/kernel.h>
#include <tenon/operators.h>
#include <tenon/helpers/dtype.hpp>

#include <array>
#include <cstdint>
#include <span>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Spelled as in the operator lists, so that X(name, rule) can say PointwiseRule::rule.
enum class PointwiseRule : uint8_t { ANY, NUMBER, INTEGER, FLOAT, PREDICATE };

struct PointwiseDtypes {
  // The common dtype of the operands, after FLOAT has made f32 of bool and integers.
  tenon_dtype promoted;
  // That of `out`.
  tenon_dtype result;
  // What each operand is cast to, straight from its own dtype. It is a half only for a PREDICATE
  // or under TENON_CALL_COMPUTE_IN_HALF. A kernel with no half arithmetic then rounds each operand
  // to that half, and widens it to f32.
  tenon_dtype computed;
};

constexpr bool allows(PointwiseRule rule, tenon_dtype promoted) {
  if (rule == PointwiseRule::NUMBER) return is_integer(promoted) || is_float(promoted);
  if (rule == PointwiseRule::INTEGER) return is_integer(promoted) || promoted == TENON_BOOL;
  return is_standard(promoted);
}

// From the common dtype of the operands. `call_flags` are those of the tenon_call.
constexpr PointwiseDtypes pointwise_dtypes(PointwiseRule rule, tenon_dtype promoted,
                                           uint32_t call_flags = 0) {
  if (rule == PointwiseRule::PREDICATE) return {promoted, TENON_BOOL, promoted};
  if (rule == PointwiseRule::FLOAT && !is_float(promoted)) promoted = TENON_F32;
  const bool widens = is_half(promoted) && (call_flags & TENON_CALL_COMPUTE_IN_HALF) == 0;
  return {promoted, promoted, widens ? tenon_dtype{TENON_F32} : promoted};
}

// The common dtype of the operands of a call on `device`, of which null ones are skipped. It is
// that of promote(), but a host scalar does not widen even a rank-0 tensor of its category.
constexpr tenon_dtype promote_on(const tenon_device* device,
                                 std::span<const tenon_tensor* const> operands) {
  const tenon_dtype of_all = promote(operands);
  tenon_dtype on_device = TENON_NO_DTYPE;
  for (const tenon_tensor* operand : operands) {
    if (operand == nullptr || category(operand->dtype) != category(of_all)) continue;
    if (operand->rank != 0) return of_all;
    if (operand->device == device) on_device = promote(on_device, operand->dtype);
  }
  return on_device != TENON_NO_DTYPE ? on_device : of_all;
}

// From a call whose operands, three at most, are its arguments from `first` on: 1, or 2 for
// `where`.
constexpr PointwiseDtypes pointwise_dtypes(PointwiseRule rule, const tenon_call& call,
                                           uint32_t first = 1) {
  std::array<const tenon_tensor*, 3> operands{};
  for (uint32_t i = 0; i < operands.size() && first + i < call.arg_count; ++i) {
    const tenon_arg& arg = call.args[first + i];
    if (arg.kind == TENON_ARG_TENSOR) operands[i] = arg.as.tensor;
  }
  return pointwise_dtypes(rule, promote_on(call.device, operands), call.flags);
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
