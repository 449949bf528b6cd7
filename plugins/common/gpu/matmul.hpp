// `matmul` from cuBLASLt or hipBLASLt, unless the portable kernel is faster.
#pragma once

#include <algorithm>
#include <tenon/helpers/dtype.hpp>

#include "plugins/common/gpu/lt_plan.hpp"

namespace tenon::plugin::gpu {

// One row against weights that are dense along k. Such a product only streams the weights, which
// the portable kernel does as well, and it can start before the previous launch has ended.
inline bool is_decoding_step(const Gemm& gemm) {
  return is_half(gemm.a.dtype) && gemm.batches == 1 && gemm.d.columns == 1 && gemm.d.rows >= 256 &&
         gemm.a.transposed && !gemm.b.transposed &&
         std::min(gemm.a.alignment, gemm.b.alignment) == 16;
}

// The libraries run such a product at a fifth of their speed. The portable kernel first copies the
// operand whose lines are odd.
inline bool is_large_and_unaligned(const Gemm& gemm) {
  constexpr int64_t kLongSide = 256;
  return is_half(gemm.a.dtype) &&
         std::min({gemm.a.alignment, gemm.b.alignment, gemm.d.alignment}) < 16 &&
         std::min({gemm.a.rows, gemm.a.columns, gemm.b.rows, gemm.b.columns}) >= kLongSide;
}

template <class Api, class Lt>
std::unique_ptr<LtPlan<Lt>> plan_matmul(Library<Api, Lt>& library, const tenon_call& call) {
  const Gemm gemm = Lt::adapt(describe_gemm(call));
  const auto& device = library.device();
  if (device.rtc != nullptr && is_decoding_step(gemm)) {
    throw Error(TENON_DECLINED, "the portable kernel is faster for one row of halves");
  }
  if (device.rtc != nullptr && device.info.matrix_threads != 0 && is_large_and_unaligned(gemm)) {
    throw Error(TENON_DECLINED, "the portable kernel is faster for large halves in unaligned rows");
  }
  return std::make_unique<LtPlan<Lt>>(library, gemm, call.flags);
}

}  // namespace tenon::plugin::gpu
