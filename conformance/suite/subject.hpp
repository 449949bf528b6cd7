// The plugin under test, loaded with no core, one stage at a time.
//
// Each stage has two functions. The one that is called try_ says what went wrong, for the case
// whose rule that breaks. The other skips the case that needs it.
#pragma once

#include <optional>

#include "conformance/suite/device.hpp"
#include "loader/loader.hpp"

namespace tenon::conform {

// After the entry point. Its `reason` says why it is not accepted().
loader::Plugin& try_load();
loader::Plugin& loaded_plugin();

// The plugin whose devices are used, after `count` and `describe`. It is another one if that under
// test has no device table.
loader::Plugin& try_start();
loader::Plugin& started_plugin();

struct Opened {
  Device device;
  std::string open_failure;
  std::string hook_failure;
  // The plugin's own hooks, and what they are told of the device.
  std::optional<loader::Hooks> hooks;
  std::shared_ptr<tenon_patch_target> target;
  loader::Layers layers;
};
Opened& try_open(uint32_t index);
Device& direct_device(uint32_t index);

// What `get_table` or `get_plugin_table` answers. It leaves `*table` null if there is no such slot.
Answer ask_for_table(const Device* device, const char* name, uint32_t version, const void** table);

// Whether the core would take the plugin's table as it is after the plugin's own hooks. It skips
// the case if the plugin offers none.
void expect_whole_table(const loader::TableState& table, const char* name);

template <class Table>
void expect_whole(Table Tables::* table) {
  const Device& device = own_device();
  expect_whole_table(device.tables.*table, Table::kName);
}

}  // namespace tenon::conform
