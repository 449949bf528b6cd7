// Finds the NVRTC that suits a device.
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>

#include "plugins/cuda/api.hpp"

namespace tenon::cuda {
namespace {

struct Nvrtc {
  using Program = nvrtcProgram;
  static constexpr const char* kFileName = "program.cu";
  static constexpr auto kSuccess = NVRTC_SUCCESS;
  static constexpr auto kOutOfMemory = NVRTC_ERROR_OUT_OF_MEMORY;
  static constexpr auto kBadSource = NVRTC_ERROR_COMPILATION;
  static constexpr auto kBadOption = NVRTC_ERROR_INVALID_OPTION;

  plugin::DriverLibrary library;

  TENON_SYMBOL_AS(create, nvrtcCreateProgram);
  TENON_SYMBOL_AS(destroy, nvrtcDestroyProgram);
  TENON_SYMBOL_AS(compile, nvrtcCompileProgram);
  TENON_SYMBOL_AS(get_log_size, nvrtcGetProgramLogSize);
  TENON_SYMBOL_AS(get_log, nvrtcGetProgramLog);
  TENON_SYMBOL_AS(get_error_text, nvrtcGetErrorString);
  TENON_SYMBOL(nvrtcVersion);
  TENON_SYMBOL(nvrtcGetNumSupportedArchs);
  TENON_SYMBOL(nvrtcGetSupportedArchs);
  TENON_SYMBOL(nvrtcGetCUBINSize);
  TENON_SYMBOL(nvrtcGetCUBIN);
  TENON_SYMBOL(nvrtcGetPTXSize);
  TENON_SYMBOL(nvrtcGetPTX);

  // A cubin, or PTX if the caller's options name a virtual architecture.
  std::string read_binary(Program program) const {
    std::string cubin = gpu::read_output(*this, program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
    if (!cubin.empty()) return cubin;
    return gpu::read_output(*this, program, nvrtcGetPTXSize, nvrtcGetPTX);
  }

  // In the driver's form: 13000.
  int version() const {
    int major = 0;
    int minor = 0;
    gpu::check_rtc(*this, nvrtcVersion(&major, &minor), "nvrtcVersion");
    return major * 1000 + minor * 10;
  }

  // The file's name has the patch level, which nvrtcVersion leaves out.
  std::string title() const {
    return "NVRTC " + version_text(version()) + " (" + library.path() + ")";
  }

  // A driver loads the cubins of every toolkit up to its own major version.
  void check_suits(const Device& device) const {
    if (version() / 1000 > cu().version / 1000) {
      throw Error(TENON_UNSUPPORTED, title() + " is too new for the driver, which is for CUDA " +
                                         version_text(cu().version));
    }
    int count = 0;
    gpu::check_rtc(*this, nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
    std::vector<int> targets(count);
    gpu::check_rtc(*this, nvrtcGetSupportedArchs(targets.data()), "nvrtcGetSupportedArchs");
    if (std::ranges::find(targets, device.capability) == targets.end()) {
      throw Error(TENON_UNSUPPORTED, title() + " cannot build for " + device.architecture);
    }
  }

  // NVRTC opens this by name when it first compiles, which works off the library path only if it
  // is loaded already.
  void load_builtins() const {
    try {
      const plugin::DriverLibrary builtins("NVRTC's builtins",
                                           {"libnvrtc-builtins.so." + version_text(version())},
                                           {library.folder()});
    } catch (const Error& error) {
      plugin::log(TENON_LOG_INFO, error.what());  // Some builds have them linked in.
    }
  }
};

// The newest that builds for the device and whose binaries the driver loads. If there is none, it
// throws with the reason for each.
Nvrtc find_nvrtc(const Device& device) {
  std::string reasons;
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    try {
      Nvrtc nvrtc{{"NVRTC", {name}, toolkit_folders()}};
      nvrtc.check_suits(device);
      return nvrtc;
    } catch (const Error& error) {
      reasons.append(reasons.empty() ? "" : ". ").append(error.what());
    }
  }
  throw Error(TENON_NOT_FOUND, reasons);
}

}  // namespace

gpu::Rtc Api::open_rtc(const Device& device) {
  const Nvrtc nvrtc = find_nvrtc(device);
  nvrtc.load_builtins();
  gpu::Rtc rtc{.title = nvrtc.title(),
               .target = "--gpu-architecture=" + device.architecture,
               .build = gpu::build_with(nvrtc)};
  // From 12.9 NVRTC keeps a disk cache too, which would only repeat the core's.
  if (nvrtc.version() >= 12090) rtc.options.emplace_back("--no-cache");
  // Native source may include the toolkit's headers, if they came with the library.
  const std::string headers = nvrtc.library.folder() + "/../include";
  if (access((headers + "/cuda_fp16.h").c_str(), R_OK) == 0) {
    rtc.options.push_back("--include-path=" + headers);
  }
  return rtc;
}

}  // namespace tenon::cuda
