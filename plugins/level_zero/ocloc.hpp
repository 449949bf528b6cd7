// Intel's offline compiler. A Level Zero driver takes no source, so this makes SPIR-V of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::level_zero {

// Any thread may call. It needs no GPU.
class Ocloc {
 public:
  struct Result {
    int code = 0;  // 0 for success.
    std::string output;
    std::string log;
  };

  // Runs the command line `arguments`, where the file "input" holds `input`. The output is the file
  // whose name ends in `suffix`. Throws TENON_NOT_FOUND if the library is missing.
  static Result invoke(std::vector<const char*> arguments, std::string_view input,
                       std::string_view suffix);

  // For the device with this PCI id, which is 0 unless it is Intel's. Throws like `invoke`.
  Ocloc(uint32_t device_id, bool has_f64);

  const std::string& version() const { return version_; }

  // SPIR-V from OpenCL C. Source that does not build throws TENON_INVALID_ARGUMENT with the log.
  std::string compile(const std::string& source, const std::string& options);

 private:
  std::string version_;
  std::string device_;
  std::atomic<bool> knows_device_;  // Until it says otherwise.
  bool has_f64_;
};

}  // namespace tenon::level_zero
