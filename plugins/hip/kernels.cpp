// The vendor's operators: matmul from hipBLASLt.
#include "plugins/common/gpu/capture.hpp"
#include "plugins/common/gpu/matmul.hpp"
#include "plugins/hip/api.hpp"
#include "plugins/hip/hipblaslt.hpp"

namespace tenon::hip {
namespace {

using plugin::Gemm;

struct Support {
  std::string_view processor;
  int since;  // The runtime's version.
};

// On a GPU that it has no kernels for, the library prints errors and may crash.
constexpr std::array<Support, 9> kSupported = {{
    {"gfx90a", 60'100'000},
    {"gfx942", 60'100'000},
    {"gfx1100", 60'300'000},
    {"gfx1101", 60'300'000},
    {"gfx1200", 60'400'000},
    {"gfx1201", 60'400'000},
    {"gfx950", 70'000'000},
    {"gfx1150", 70'100'000},
    {"gfx1151", 70'100'000},
}};

// Each is linked with the runtime of its own ROCm, and would bring that into the process.
const char* library_name(const Device& device) {
  const auto found = std::ranges::find(kSupported, device.processor, &Support::processor);
  if (found == kSupported.end() || driver().version < found->since) {
    throw Error(TENON_DECLINED, "hipBLASLt is not known to have kernels for " + device.processor +
                                    " in " + driver().title);
  }
  return major_of(driver().version) == 6 ? "libhipblaslt.so.0" : "libhipblaslt.so.1";
}

struct HipblasLt {
  static constexpr const char* kName = "hipBLASLt";
  static constexpr const char* kKernelName = "hipblasLt";
  static constexpr const char* kSwitch = "TENON_HIPBLASLT";
  // Making a handle calls hipMemset. That fails during any capture, and the library then exits.
  static constexpr bool kStartsInACapture = false;
  // Its kernels may split k, and are not known to add the parts in a fixed order.
  static constexpr bool kIsDeterministic = false;
  // The algorithms that split k through a workspace also share flags in the handle, so two streams
  // that ran them at once could hang.
  static constexpr uint64_t kMostWorkspace = 0;

  using Status = int;
  using Handle = hipblaslt::Handle*;
  using Operation = hipblaslt::Operation*;
  using Layout = hipblaslt::Layout*;
  using Choice = hipblaslt::Choice;

  static constexpr int kSuccess = 0;         // HIPBLAS_STATUS_SUCCESS
  static constexpr int kInternalError = 6;   // HIPBLAS_STATUS_INTERNAL_ERROR
  static constexpr int kNotSupported = 7;    // HIPBLAS_STATUS_NOT_SUPPORTED
  static constexpr int kPlain = 111;         // HIPBLAS_OP_N
  static constexpr int kTransposed = 112;    // HIPBLAS_OP_T
  static constexpr int kOpOfA = 0;           // HIPBLASLT_MATMUL_DESC_TRANSA
  static constexpr int kOpOfB = 1;           // HIPBLASLT_MATMUL_DESC_TRANSB
  static constexpr int kEpilogue = 2;        // HIPBLASLT_MATMUL_DESC_EPILOGUE
  static constexpr int kAddBias = 4;         // HIPBLASLT_EPILOGUE_BIAS
  static constexpr int kBiasAddress = 3;     // HIPBLASLT_MATMUL_DESC_BIAS_POINTER
  static constexpr int kBatches = 0;         // HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT
  static constexpr int kBatchStride = 1;     // HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
  static constexpr int kWorkspaceLimit = 1;  // HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES

  explicit HipblasLt(const Device& device)
      : library(open_beside_runtime(kName, {library_name(device)})) {}

  plugin::DriverLibrary library;

  TENON_SYMBOL_AS(create, hipblasLtCreate);
  TENON_SYMBOL_AS(create_operation, hipblasLtMatmulDescCreate);
  TENON_SYMBOL_AS(destroy_operation, hipblasLtMatmulDescDestroy);
  TENON_SYMBOL_AS(set_operation, hipblasLtMatmulDescSetAttribute);
  TENON_SYMBOL_AS(create_layout, hipblasLtMatrixLayoutCreate);
  TENON_SYMBOL_AS(destroy_layout, hipblasLtMatrixLayoutDestroy);
  TENON_SYMBOL_AS(set_layout, hipblasLtMatrixLayoutSetAttribute);
  TENON_SYMBOL_AS(create_limits, hipblasLtMatmulPreferenceCreate);
  TENON_SYMBOL_AS(destroy_limits, hipblasLtMatmulPreferenceDestroy);
  TENON_SYMBOL_AS(set_limit, hipblasLtMatmulPreferenceSetAttribute);
  TENON_SYMBOL_AS(choose, hipblasLtMatmulAlgoGetHeuristic);
  TENON_SYMBOL_AS(matmul, hipblasLtMatmul);
  hipblaslt::CheckAlgorithm check_algorithm =
      reinterpret_cast<hipblaslt::CheckAlgorithm>(library.find(hipblaslt::kCheckAlgorithm));

  static std::string status_name(Status code) { return "hipblasStatus_t " + std::to_string(code); }

  // Any call that could tell whether some stream is capturing would ruin that capture. But the
  // runtime numbers captures from 1, so an empty one shows whether others have ever begun any.
  static void decline_if_others_capture(const Device& device) {
    Api::begin_capture(device.transfers, Api::kRelaxedCapture);
    const uint64_t own = ++plugin::lazy<gpu::OwnCaptures>().begun;
    const auto end = [](hipStream_t stream) {
      hipGraph_t empty = nullptr;
      const bool ended = Api::end_capture.attempt(stream, &empty) == hipSuccess &&
                         Api::destroy_captured_graph.attempt(empty) == hipSuccess;
      if (!ended) Driver::forget_failure();
    };
    const std::unique_ptr<std::remove_pointer_t<hipStream_t>, decltype(end)> capturing(
        device.transfers);
    if (gpu::Captures<Api>::state_of(Stream(device.transfers)).id == own) return;
    throw Error(TENON_DECLINED,
                "hipBLASLt cannot start during a capture, and another framework had begun one "
                "before this device was opened");
  }

  // It reports a kernel that it turns out not to have as an internal error, and queues nothing.
  static bool is_refusal(Status code) { return code == kNotSupported || code == kInternalError; }

  // The heuristic can offer such a kernel. This looks it up as a product would.
  Status confirm(Choice& choice, auto... product) const {
    if (choice.state != kSuccess) return choice.state;
    const Status code = check_algorithm != nullptr
                            ? check_algorithm(product..., choice.algo, choice.workspaceSize)
                            : kSuccess;
    return code == kSuccess && choice.workspaceSize > kMostWorkspace ? kNotSupported : code;
  }

  static Gemm adapt(const Gemm& gemm) {
    if (gemm.a.dtype == TENON_F64) throw Error(TENON_DECLINED, "hipBLASLt is not used for f64");
    return gemm;
  }

  static int data_type(tenon_dtype dtype) {
    constexpr int kF32 = 0, kF16 = 2, kBf16 = 14;  // HIP_R_32F, HIP_R_16F and HIP_R_16BF
    return dtype == TENON_F16 ? kF16 : dtype == TENON_BF16 ? kBf16 : kF32;
  }

  // It is never asked for TF32, or to scale.
  static int compute_type(const Gemm& /*gemm*/, uint32_t /*options*/) {
    return 2;  // HIPBLAS_COMPUTE_32F
  }
  static std::vector<std::pair<int, Gemm::Matrix>> scale_addresses(const Gemm& /*gemm*/) {
    return {};
  }
  static std::array<std::pair<int, int32_t>, 0> further_settings(const Gemm& /*gemm*/) {
    return {};
  }

  // It takes no hint of alignment.
  static std::array<std::pair<int, uint32_t>, 0> further_limits(const Gemm& /*gemm*/,
                                                                const Gemm::Matrix& /*addend*/) {
    return {};
  }
};

void list_kernels(const Device& device, tenon_registrar* registrar) {
  auto* library = new gpu::Library<Api, HipblasLt>(device);
  library->serve<gpu::plan_matmul<Api, HipblasLt>>("matmul", registrar);
}

constexpr tenon_kernels_table kKernels = {TENON_SIZED(tenon_kernels_table),
                                          .list = plugin::slot<list_kernels>};

}  // namespace

const tenon_kernels_table* Api::kernels_table() { return &kKernels; }

}  // namespace tenon::hip
