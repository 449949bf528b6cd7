#include "plugins/hip/driver.hpp"

namespace tenon::hip {
namespace {

tenon_status status_of(hipError_t code) {
  switch (code) {
    case hipErrorOutOfMemory: return TENON_OUT_OF_MEMORY;
    case hipErrorNotFound: return TENON_NOT_FOUND;
    case hipErrorNotSupported: return TENON_UNSUPPORTED;

    case hipErrorInvalidValue:
    case hipErrorInvalidHandle:
    case hipErrorContextIsDestroyed:  // AMD's answer to a stream that it does not know.
    case hipErrorInvalidConfiguration:
    case hipErrorInvalidImage:
    case hipErrorInvalidKernelFile:
    case hipErrorInvalidSource:
    case hipErrorNoBinaryForGpu:
    case hipErrorSharedObjectInitFailed:
    case hipErrorLaunchOutOfResources: return TENON_INVALID_ARGUMENT;

    case hipErrorNotInitialized:
    case hipErrorDeinitialized:
    case hipErrorCapturedEvent:
    case hipErrorStreamCaptureUnsupported:
    case hipErrorStreamCaptureInvalidated:
    case hipErrorStreamCaptureIsolation:
    case hipErrorStreamCaptureImplicit:
    case hipErrorStreamCaptureMerge:
    case hipErrorStreamCaptureUnjoined: return TENON_INVALID_STATE;

    // After these, every call fails.
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorAssert:
    case hipErrorLaunchFailure: return TENON_DEVICE_LOST;

    default: return TENON_FAILED;
  }
}

}  // namespace

int Driver::read_version() const {
  int found = 0;
  const hipError_t code = hipRuntimeGetVersion(&found);
  if (code == hipSuccess) return found;
  throw Error(TENON_NOT_FOUND, "the HIP runtime " + library.path() + " did not start: " +
                                   describe_failure(code, "hipRuntimeGetVersion"));
}

std::string Driver::start() const {
  std::string name = platform::check_version(library, version);
  int count = 0;
  const hipError_t code = hipGetDeviceCount(&count);
  if (code == hipSuccess && count > 0) return name;
  static_cast<void>(hipGetLastError());
  throw Error(TENON_NOT_FOUND,
              name + " (" + library.path() + ") found no GPU" +
                  (code == hipSuccess ? "" : ": " + describe_failure(code, "hipGetDeviceCount")) +
                  ". " + platform::advice_for_no_device());
}

std::string Driver::describe_failure(hipError_t code, const char* call) const {
  return std::string(call) + " failed with " + hipGetErrorName(code) + " (" +
         hipGetErrorString(code) + ")";
}

void Driver::raise(hipError_t code, const char* call) {
  forget_failure();
  throw Error(status_of(code), driver().describe_failure(code, call));
}

void Driver::forget_failure() { static_cast<void>(driver().hipGetLastError()); }

std::string chosen_rocm_folder() {
  const std::string root = plugin::folder_named_by("ROCM_PATH");
  return root.empty() ? "" : root + "/lib";
}

std::vector<std::string> rocm_folders() { return {chosen_rocm_folder(), "/opt/rocm/lib"}; }

plugin::DriverLibrary open_beside_runtime(const std::string& what,
                                          const std::vector<std::string>& names) {
  return {what, names, rocm_folders(), driver().library.folder()};
}

}  // namespace tenon::hip
