// The plugin under test, as a framework reaches it: through the core.
#pragma once

#include <tenon/tenon.h>

#include "conformance/suite/device.hpp"

namespace tenon::conform {

// What the core must be told before it starts, and only the plugin can say.
struct Identity {
  std::string name;  // Empty if the plugin does not load.
  bool has_device = false;
  bool has_hooks = false;
};
// Asks in a child, as the core is going to call the entry point in this process.
const Identity& identity();

// Starts the core with the plugin and no others but the host and `lender`, to whose devices the
// plugin's hooks then apply. Without this call the lender is the one that --device names.
void start_core(const std::string& lender);

// The id of a device of the plugin, or of the lender.
std::string core_device_id(uint32_t index);
size_t core_device_count();
Device& core_device(uint32_t index);
// The same tables for any device that the core has opened.
Device tables_over_core(tenon_device* handle);

inline tenon_device* core_handle(const Device& device) {
  return static_cast<tenon_device*>(device.native);
}

// The plugin's entry in the core's load report.
struct LoadReport {
  std::string name;
  std::string version;
  std::string state;
  std::string reason;
};
LoadReport load_report();

// Sends the records of --describe.
void describe_plugin();

}  // namespace tenon::conform
