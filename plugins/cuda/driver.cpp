#include "plugins/cuda/driver.hpp"

namespace tenon::cuda {
namespace {

constexpr int kOldestVersion = 12000;

tenon_status status_of(CUresult code) {
  switch (code) {
    case CUDA_ERROR_OUT_OF_MEMORY: return TENON_OUT_OF_MEMORY;
    case CUDA_ERROR_NOT_FOUND: return TENON_NOT_FOUND;
    case CUDA_ERROR_NOT_SUPPORTED: return TENON_UNSUPPORTED;

    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return TENON_INVALID_ARGUMENT;

    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_CAPTURED_EVENT:
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    case CUDA_ERROR_STREAM_CAPTURE_MERGE:
    case CUDA_ERROR_STREAM_CAPTURE_UNJOINED: return TENON_INVALID_STATE;

    // After these, every call in the context fails.
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
#if CUDA_VERSION >= 12080
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
#endif
    case CUDA_ERROR_EXTERNAL_DEVICE: return TENON_DEVICE_LOST;

    default: return TENON_FAILED;
  }
}

}  // namespace

int Driver::start() const {
  const CUresult code = cuInit(0);
  if (code == CUDA_ERROR_STUB_LIBRARY) {
    throw Error(TENON_NOT_FOUND, "libcuda.so.1 is " + library.path() +
                                     ", the toolkit's stub and not a driver: take its folder off "
                                     "the library path, or install the NVIDIA driver");
  }
  if (code != CUDA_SUCCESS) {
    throw Error(TENON_NOT_FOUND, "the NVIDIA driver " + library.path() +
                                     " did not start: " + describe_failure(code, "cuInit"));
  }
  int found = 0;
  if (cuDriverGetVersion(&found) != CUDA_SUCCESS || found < kOldestVersion) {
    throw Error(TENON_NOT_FOUND, "the NVIDIA driver " + library.path() + " is for CUDA " +
                                     version_text(found) + ", and " + version_text(kOldestVersion) +
                                     " or newer is needed");
  }
  return found;
}

std::string Driver::describe_failure(CUresult code, const char* call) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  const std::string start = std::string(call) + " failed with ";
  if (cuGetErrorName(code, &name) != CUDA_SUCCESS ||
      cuGetErrorString(code, &meaning) != CUDA_SUCCESS) {
    return start + "code " + std::to_string(code);
  }
  return start + name + " (" + meaning + ")";
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string root = plugin::folder_named_by(variable);
    if (!root.empty()) roots.push_back(root);
  }
  roots.insert(roots.end(),
               {"/usr/local/cuda", "/usr/local/cuda-13", "/usr/local/cuda-12", "/opt/cuda"});
  std::vector<std::string> folders;
  for (const std::string& root : roots) {
    folders.push_back(root + "/lib64");
    folders.push_back(root + "/lib");
  }
  return folders;
}

void Driver::raise(CUresult code, const char* call) {
  throw Error(status_of(code), cu().describe_failure(code, call));
}

}  // namespace tenon::cuda
