// AMD's platform: ROCm 6.1 to 7, whichever is installed and whatever the version of our headers.
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "plugins/hip/driver.hpp"

namespace tenon::hip::platform {
namespace {

// ROCm 6.0 ignores a thread's capture mode, so Tenon's queries and waits would ruin any capture.
constexpr int kOldestVersion = 60'100'000;
// Before it, destroying an instance of a graph drops the user objects, whatever is still running.
constexpr int kFirstWithLastingUserObjects = 60'200'000;

// hipDeviceProp_t as ROCm 6 and 7 have it. The plain hipGetDeviceProperties fills in ROCm 5's.
struct alignas(8) Properties {
  std::array<char, 1160> before;
  std::array<char, 256> architecture;
  std::array<char, 56> after;
};
#if HIP_VERSION_MAJOR >= 6
static_assert(sizeof(Properties) == sizeof(hipDeviceProp_tR0600));
static_assert(offsetof(Properties, architecture) == offsetof(hipDeviceProp_tR0600, gcnArchName));
#endif

// ROCm 6 renumbered hipMemoryType.
constexpr int kDeviceMemory = 2;
constexpr int kManagedMemory = 3;
#if HIP_VERSION_MAJOR >= 6
static_assert(kDeviceMemory == hipMemoryTypeDevice && kManagedMemory == hipMemoryTypeManaged);
#endif

bool has_kernel_driver() { return access("/dev/kfd", F_OK) == 0; }

// An old runtime comes with Debian's headers, so most who have one have no GPU to upgrade it for.
[[noreturn]] void refuse_as_old(const std::string& path, const std::string& title) {
  const std::string start =
      has_kernel_driver() ? "" : "no AMD GPU was found, as there is no /dev/kfd. If there is one: ";
  throw Error(TENON_NOT_FOUND,
              start + "the HIP runtime " + path + " is " + title +
                  ", which is too old: install ROCm 6.1 or newer, or set ROCM_PATH to "
                  "the folder that has it");
}

}  // namespace

const bool kThreadsStartOnADevice = true;

plugin::DriverLibrary open_runtime() {
  try {
    return {"the HIP runtime of ROCm 6 or 7",
            {"libamdhip64.so.7", "libamdhip64.so.6"},
            rocm_folders(),
            chosen_rocm_folder()};
  } catch (const Error& error) {
    // An old one is not opened, which would load a whole LLVM for nothing. It is not to blame if a
    // new one is there and does not open.
    const auto locate = [](const char* name) {
      return plugin::locate_library(name, rocm_folders());
    };
    const std::string old = locate("libamdhip64.so.5");
    if (old.empty() || !locate("libamdhip64.so.6").empty() || !locate("libamdhip64.so.7").empty()) {
      throw;
    }
    refuse_as_old(old, "ROCm 5");
  }
}

// ROCm 6 also has hipRTC inside the runtime. From 7 it is only a library apart.
plugin::DriverLibrary open_hiprtc() {
  const int major = major_of(driver().version);
  try {
    return open_beside_runtime("hipRTC", {"libhiprtc.so." + std::to_string(major)});
  } catch (const Error&) {
    if (major > 6) throw;
    return driver().library;
  }
}

std::string check_version(const plugin::DriverLibrary& runtime, int version) {
  std::string title =
      "ROCm " + std::to_string(major_of(version)) + "." + std::to_string(version / 100'000 % 100);
  if (version < kOldestVersion) refuse_as_old(runtime.path(), title);
  return title;
}

void check_user_objects() {
  if (driver().version >= kFirstWithLastingUserObjects) return;
  throw Error(TENON_UNSUPPORTED, driver().title + " cannot tell when a graph's last launch ends");
}

std::string advice_for_no_device() {
  if (!has_kernel_driver()) {
    return "There is no /dev/kfd: load the amdgpu kernel module, and give a container /dev/kfd and "
           "/dev/dri";
  }
  if (access("/dev/kfd", R_OK | W_OK) != 0) {
    return "This user may not open /dev/kfd: join its group, usually `render`";
  }
  return "Check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES, and that `rocminfo` lists the GPU";
}

std::string architecture(int device) {
  constexpr const char* kName = "hipGetDevicePropertiesR0600";
  const auto get =
      reinterpret_cast<hipError_t (*)(Properties*, int)>(driver().library.require(kName));
  Properties properties{};
  check(get(&properties, device), kName);
  properties.architecture.back() = '\0';
  return properties.architecture.data();
}

std::string target_option(const std::string& architecture) {
  return "--offload-arch=" + architecture;
}

// From gfx10 the compiler can build for either width, and does not ask the device.
std::vector<std::string> lane_options(uint32_t lane_width) {
  return {lane_width == 64 ? "-mwavefrontsize64" : "-mno-wavefrontsize64"};
}

bool is_device_memory(const hipPointerAttribute_t& attributes) {
  int type = 0;  // The first field, whose name depends on the headers.
  std::memcpy(&type, &attributes, sizeof(type));
  return type == kDeviceMemory || type == kManagedMemory;
}

}  // namespace tenon::hip::platform
