// A device's free memory, which only Sysman tells. That is Level Zero's interface for management.
#pragma once

#include "plugins/level_zero/device.hpp"

namespace tenon::level_zero {

// The device table's `available`.
void find_free_bytes(Device& device, uint64_t* bytes);

}  // namespace tenon::level_zero
