// Products from cuBLASLt.
#include <cublasLt.h>

#include "plugins/common/gpu/matmul.hpp"
#include "plugins/cuda/kernels.hpp"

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

  static cudaDataType_t data_type(tenon_dtype dtype) {
    switch (dtype) {
      case TENON_I8: return CUDA_R_8I;
      case TENON_I32: return CUDA_R_32I;
      case TENON_F8_E4M3: return CUDA_R_8F_E4M3;
      case TENON_F8_E5M2: return CUDA_R_8F_E5M2;
      case TENON_F16: return CUDA_R_16F;
      case TENON_BF16: return CUDA_R_16BF;
      case TENON_F32: return CUDA_R_32F;
      default: return CUDA_R_64F;
    }
  }

  // Computing in plain f32 accumulates halves in f32, and keeps f32 out of TF32.
  static cublasComputeType_t compute_type(const Gemm& gemm, uint32_t options) {
    if (gemm.sum_dtype() == TENON_F64) return CUBLAS_COMPUTE_64F;
    if (gemm.sum_dtype() == TENON_I32) return CUBLAS_COMPUTE_32I;
    const bool as_tf32 = gemm.a.dtype == TENON_F32 && (options & TENON_CALL_ALLOW_TF32) != 0;
    return as_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }

  template <class Value>
  using Settings = std::vector<std::pair<cublasLtMatmulDescAttributes_t, Value>>;

  static Settings<Gemm::Matrix> scale_addresses(const Gemm& gemm) {
    Settings<Gemm::Matrix> scales;
    if (gemm.a_scale) scales.emplace_back(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, *gemm.a_scale);
    if (gemm.b_scale) scales.emplace_back(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, *gemm.b_scale);
    return scales;
  }

  static Settings<int32_t> further_settings(const Gemm& gemm) {
    [[maybe_unused]] const auto count = [](const std::optional<Gemm::Matrix>& scale) {
      return scale && scale->alignment == 16 ? scale->rows : 0;
    };
    const auto is_one = [](const auto& scale) { return !scale || scale->rows == 1; };
    if (is_one(gemm.a_scale) && is_one(gemm.b_scale)) return {};
#if CUBLAS_VERSION >= 120900
    if (count(gemm.a_scale) == gemm.d.rows && count(gemm.b_scale) == gemm.d.columns) {
      return {{CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F},
              {CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F}};
    }
#endif
    throw Error(TENON_DECLINED, "the scales are neither two numbers nor two aligned vectors");
  }

  // Its heuristic has checked what it offers.
  static Status confirm(const Choice& choice, auto... /*product*/) { return choice.state; }

  // The kernels for unaligned halves leave a bias vector to a second pass, which rounds again. A
  // matrix whose columns are all that vector is added in the first. For one row it is also faster.
  static Gemm adapt(Gemm gemm) {
    const uint32_t alignment =
        std::min({gemm.a.alignment, gemm.b.alignment, gemm.c.alignment, gemm.d.alignment});
    if (gemm.bias != Gemm::Bias::kVector || !is_half(gemm.d.dtype)) return gemm;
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
    if (is_half(gemm.d.dtype)) {
      limits.emplace_back(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                          CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    }
    return limits;
  }
};

using Products = gpu::Library<Api, CublasLt>;

std::unique_ptr<gpu::LtPlan<CublasLt>> plan_scaled_matmul(Products& library,
                                                          const tenon_call& call) {
  const Gemm gemm = plugin::describe_scaled_gemm(call);
  if (!is_fp8(gemm.a.dtype)) {
    decline_unless(
        gemm.a.dtype == TENON_I8 && gemm.b.dtype == TENON_I8 && gemm.d.dtype == TENON_I32,
        "cuBLASLt multiplies integers only as i8, into i32");
  } else {
    decline_unless(
        (call.flags & TENON_CALL_ALLOW_TF32) != 0,
        "the matrix units add fp8 in fewer bits than f32 has, which the call must allow");
    // With an f32 result the library would read the bias as bf16.
    decline_unless(gemm.bias == Gemm::Bias::kNone ||
                       (gemm.bias == Gemm::Bias::kVector && is_half(gemm.c.dtype)),
                   "the bias is not a vector of halves");
  }
  return std::make_unique<gpu::LtPlan<CublasLt>>(library, gemm, call.flags);
}

}  // namespace

void add_products(const Device& device, tenon_registrar* registrar) {
  auto* library = new Products(device);
  library->serve<gpu::plan_matmul<Api, CublasLt>>("matmul", registrar);
  library->serve<plan_scaled_matmul>("scaled_matmul", registrar);
}

}  // namespace tenon::cuda
