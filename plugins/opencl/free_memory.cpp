#include "plugins/opencl/free_memory.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>

#include "plugins/common/system_memory.hpp"

// NVML comes with NVIDIA's driver, and its header only with the toolkit. Each gives 0 for success.
extern "C" {
struct NvmlMemory {
  unsigned long long total, free, used;
};
int nvmlInit_v2();
int nvmlDeviceGetHandleByUUID(const char* uuid, void** device);
int nvmlDeviceGetMemoryInfo(void* device, NvmlMemory* memory);
}

namespace tenon::opencl {
namespace {

struct Nvml {
  plugin::DriverLibrary library{"NVML", {"libnvidia-ml.so.1"}};

  TENON_SYMBOL(nvmlInit_v2);
  TENON_SYMBOL(nvmlDeviceGetHandleByUUID);
  TENON_SYMBOL(nvmlDeviceGetMemoryInfo);

  bool started = nvmlInit_v2() == 0;
};

// "6f1c02aa-93b4-4c1e-8d27-05e3b1f7a9c4"
std::string uuid_of(const Device& device) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto uuid = device.property<std::array<uint8_t, CL_UUID_SIZE_KHR>>(CL_DEVICE_UUID_KHR);
  std::string text;
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text.append({kDigits[uuid[i] >> 4], kDigits[uuid[i] & 15]});
  }
  return text;
}

// A UUID names a slice of a GPU too, which a PCI address does not.
uint64_t ask_nvml(const Device& device) try {
  const Nvml& nvml = plugin::lazy<Nvml>();
  for (const char* kind : {"GPU-", "MIG-"}) {
    const std::string name = kind + uuid_of(device);
    void* handle = nullptr;
    NvmlMemory memory{};
    if (nvml.started && nvml.nvmlDeviceGetHandleByUUID(name.c_str(), &handle) == 0 &&
        nvml.nvmlDeviceGetMemoryInfo(handle, &memory) == 0) {
      return memory.free;
    }
  }
  throw Error(TENON_NOT_FOUND, "NVML does not tell the free memory of " + device.name);
} catch (const Error& error) {
  throw Error(TENON_UNSUPPORTED, error.what());
}

uint64_t free_bytes_of(const Device& device) {
  if ((device.info.flags & TENON_DEVICE_CPU) != 0) return plugin::available_system_bytes();
  if (device.is_nvidias()) return ask_nvml(device);
  std::array<size_t, 2> kibibytes{};  // In all, and in the largest block.
  if (cl().clGetDeviceInfo(device.id, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, sizeof(kibibytes),
                           kibibytes.data(), nullptr) == CL_SUCCESS) {
    return uint64_t{kibibytes[0]} << 10;
  }
  if (device.property<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE) {
    return plugin::available_system_bytes();
  }
  throw Error(TENON_UNSUPPORTED, "the driver does not tell the free memory of " + device.name);
}

}  // namespace

void find_free_bytes(Device& device, uint64_t* bytes) {
  *bytes = std::min(free_bytes_of(device), device.info.memory_bytes);
}

}  // namespace tenon::opencl
