#include "plugins/level_zero/ocloc.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <mutex>

#include "plugins/common/driver_library.hpp"
#include "plugins/common/lazy.hpp"

// Their header comes only with the driver's package, which a build should not need.
extern "C" {
int oclocInvoke(unsigned argument_count, const char** arguments, uint32_t source_count,
                const uint8_t** sources, const uint64_t* source_bytes, const char** source_names,
                uint32_t header_count, const uint8_t** headers, const uint64_t* header_bytes,
                const char** header_names, uint32_t* output_count, uint8_t*** outputs,
                uint64_t** output_bytes, char*** output_names);
int oclocFreeOutput(uint32_t* output_count, uint8_t*** outputs, uint64_t** output_bytes,
                    char*** output_names);
}

namespace tenon::level_zero {
namespace {

constexpr int kOclocOutOfMemory = -6;
constexpr int kOclocUnknownDevice = -33;

struct OclocLibrary {
  // Its names carry no version. The second is that of the branch for GPUs before Xe.
  plugin::DriverLibrary library{
      "Intel's offline compiler, from the package intel-ocloc or an old intel-opencl-icd,",
      {"libocloc.so", "libocloc_legacy1.so"}};
  TENON_SYMBOL(oclocInvoke);
  TENON_SYMBOL(oclocFreeOutput);

  std::mutex mutex;  // Its crash handlers share one jump buffer.
};

// A build takes over the handlers of two signals, and does not always give them back.
class KeptHandler {
 public:
  explicit KeptHandler(int number) : number_(number) { sigaction(number_, nullptr, &action_); }
  ~KeptHandler() { sigaction(number_, &action_, nullptr); }

 private:
  int number_;
  struct sigaction action_{};
};

struct Outputs {
  ~Outputs() { plugin::lazy<OclocLibrary>().oclocFreeOutput(&count, &data, &bytes, &names); }

  std::string file_with_suffix(std::string_view suffix) const {
    for (uint32_t i = 0; i < count; ++i) {
      if (std::string_view(names[i]).ends_with(suffix)) return {data[i], data[i] + bytes[i]};
    }
    return "";
  }

  uint32_t count = 0;
  uint8_t** data = nullptr;
  uint64_t* bytes = nullptr;
  char** names = nullptr;
};

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  return text;
}

}  // namespace

Ocloc::Result Ocloc::invoke(std::vector<const char*> arguments, std::string_view input,
                            std::string_view suffix) {
  auto& api = plugin::lazy<OclocLibrary>();
  arguments.insert(arguments.begin(), "ocloc");
  const auto* data = reinterpret_cast<const uint8_t*>(input.data());
  const uint64_t bytes = input.size();
  const char* name = "input";

  const std::lock_guard lock(api.mutex);
  const KeptHandler bad_access(SIGSEGV);
  const KeptHandler bad_instruction(SIGILL);
  Outputs outputs;
  const int code = api.oclocInvoke(arguments.size(), arguments.data(), input.empty() ? 0 : 1, &data,
                                   &bytes, &name, 0, nullptr, nullptr, nullptr, &outputs.count,
                                   &outputs.data, &outputs.bytes, &outputs.names);
  return {code, outputs.file_with_suffix(suffix), trimmed(outputs.file_with_suffix("stdout.log"))};
}

Ocloc::Ocloc(uint32_t device_id, bool has_f64)
    : version_(trimmed(invoke({"query", "OCL_DRIVER_VERSION"}, "", "OCL_DRIVER_VERSION").output)),
      knows_device_(device_id != 0),
      has_f64_(has_f64) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "0x%04x", device_id);
  device_ = text.data();
}

// The device decides only which extensions the source may use. Whether it has f64 is for its driver
// to say, which may emulate that.
std::string Ocloc::compile(const std::string& source, const std::string& options) {
  const char* f64 = has_f64_ ? "-cl-ext=+cl_khr_fp64" : "-cl-ext=-cl_khr_fp64";
  std::vector arguments = {"compile", "-q",       "-spv_only",     "-file",
                           "input",   "-options", options.c_str(), "-internal_options",
                           f64};
  const bool names_device = knows_device_;
  if (names_device) arguments.insert(arguments.end(), {"-device", device_.c_str()});

  Result result = invoke(arguments, {source.c_str(), source.size() + 1}, ".spv");
  if (result.code == kOclocUnknownDevice && names_device) {
    knows_device_ = false;
    return compile(source, options);
  }
  if (result.code != 0 || result.output.empty()) {
    throw Error(result.code == kOclocOutOfMemory ? TENON_FAILED : TENON_INVALID_ARGUMENT,
                "ocloc failed with code " + std::to_string(result.code) + ":\n" + result.log);
  }
  return std::move(result.output);
}

}  // namespace tenon::level_zero
