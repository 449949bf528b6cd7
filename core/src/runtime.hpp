// The one runtime of the process: its plugins, and the devices that they have shown.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/plugin_lock.hpp"
#include "core/src/process.hpp"
#include "core/src/settings.hpp"
#include "loader/loader.hpp"
#include "loader/patches.hpp"

namespace tenon::core {

class Device;

// What the core keeps of a plugin that the loader accepted. It is never destroyed.
struct Driver {
  explicit Driver(loader::Plugin& accepted) : plugin(accepted) {}

  // For a broken hook, which may show at any time. Its devices fail, and its kernels are passed
  // over.
  void reject(const std::string& why);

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

// The services that plugins and kernels are given.
const tenon_host& host_services();

// It is never destroyed, so nothing is torn down under a destructor that runs late in exit.
class Runtime {
 public:
  // Starts it on first use.
  static Runtime& get();
  static void init(const tenon_options* options);

  const Settings& settings() const { return settings_; }

  // `typed` is a path as the caller gave it.
  void load(const std::string& typed);

  // Best first.
  std::vector<Device*> list_devices();

  // These three give an opened device.
  Device& device(const std::string& typed, const std::string& source);
  Device& default_device();
  Device& host_device();

  // The plugins of TENON_PATCHES that loaded, in order.
  const std::vector<Driver*>& patchers() const { return patchers_; }
  // Throws if that list names what no plugin is. Only the report works then.
  void require_patchers() const;

  // The load report, as JSON.
  std::string report(bool open_devices);

 private:
  explicit Runtime(Settings settings);

  // These need the StartupLock.
  void adopt(loader::Plugin& plugin);
  void find_patchers();
  void start(const std::vector<Driver*>& drivers);
  std::vector<Driver*> listed_drivers();
  Driver& driver_named(const std::string& name, const std::string& id);

  Settings settings_;
  loader::Loader loader_;
  std::deque<Driver> drivers_;
  std::vector<Driver*> patchers_;
  std::vector<std::string> unknown_patchers_;
  std::atomic<Device*> default_{nullptr};
  std::atomic<Device*> host_{nullptr};
};

}  // namespace tenon::core
