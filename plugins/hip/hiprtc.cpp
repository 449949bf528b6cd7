// The hipRTC that came with the runtime.
#include "plugins/hip/api.hpp"

namespace tenon::hip {
namespace {

struct Hiprtc {
  using Program = hiprtcProgram;
  static constexpr const char* kFileName = "program.hip";
  static constexpr auto kSuccess = HIPRTC_SUCCESS;
  static constexpr auto kOutOfMemory = HIPRTC_ERROR_OUT_OF_MEMORY;
  static constexpr auto kBadSource = HIPRTC_ERROR_COMPILATION;
  static constexpr auto kBadOption = HIPRTC_ERROR_INVALID_OPTION;

  plugin::DriverLibrary library = platform::open_hiprtc();

  TENON_HIP_SYMBOL_AS(create, hiprtcCreateProgram);
  TENON_HIP_SYMBOL_AS(destroy, hiprtcDestroyProgram);
  TENON_HIP_SYMBOL_AS(compile, hiprtcCompileProgram);
  TENON_HIP_SYMBOL_AS(get_log_size, hiprtcGetProgramLogSize);
  TENON_HIP_SYMBOL_AS(get_log, hiprtcGetProgramLog);
  TENON_HIP_SYMBOL_AS(get_error_text, hiprtcGetErrorString);
  TENON_HIP_SYMBOL(hiprtcGetCodeSize);
  TENON_HIP_SYMBOL(hiprtcGetCode);

  std::string read_binary(Program program) const {
    return gpu::read_output(*this, program, hiprtcGetCodeSize, hiprtcGetCode);
  }
};

}  // namespace

// hiprtcVersion gives the same number in every release, so the runtime's stands for it.
gpu::Rtc Api::open_rtc(const Device& device) {
  const Hiprtc& hiprtc = plugin::lazy<Hiprtc>();
  return {
      .title = "hipRTC " + std::to_string(driver().version) + " (" + hiprtc.library.stamp() + ")",
      .target = platform::target_option(device.architecture),
      .options = platform::lane_options(device.info.lane_width),
      .build = gpu::build_with(hiprtc),
  };
}

}  // namespace tenon::hip
