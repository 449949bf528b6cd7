// OpenCL has no query for a device's free memory, so each kind of device is asked in its own way.
#pragma once

#include "plugins/opencl/device.hpp"

namespace tenon::opencl {

// The device table's `available`.
void find_free_bytes(Device& device, uint64_t* bytes);

}  // namespace tenon::opencl
