// The memory of a device that has none but the host's.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tenon::plugin {

// Linux's estimate, or what the container's cgroup v2 limit leaves if that is less. Both count file
// pages that can be dropped as available. Throws TENON_UNSUPPORTED if /proc does not say.
uint64_t available_system_bytes(const std::filesystem::path& root = "/");

}  // namespace tenon::plugin
