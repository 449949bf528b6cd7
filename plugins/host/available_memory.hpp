// How much more memory the system would give this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tenon::host {

// Linux's estimate, or what the container's cgroup v2 limit leaves if that is less. Both count file
// pages that can be dropped as available. Nothing if /proc does not say. `root` is "/" but in
// tests.
std::optional<uint64_t> available_memory(const std::filesystem::path& root);

}  // namespace tenon::host
