// Which device and pool each address of the process belongs to.
#pragma once

#include <cstdint>

namespace tenon::core {

class Device;
class Pool;

struct Region {
  uintptr_t address = 0;
  uint64_t bytes = 0;
  Device* device = nullptr;  // Null: the address is not ours.
  Pool* pool = nullptr;      // Null for wrapped memory.
};

// Returns the region that is in the way, or none if this one was added.
Region add_region(const Region& region);

// False if no region starts there.
bool remove_region(uintptr_t address);

Region region_around(const void* address);

}  // namespace tenon::core
