// Refuses a number that would wrap on its way to an integer dtype.
#pragma once

#include <tenon/helpers/pointwise.hpp>

#include <algorithm>
#include <string>
#include <tenon/tenon.hpp>
#include <type_traits>

namespace tenon::ops::inline TENON_CPP_NAMESPACE {

// Whether the element at `number`, of the standard dtype `from`, keeps its whole part as a `to`.
// Only an integer dtype can fail to hold it.
inline bool fits(const void* number, tenon_dtype from, tenon_dtype to) {
  if (!is_integer(to)) return true;
  const auto real = load_as<double>(number, from);
  if (is_float(from) && !(real >= -0x1p63 && real < 0x1p63)) return false;
  const auto whole = load_as<int64_t>(number, from);
  return visit_dtype(to, [&]<class T>(T) { return cast<int64_t>(cast<T>(whole)) == whole; });
}

// Throws unless it fits. `user` is the operator.
inline void require_fit(std::string_view user, const void* number, tenon_dtype from,
                        tenon_dtype to) {
  if (fits(number, from, to)) return;
  throw Error(TENON_INVALID_ARGUMENT,
              std::string(user) + ": expected a number that fits " + dtype_name(to) + ", given " +
                  (is_float(from) ? std::to_string(load_as<double>(number, from))
                                  : std::to_string(load_as<int64_t>(number, from))));
}

// Whether an argument is a host scalar that can be read. The core refuses one that is malformed.
inline bool is_number(const tenon_arg& arg) {
  const tenon_tensor* tensor = arg.kind == TENON_ARG_TENSOR ? arg.as.tensor : nullptr;
  return tensor != nullptr && tensor->device == nullptr && tensor->rank == 0 &&
         tensor->address != nullptr && is_standard(tensor->dtype);
}

// For `copy` and `fill`, and other arguments that are cast to a known dtype.
inline void require_fit(std::string_view op, const tenon_arg& arg, tenon_dtype to) {
  if (is_number(arg)) require_fit(op, arg.as.tensor->address, arg.as.tensor->dtype, to);
}

// For the operands that a pointwise operator promotes, of which there are three at most.
inline void require_fit(std::string_view op, PointwiseRule rule, const Stream& stream,
                        Args operands) {
  const auto may_wrap = [](const tenon_arg& arg) {
    return is_number(arg) && is_integer(arg.as.tensor->dtype);
  };
  if (std::none_of(operands.begin(), operands.end(), may_wrap)) return;
  auto call = tenon::detail::sized<tenon_call>();
  call.args = operands.data();
  call.arg_count = operands.count();
  call.device = stream.device().get();
  const tenon_dtype promoted = pointwise_dtypes(rule, call, 0).promoted;
  for (const tenon_arg& operand : operands) require_fit(op, operand, promoted);
}

// For `arange`: its first and last elements.
inline void require_range_to_fit(const tenon_tensor& out, const tenon_arg& start,
                                 const tenon_arg& step) {
  if (!is_integer(out.dtype) || out.rank != 1 || out.shape[0] <= 0) return;
  require_fit("arange", start, out.dtype);
  require_fit("arange", step, TENON_I64);
  if (!is_number(start) || !is_number(step)) return;
  const auto whole = [](const tenon_arg& arg) {
    return load_as<int64_t>(arg.as.tensor->address, arg.as.tensor->dtype);
  };
  __extension__ const auto last = __int128{whole(step)} * (out.shape[0] - 1) + whole(start);
  const auto narrow = static_cast<int64_t>(last);
  if (narrow == last) return require_fit("arange", &narrow, TENON_I64, out.dtype);
  throw Error(TENON_INVALID_ARGUMENT, "arange: its last element does not fit i64");
}

}  // namespace tenon::ops::inline TENON_CPP_NAMESPACE
