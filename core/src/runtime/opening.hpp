// Builds the floors of a device that its plugin has opened.
#pragma once

#include "core/src/device/device.hpp"

namespace tenon::core {

// `patchers` are the plugins of TENON_PATCHES, in order.
void finish_opening(Device& device, loader::Tables& tables, const std::vector<Driver*>& patchers);

}  // namespace tenon::core
