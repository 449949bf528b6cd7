#pragma once

#include <cstdint>

namespace tenon::core {

// memcpy(), shared among the host plugin's threads if it is large and they can be had. One core
// moves a fraction of what a device's bus does.
void copy_on_host(void* to, const void* from, uint64_t bytes);

}  // namespace tenon::core
