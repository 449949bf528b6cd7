// HIP's NVIDIA platform. The plugin is linked with CUDA's libraries.
#include "plugins/hip/driver.hpp"

namespace tenon::hip::platform {

// HIP's module functions call the Driver API, which needs the context that hipSetDevice binds.
const bool kThreadsStartOnADevice = false;

plugin::DriverLibrary open_runtime() { return {"the NVIDIA driver", {"libcuda.so.1"}}; }

plugin::DriverLibrary open_hiprtc() {
  return {"NVRTC", {"libnvrtc.so." + std::to_string(CUDA_VERSION / 1000)}};
}

std::string check_version(const plugin::DriverLibrary& /*runtime*/, int version) {
  return "HIP on CUDA " + std::to_string(version / 1000);
}

void check_user_objects() {}

std::string advice_for_no_device() { return "This build is for NVIDIA's GPUs"; }

// The driver finishes this PTX for any newer GPU. It is from before bf16 and dependent launches, so
// the prelude takes the same branches for those as on AMD's GPUs.
std::string architecture(int /*device*/) { return "compute_75"; }

std::string target_option(const std::string& architecture) {
  return "--gpu-architecture=" + architecture;
}

std::vector<std::string> lane_options(uint32_t /*lane_width*/) { return {}; }

bool is_device_memory(const hipPointerAttribute_t& attributes) {
  return attributes.memoryType == hipMemoryTypeDevice;
}

}  // namespace tenon::hip::platform
