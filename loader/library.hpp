// Running a plugin's code in this process, and checking what it hands back. The loader and the
// probe's helper both come through here, so the helper tries just what the loader will do.
#pragma once

#include "loader/loader.hpp"

namespace tenon::loader {

inline constexpr uint32_t kMaxDevices = 4096;
inline constexpr uint32_t kMaxDtypes = 1024;

// Opens `plugin.path`, calls its entry point, and fills in `descriptor` and `device_table`. If the
// library will not do, it makes the plugin kRejected instead. Returns whether the entry point ran,
// in which case the library stays loaded for good.
bool open_library(Plugin& plugin, const tenon_host* host);

// Starts the driver and fills in `devices`, all or none. Otherwise kNoDevice or kRejected.
void start_driver(Plugin& plugin);

}  // namespace tenon::loader
