#include "plugins/common/system_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin {
namespace {

// The number after `key`, in a file whose lines each begin with a key and a number.
std::optional<uint64_t> value_of(std::string_view key, const std::filesystem::path& path) {
  std::ifstream file(path);
  uint64_t value = 0;
  for (std::string name; file >> name >> value;) {
    if (name == key) return value;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

}  // namespace

uint64_t available_system_bytes(const std::filesystem::path& root) {
  const std::optional<uint64_t> kib = value_of("MemAvailable:", root / "proc/meminfo");
  if (!kib) throw Error(TENON_UNSUPPORTED, "/proc/meminfo does not give MemAvailable");
  uint64_t bytes = *kib * 1024;
  const std::filesystem::path cgroup = root / "sys/fs/cgroup";
  uint64_t limit = 0;
  uint64_t used = 0;
  // With no limit, the first file says "max".
  if (std::ifstream(cgroup / "memory.max") >> limit &&
      std::ifstream(cgroup / "memory.current") >> used) {
    used -= std::min(used, value_of("inactive_file", cgroup / "memory.stat").value_or(0));
    bytes = std::min(bytes, limit - std::min(limit, used));
  }
  return bytes;
}

}  // namespace tenon::plugin
