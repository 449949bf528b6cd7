// Pinned memory is a host allocation, which every device of the platform can reach.
#include <unistd.h>

#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

void allocate_pinned(Device& device, uint64_t bytes, void** address) {
  // A driver that is told to take any size may round it up past 2^64.
  const auto installed = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes > installed) {
    throw Error(TENON_OUT_OF_MEMORY, "the host has " + std::to_string(installed) +
                                         " bytes, and cannot pin " + std::to_string(bytes));
  }
  *address = device.platform.allocate_pinned(
      bytes, device.platform.relaxes_limits && bytes > device.properties.maxMemAllocSize);
}

void free_pinned(Device& device, void* address) { device.platform.free(address); }

}  // namespace

constexpr tenon_pinned_table kPinnedTable = {
    TENON_SIZED(tenon_pinned_table),
    .allocate = slot<allocate_pinned>,
    .free = slot<free_pinned>,
};

}  // namespace tenon::level_zero
