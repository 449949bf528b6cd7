#include "call_options.hpp"

namespace tenon::bridge {

uint32_t determinism_option() {
  return at::globalContext().deterministicAlgorithms() ? TENON_CALL_DETERMINISTIC : 0;
}

// torch.set_float32_matmul_precision(), `allow_tf32` and `fp32_precision` all set this one value,
// and the getters of the first two throw if a program has mixed them.
uint32_t tf32_option(at::Float32Op kind) {
  const at::Float32Precision precision =
      at::globalContext().float32Precision(at::Float32Backend::CUDA, kind);
  const bool allowed =
      precision == at::Float32Precision::TF32 && !at::NoTF32Guard::should_disable_tf32();
  return allowed ? TENON_CALL_ALLOW_TF32 : 0;
}

uint32_t coarse_sums_option() {
  const bool allowed = at::globalContext().allowFP16ReductionCuBLAS() ==
                       at::CuBLASReductionOption::AllowReducedPrecisionWithSplitK;
  return allowed ? TENON_CALL_ALLOW_TF32 : 0;
}

}  // namespace tenon::bridge
