// The functions of the portable kernels, as loops over elements that lie side by side.
#pragma once

#include <tenon/tensor.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon::host {

inline constexpr size_t kMaxArity = 3;

// `out` may be one of the inputs.
using ElementLoop = void (*)(void* out, const void* const* inputs, int64_t count);

// Combines `*total` with each element of `in` in turn. `running`, if not null, gets every total.
using FoldLoop = void (*)(void* total, void* running, const void* in, int64_t count);

struct ElementFunction {
  ElementLoop loop;
  FoldLoop fold;  // Only for two operands and a result that are all i64, or all f64.
  tenon_dtype result;
  std::array<tenon_dtype, kMaxArity> operands;  // The compute type, or bool.
};

// i32, i64, f32 or f64. Narrower dtypes are widened on the way in, and wrap or round on the way
// out.
constexpr tenon_dtype compute_dtype(tenon_dtype dtype) {
  if (dtype == TENON_I64 || dtype == TENON_F64) return dtype;
  return dtype == TENON_F16 || dtype == TENON_BF16 || dtype == TENON_F32 ? TENON_F32 : TENON_I32;
}

// With the fastest loop on this CPU. Throws if there is no such function on that compute type.
ElementFunction element_function(std::string_view name, tenon_dtype compute);

}  // namespace tenon::host
