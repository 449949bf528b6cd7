// The one runtime of the process: its plugins, and the devices that they have shown.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/base/process.hpp"
#include "core/src/base/settings.hpp"
#include "core/src/device/driver.hpp"
#include "loader/loader.hpp"

namespace tenon::core {

// It is never destroyed, so nothing is torn down under a destructor that runs late in exit.
class Runtime {
 public:
  // Starts it on first use.
  static Runtime& get();
  static void init(const tenon_options* options);

  // `typed` is a path as the caller gave it.
  void load(const std::string& typed);

  // Best first.
  std::vector<Device*> list_devices();

  // These three give an opened device.
  Device& device(const std::string& typed, const std::string& source);
  Device& default_device();
  Device& host_device();

  // Throws if TENON_PATCHES names what no plugin is. Only the report works then.
  void require_patchers() const;

  // The load report, as JSON.
  std::string report(bool open_devices);

 private:
  explicit Runtime(Settings given);

  // These need the StartupLock.
  void adopt(loader::Plugin& plugin);
  void find_patchers();
  void start(const std::vector<Driver*>& drivers);
  std::vector<Driver*> listed_drivers();
  Driver& driver_named(const std::string& name, const std::string& id);

  Settings settings_;
  loader::Loader loader_;
  std::deque<Driver> drivers_;
  std::vector<Driver*> patchers_;  // Those of TENON_PATCHES that loaded, in order.
  std::vector<std::string> unknown_patchers_;
  std::atomic<Device*> default_{nullptr};
  std::atomic<Device*> host_{nullptr};
};

}  // namespace tenon::core
