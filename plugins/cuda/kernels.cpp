// The vendor's operators: matmul from cuBLASLt.
#include <cublasLt.h>

#include "plugins/common/gpu/matmul.hpp"
#include "plugins/cuda/api.hpp"

namespace tenon::cuda {
namespace {

using plugin::Gemm;

// A library of a newer major version than the driver's cannot run on it, and 13 starts at sm_75.
std::vector<std::string> library_names(const Device& device) {
  if (cu().version < 13000 || device.capability < 75) return {"libcublasLt.so.12"};
  return {"libcublasLt.so.13", "libcublasLt.so.12"};
}

struct CublasLt {
  static constexpr const char* kName = "cuBLASLt";
  static constexpr const char* kKernelName = "cublasLt";
  static constexpr const char* kSwitch = "TENON_CUBLASLT";
  static constexpr bool kStartsInACapture = true;
  // NVIDIA promises it, on any number of streams, if the caller gives each product its workspace.
  static constexpr bool kIsDeterministic = true;
  // The most that a plan may ask for: what NVIDIA advises from sm_90. Most take none.
  static constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;

  using Status = cublasStatus_t;
  using Handle = cublasLtHandle_t;
  using Operation = cublasLtMatmulDesc_t;
  using Layout = cublasLtMatrixLayout_t;
  using Choice = cublasLtMatmulHeuristicResult_t;

  static constexpr auto kSuccess = CUBLAS_STATUS_SUCCESS;
  static constexpr auto kF16 = CUDA_R_16F;
  static constexpr auto kBf16 = CUDA_R_16BF;
  static constexpr auto kF32 = CUDA_R_32F;
  static constexpr auto kF64 = CUDA_R_64F;
  static constexpr auto kComputeF32 = CUBLAS_COMPUTE_32F;
  static constexpr auto kComputeTf32 = CUBLAS_COMPUTE_32F_FAST_TF32;
  static constexpr auto kComputeF64 = CUBLAS_COMPUTE_64F;
  static constexpr auto kPlain = CUBLAS_OP_N;
  static constexpr auto kTransposed = CUBLAS_OP_T;
  static constexpr auto kOpOfA = CUBLASLT_MATMUL_DESC_TRANSA;
  static constexpr auto kOpOfB = CUBLASLT_MATMUL_DESC_TRANSB;
  static constexpr auto kEpilogue = CUBLASLT_MATMUL_DESC_EPILOGUE;
  static constexpr auto kAddBias = CUBLASLT_EPILOGUE_BIAS;
  static constexpr auto kBiasAddress = CUBLASLT_MATMUL_DESC_BIAS_POINTER;
  static constexpr auto kBatches = CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT;
  static constexpr auto kBatchStride = CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET;
  static constexpr auto kWorkspaceLimit = CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;

  explicit CublasLt(const Device& device)
      : library(kName, library_names(device), toolkit_folders()) {}

  plugin::DriverLibrary library;

  TENON_SYMBOL_AS(create, cublasLtCreate);
  TENON_SYMBOL_AS(status_name, cublasLtGetStatusName);
  TENON_SYMBOL_AS(create_operation, cublasLtMatmulDescCreate);
  TENON_SYMBOL_AS(destroy_operation, cublasLtMatmulDescDestroy);
  TENON_SYMBOL_AS(set_operation, cublasLtMatmulDescSetAttribute);
  TENON_SYMBOL_AS(create_layout, cublasLtMatrixLayoutCreate);
  TENON_SYMBOL_AS(destroy_layout, cublasLtMatrixLayoutDestroy);
  TENON_SYMBOL_AS(set_layout, cublasLtMatrixLayoutSetAttribute);
  TENON_SYMBOL_AS(create_limits, cublasLtMatmulPreferenceCreate);
  TENON_SYMBOL_AS(destroy_limits, cublasLtMatmulPreferenceDestroy);
  TENON_SYMBOL_AS(set_limit, cublasLtMatmulPreferenceSetAttribute);
  TENON_SYMBOL_AS(choose, cublasLtMatmulAlgoGetHeuristic);
  TENON_SYMBOL_AS(matmul, cublasLtMatmul);

  static bool is_refusal(Status code) { return code == CUBLAS_STATUS_NOT_SUPPORTED; }

  // Its heuristic has checked what it offers.
  static Status confirm(const Choice& choice, auto... /*product*/) { return choice.state; }

  // The kernels for unaligned halves leave a bias vector to a second pass, which rounds again. A
  // matrix whose columns are all that vector is added in the first. For one row it is also faster.
  static Gemm adapt(Gemm gemm) {
    const uint32_t alignment =
        std::min({gemm.a.alignment, gemm.b.alignment, gemm.c.alignment, gemm.d.alignment});
    if (gemm.bias != Gemm::Bias::kVector || !is_half(gemm.output_dtype)) return gemm;
    if (alignment == 16 && gemm.d.columns > 1) return gemm;
    gemm.bias = Gemm::Bias::kMatrix;
    gemm.c.columns = gemm.d.columns;
    if (gemm.c.columns > 1) gemm.c.leading = 0;
    return gemm;
  }

  using Limit = std::pair<cublasLtMatmulPreferenceAttributes_t, uint32_t>;

  static std::vector<Limit> further_limits(const Gemm& gemm, const Gemm::Matrix& addend) {
    std::vector<Limit> limits = {{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, gemm.a.alignment},
                                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, gemm.b.alignment},
                                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, addend.alignment},
                                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, gemm.d.alignment}};
    // The other ways to split k would round partial sums to the output's dtype.
    if (is_half(gemm.output_dtype)) {
      limits.emplace_back(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                          CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    }
    return limits;
  }
};

}  // namespace

const tenon_kernels_table* Api::kernels_table() { return &gpu::Matmul<Api, CublasLt>::kTable; }

}  // namespace tenon::cuda
