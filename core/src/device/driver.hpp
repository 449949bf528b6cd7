// A plugin that the loader accepted.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "core/src/base/plugin_lock.hpp"
#include "loader/loader.hpp"
#include "loader/patches.hpp"

namespace tenon::core {

class Device;

// It is never destroyed.
struct Driver {
  explicit Driver(loader::Plugin& accepted) : plugin(accepted) {}

  loader::Plugin& plugin;
  std::vector<Device*> devices;    // Known once it has started.
  uint32_t started_at_depth = 0;   // The fork_depth of the process that started it.
  PluginLock serial;               // Held inside a device that is not thread-safe.
  std::vector<std::string> notes;  // For the report.
  std::optional<loader::Hooks> hooks;

  std::atomic<bool> rejected{false};
  // Under table_mutex().
  std::string rejection;
  std::vector<std::string> patches;  // Those that it applied, or that its devices got.
};

}  // namespace tenon::core
