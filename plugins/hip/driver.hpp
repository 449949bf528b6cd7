// The HIP runtime's functions, and its error codes as statuses.
#pragma once

#include <string>
#include <vector>

#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"
#include "plugins/hip/platform.hpp"

namespace tenon::hip {

using plugin::slot;

// Making one starts the runtime, or throws TENON_NOT_FOUND with the reason.
struct Driver {
  static constexpr hipError_t kSuccess = hipSuccess;
  static constexpr hipError_t kNotReady = hipErrorNotReady;
  static constexpr hipError_t kGone = hipErrorDeinitialized;

  [[noreturn]] static void raise(hipError_t code, const char* call);

  // From ROCm 7 a failure stays the thread's last error until it is read, and a framework that
  // checks after its next launch would take ours for its own. So every failure is followed by this.
  static void forget_failure();

  plugin::DriverLibrary library = platform::open_runtime();

  TENON_HIP_SYMBOL(hipRuntimeGetVersion);
  TENON_HIP_SYMBOL(hipGetDeviceCount);
  TENON_HIP_SYMBOL(hipGetErrorName);
  TENON_HIP_SYMBOL(hipGetErrorString);
  TENON_HIP_SYMBOL(hipGetLastError);
  // These come first, so that an old runtime is not blamed for a missing symbol.
  int version = read_version();  // 60342134 for HIP 6.3.42134.
  std::string title = start();   // "ROCm 6.3"

  TENON_HIP_SYMBOL(hipDeviceGetName);
  TENON_HIP_SYMBOL(hipDeviceGetAttribute);
  TENON_HIP_SYMBOL(hipDeviceTotalMem);
  TENON_HIP_SYMBOL(hipDeviceCanAccessPeer);
  TENON_HIP_SYMBOL(hipDeviceEnablePeerAccess);
  TENON_HIP_SYMBOL(hipDeviceGetStreamPriorityRange);
  TENON_HIP_SYMBOL(hipGetDevice);
  TENON_HIP_SYMBOL(hipSetDevice);
  TENON_HIP_SYMBOL(hipThreadExchangeStreamCaptureMode);

  TENON_HIP_SYMBOL(hipMemGetInfo);
  TENON_HIP_SYMBOL(hipMalloc);
  TENON_HIP_SYMBOL(hipFree);
  TENON_HIP_SYMBOL(hipHostMalloc);
  TENON_HIP_SYMBOL(hipHostFree);
  TENON_HIP_SYMBOL(hipPointerGetAttributes);
  TENON_HIP_SYMBOL(hipMemcpyAsync);
  TENON_HIP_SYMBOL(hipMemsetAsync);

  TENON_HIP_SYMBOL(hipStreamCreateWithPriority);
  TENON_HIP_SYMBOL(hipStreamDestroy);
  TENON_HIP_SYMBOL(hipStreamGetDevice);
  TENON_HIP_SYMBOL(hipStreamQuery);
  TENON_HIP_SYMBOL(hipStreamSynchronize);
  TENON_HIP_SYMBOL(hipStreamWaitEvent);

  TENON_HIP_SYMBOL(hipEventCreateWithFlags);
  TENON_HIP_SYMBOL(hipEventDestroy);
  TENON_HIP_SYMBOL(hipEventRecord);
  TENON_HIP_SYMBOL(hipEventQuery);
  TENON_HIP_SYMBOL(hipEventElapsedTime);

  TENON_HIP_SYMBOL(hipStreamBeginCapture);
  TENON_HIP_SYMBOL(hipStreamEndCapture);
  TENON_HIP_SYMBOL(hipStreamIsCapturing);
  TENON_HIP_SYMBOL(hipStreamGetCaptureInfo_v2);
  TENON_HIP_SYMBOL(hipGraphInstantiateWithFlags);
  TENON_HIP_SYMBOL(hipGraphDestroy);
  TENON_HIP_SYMBOL(hipGraphLaunch);
  TENON_HIP_SYMBOL(hipGraphExecDestroy);
  TENON_HIP_SYMBOL(hipUserObjectCreate);
  TENON_HIP_SYMBOL(hipUserObjectRelease);
  TENON_HIP_SYMBOL(hipGraphRetainUserObject);

  TENON_HIP_SYMBOL(hipModuleLoadData);
  TENON_HIP_SYMBOL(hipModuleUnload);
  TENON_HIP_SYMBOL(hipModuleGetFunction);
  TENON_HIP_SYMBOL(hipFuncGetAttribute);
  TENON_HIP_SYMBOL(hipModuleLaunchKernel);

  // "hipMalloc failed with hipErrorOutOfMemory (out of memory)"
  std::string describe_failure(hipError_t code, const char* call) const;

 private:
  int read_version() const;
  std::string start() const;
};

// Starts the runtime on first use.
inline const Driver& driver() { return plugin::lazy<Driver>(); }

constexpr int major_of(int version) { return version / 10'000'000; }

// `lib` under ROCM_PATH, which comes before the dynamic linker's folders, or else "".
std::string chosen_rocm_folder();

// Where ROCm's libraries may be if the dynamic linker does not find them.
std::vector<std::string> rocm_folders();

// Another of ROCm's libraries, from the runtime's own folder if that has it.
plugin::DriverLibrary open_beside_runtime(const std::string& what,
                                          const std::vector<std::string>& names);

inline void check(hipError_t code, const char* call) {
  if (code != hipSuccess) [[unlikely]] {
    Driver::raise(code, call);
  }
}

}  // namespace tenon::hip
