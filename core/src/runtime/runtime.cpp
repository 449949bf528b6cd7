#include "core/src/runtime/runtime.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/src/device/device.hpp"
#include "core/src/dispatch/frame.hpp"
#include "core/src/registry/patching.hpp"
#include "core/src/registry/registry.hpp"
#include "core/src/runtime/opening.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

std::atomic<Runtime*> instance{nullptr};

bool usable(const Driver& driver) {
  return driver.plugin.state == loader::State::kLoaded && !driver.rejected;
}

bool last_resort(const Device* device) {
  return (device->info().flags & TENON_DEVICE_LAST_RESORT) != 0;
}

[[noreturn]] void fail_unusable(const loader::Plugin& plugin, const std::string& id) {
  fail(TENON_NOT_FOUND, "device ", id, " is not usable: plugin \"", plugin.name, "\" is ",
       std::string(loader::state_name(plugin.state)), ": ", plugin.reason);
}

}  // namespace

Runtime& Runtime::get() {
  if (instance.load(std::memory_order_acquire) == nullptr) init(nullptr);
  return *instance;
}

void Runtime::init(const tenon_options* options) {
  const StartupLock lock;
  if (instance != nullptr) {
    if (options == nullptr) return;
    fail(TENON_INVALID_STATE, "`options` cannot be applied: the runtime has already started");
  }
  Settings given = read_settings(options);
  given.loader.host = &host_services();
  log_level = given.log_level;
  auto* started = new Runtime(std::move(given));
  settings_in_force = &started->settings_;
  host_finder = []() -> Device& { return get().host_device(); };
  instance = started;
}

Runtime::Runtime(Settings given) : settings_(std::move(given)), loader_(settings_.loader) {
  for (loader::Plugin* plugin : loader_.plugins()) {
    if (plugin->state == loader::State::kLoaded) adopt(*plugin);
  }
  find_patchers();
}

void Runtime::find_patchers() {
  const auto warn = [](const std::string& name, const std::string& why) {
    log(TENON_LOG_WARN, absl::StrCat("the patches of \"", name, "\" are not applied: ", why));
  };
  for (const std::string& name : settings_.patches) {
    const loader::Plugin* plugin = loader_.find(name);
    const auto driver =
        std::ranges::find(drivers_, plugin, [](const Driver& known) { return &known.plugin; });
    if (plugin != nullptr && driver == drivers_.end()) {
      warn(name, absl::StrCat("it is ", std::string(loader::state_name(plugin->state)), ": ",
                              plugin->reason));
    } else if (plugin == nullptr || (!driver->hooks && !driver->rejected)) {
      unknown_patchers_.push_back(name);
    } else if (const auto& hooks = driver->hooks; hooks.has_value()) {
      const std::string target = hooks->target();
      patchers_.push_back(&*driver);
      const loader::Plugin* wanted = loader_.find(target);
      if (target.empty() || (wanted != nullptr && wanted->accepted())) continue;
      driver->notes.push_back(absl::StrCat("its target \"", target, "\" is not loaded"));
      warn(name, driver->notes.back());
    }
  }
}

void Runtime::require_patchers() const {
  if (unknown_patchers_.empty()) return;
  refuse("TENON_PATCHES", "plugins that have patch hooks",
         "\"" + absl::StrJoin(unknown_patchers_, ",") + "\"");
}

void Runtime::load(const std::string& typed) {
  const std::filesystem::path path = parse_path(typed, "path");
  if (path.empty()) refuse("path", "a file", "\"" + typed + "\"");
  const StartupLock lock;
  loader::Plugin& plugin = loader_.load(path);
  const auto known = [&](const Driver& driver) { return &driver.plugin == &plugin; };
  if (std::ranges::none_of(drivers_, known)) adopt(plugin);
  const Driver& driver = *std::ranges::find_if(drivers_, known);
  if (driver.rejected) fail(TENON_FAILED, path.string(), " is rejected: ", driver.rejection);
}

void Runtime::adopt(loader::Plugin& plugin) {
  Driver& driver = drivers_.emplace_back(plugin);
  try {
    driver.hooks = loader::Hooks::of(plugin);
  } catch (const Error& error) {
    return reject(driver, error.what());
  }
  loader::KernelsTable kernels = loader::fetch_plugin_kernels(plugin);
  register_plugin_kernels(kernels, driver, nullptr);
  if (!kernels.reason.empty()) driver.notes.push_back("kernels: " + kernels.reason);
}

void Runtime::start(const std::vector<Driver*>& drivers) {
  require_patchers();
  std::vector<Driver*> fresh;
  std::vector<loader::Plugin*> plugins;
  for (Driver* driver : drivers) {
    if (driver->plugin.started || !usable(*driver)) continue;
    fresh.push_back(driver);
    plugins.push_back(&driver->plugin);
  }
  if (fresh.empty()) return;
  const Device::Finish finish = [](Device& device, loader::Tables& tables) {
    finish_opening(device, tables, get().patchers_);
  };
  loader_.start(plugins);
  watch_exit();
  for (Driver* driver : fresh) {
    driver->started_at_depth = fork_depth;
    if (!usable(*driver)) continue;
    std::vector<Device*> devices(driver->plugin.devices.size());
    for (uint32_t i = 0; i < devices.size(); ++i) devices[i] = new Device(*driver, i, finish);
    const std::lock_guard lock(table_mutex());  // Its hook may be failing on another thread.
    if (!driver->rejected) driver->devices = std::move(devices);
  }
}

std::vector<Driver*> Runtime::listed_drivers() {
  const std::string wanted = settings_.device.substr(0, settings_.device.find(':'));
  std::vector<Driver*> listed;
  for (Driver& driver : drivers_) {
    const loader::Plugin& plugin = driver.plugin;
    const bool asked_for = plugin.started || plugin.named_outright || plugin.name == wanted;
    const bool opt_in = (plugin.descriptor.flags & TENON_PLUGIN_OPT_IN) != 0;
    if (plugin.descriptor.device != nullptr && (asked_for || !opt_in)) listed.push_back(&driver);
  }
  std::ranges::stable_sort(listed, std::greater(),
                           [](const Driver* driver) { return driver->plugin.descriptor.priority; });
  return listed;
}

std::vector<Device*> Runtime::list_devices() {
  const StartupLock lock;
  const std::vector<Driver*> drivers = listed_drivers();
  start(drivers);
  std::vector<Device*> devices;
  for (const Driver* driver : drivers) {
    std::ranges::copy_if(driver->devices, std::back_inserter(devices),
                         [](const Device* device) { return !device->failed_to_open(); });
  }
  std::ranges::stable_sort(devices, std::less(), last_resort);
  return devices;
}

Driver& Runtime::driver_named(const std::string& name, const std::string& id) {
  std::vector<std::string> names;
  for (Driver& driver : drivers_) {
    if (driver.plugin.name == name) return driver;
    if (driver.plugin.descriptor.device != nullptr) names.push_back(driver.plugin.name);
  }
  if (const loader::Plugin* plugin = loader_.find(name)) fail_unusable(*plugin, id);
  fail(TENON_NOT_FOUND, "device ", id, " is not usable: there is no plugin called \"", name,
       "\". Plugins found: ", names.empty() ? "none" : absl::StrJoin(names, ", "));
}

Device& Runtime::device(const std::string& typed, const std::string& source) {
  const DeviceName name = parse_device_name(typed, source);
  const std::string id = name.id();
  Device* found = nullptr;
  {
    const StartupLock lock;
    Driver& driver = driver_named(name.plugin, id);
    if (driver.plugin.descriptor.device != nullptr) start({&driver});
    if (driver.rejected) {
      fail(TENON_FAILED, "plugin \"", name.plugin, "\" is rejected: ", driver.rejection);
    }
    if (!usable(driver)) fail_unusable(driver.plugin, id);
    if (name.index >= driver.devices.size()) {
      fail(TENON_NOT_FOUND, "there is no device ", id, ": plugin \"", name.plugin, "\" has ",
           driver.devices.size());
    }
    found = driver.devices[name.index];
  }
  return found->ready();
}

Device& Runtime::default_device() {
  if (Device* known = default_) return *known;
  if (!settings_.device.empty()) {
    try {
      default_ = &device(settings_.device, settings_.device_source);
      return *default_;
    } catch (const Error& error) {
      fail(error.status(), "`", settings_.device_source, "`: ", error.what());
    }
  }
  const auto under_lock = [](const auto& read) {
    const StartupLock lock;
    return read();
  };
  // One driver at a time, so that none is started once a better one has a device.
  for (const bool accept_last_resort : {false, true}) {
    for (Driver* driver : under_lock([&] { return listed_drivers(); })) {
      under_lock([&] {
        start({driver});
        // More may hang. Probed side by side, they cost one deadline in all.
        if (driver->plugin.state == loader::State::kTimedOut) start(listed_drivers());
      });
      for (Device* candidate : driver->devices) {
        if ((accept_last_resort || !last_resort(candidate)) && candidate->try_open()) {
          default_ = candidate;
          return *candidate;
        }
      }
    }
  }
  fail(TENON_NOT_FOUND, "no device is usable: `tenon doctor` says why");
}

Device& Runtime::host_device() {
  if (Device* known = host_) return known->ready();
  std::string name = "host";
  {
    const StartupLock lock;
    const auto found = std::ranges::find_if(drivers_, [](const Driver& driver) {
      return (driver.plugin.descriptor.flags & TENON_PLUGIN_HOST) != 0;
    });
    if (found != drivers_.end()) name = found->plugin.name;
  }
  Device& found = device(name + ":0", "host");
  if (!found.is_host()) fail(TENON_NOT_FOUND, "plugin \"", name, "\" lacks TENON_PLUGIN_HOST");
  host_ = &found;
  return found;
}

}  // namespace tenon::core
