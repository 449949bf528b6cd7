// The level_zero plugin: Intel GPUs through oneAPI Level Zero.
#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

const void* find_table(Device& device, std::string_view name) {
  if (name == TENON_STREAM_TABLE) return &kStreamTable;
  if (name == TENON_EVENT_TABLE) return &kEventTable;
  if (name == TENON_PINNED_TABLE) return &kPinnedTable;
  if (name == TENON_PEER_TABLE) return &kPeerTable;
  if (name == TENON_INTEROP_TABLE) return &kInteropTable;
  if (name == TENON_COMPILER_TABLE) return compiler_table(device);
  return nullptr;
}

// Below cuda and hip, as an Intel GPU beside another is mostly the processor's own.
constexpr tenon_plugin kPlugin = {
    TENON_PLUGIN_HEADER,     .priority = 50,
    .name = "level_zero",    .version = TENON_PLUGIN_VERSION,
    .device = &kDeviceTable, .get_table = plugin::get_table<Device, find_table>,
};

}  // namespace
}  // namespace tenon::level_zero

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  return tenon::plugin::enter(host, tenon::level_zero::kPlugin, plugin);
}
