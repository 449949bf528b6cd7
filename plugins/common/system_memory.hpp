// The memory of a device that has none but the host's.
#pragma once

#include <cstdint>

namespace tenon::plugin {

// What the kernel says can be had without swapping. Throws TENON_UNSUPPORTED if it does not say.
uint64_t available_system_bytes();

}  // namespace tenon::plugin
