#include "plugins/common/system_memory.hpp"

#include <fstream>
#include <locale>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin {

uint64_t available_system_bytes() {
  std::ifstream file("/proc/meminfo");
  file.imbue(std::locale::classic());
  uint64_t kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == "MemAvailable:" && file >> kibibytes) return kibibytes << 10;
  }
  throw Error(TENON_UNSUPPORTED, "/proc/meminfo does not say how much memory is available");
}

}  // namespace tenon::plugin
