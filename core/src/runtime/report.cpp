// What the core says about itself in JSON: the load report, and the choice of a kernel.
#include <array>
#include <nlohmann/json.hpp>

#include "core/src/device/device.hpp"
#include "core/src/dispatch/plan.hpp"
#include "core/src/dispatch/planner.hpp"
#include "core/src/runtime/runtime.hpp"

namespace tenon::core {
namespace {

using Json = nlohmann::ordered_json;

// Paths and plugins' text are bytes. What is not UTF-8 becomes U+FFFD, and what is not ASCII is
// escaped, so the result is safe on a terminal too.
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void describe_devices(const Driver& driver, Json& entry) {
  static constexpr std::array kStates = {"absent", "native", "emulated", "patched"};
  for (const std::string& note : driver.notes) entry["notes"].push_back(note);
  for (Device* device : driver.devices) {
    entry["devices"].push_back(
        {{"id", device->id()}, {"name", device->info().name}, {"error", device->failure()}});
    if (!device->opened()) continue;
    // The plugin's row is that of its first open device. Notes tell where another differs.
    for (const Submodule& table : device->submodules()) {
      Json& shown = entry["submodules"][table.name];
      if (shown.is_null()) shown = kStates[table.state];
      if (shown == kStates[table.state] && table.reason.empty()) continue;
      entry["notes"].push_back(absl::StrCat(device->id(), ": ", table.name, " is ",
                                            kStates[table.state], table.reason.empty() ? "" : ": ",
                                            table.reason));
    }
  }
}

void describe_patches(const Driver& driver, bool listed, Json& entry) {
  const std::lock_guard lock(table_mutex());
  entry["patches"] = driver.patches;
  if (driver.rejected) {
    entry["state"] = loader::state_name(loader::State::kRejected);
    entry["reason"] = driver.rejection;
    entry["advice"] = "Report this to the plugin's authors, or list it in TENON_DISABLE.";
  } else if (driver.hooks && driver.patches.empty() && (listed || driver.devices.empty())) {
    entry["notes"].push_back(listed ? "its hooks have patched nothing so far"
                                    : "its hooks apply to others when TENON_PATCHES lists it");
  }
}

Json describe(const loader::Plugin& plugin) {
  const char* version = plugin.descriptor.version;
  return {{"name", plugin.name},
          {"path", plugin.path.string()},
          {"manifest", plugin.manifest.string()},
          {"version", version != nullptr ? version : ""},
          {"state", loader::state_name(plugin.state)},
          {"reason", plugin.reason},
          {"advice", plugin.advice},
          {"started", plugin.started},
          {"devices", Json::array()},
          {"submodules", Json::object()},
          {"notes", plugin.notes},
          {"patches", Json::array()}};
}

Json describe(const Settings& settings) {
  return {{"device", settings.device},
          {"fallback", word_for(settings.fallback)},
          {"disable", settings.loader.disabled},
          {"patches", settings.patches},
          {"probe_timeout_ms", settings.loader.probe_timeout.count()},
          {"cache_dir", settings.cache_dir.string()},
          {"log", log_level_word(settings.log_level)},
          {"dependent_launch", settings.dependent_launch}};
}

}  // namespace

std::string Runtime::report(bool open_devices) {
  if (open_devices && unknown_patchers_.empty()) {
    for (Device* device : list_devices()) device->try_open();
  }
  const StartupLock lock;
  Json report = {{"version", tenon_version()},
                 {"abi", absl::StrCat(TENON_ABI_MAJOR, ".", TENON_ABI_MINOR)},
                 {"settings", describe(settings_)},
                 {"errors", Json::array()},
                 {"searched", Json::array()},
                 {"plugins", Json::array()}};
  for (const loader::Location& place : loader_.searched()) {
    report["searched"].push_back(
        {{"path", place.path.string()}, {"origin", place.origin}, {"note", place.note}});
  }
  for (const loader::Plugin* plugin : loader_.plugins()) {
    Json entry = describe(*plugin);
    for (const Driver& driver : drivers_) {
      if (&driver.plugin != plugin) continue;
      describe_devices(driver, entry);
      describe_patches(driver, std::ranges::count(patchers_, &driver) != 0, entry);
    }
    report["plugins"].push_back(std::move(entry));
  }
  for (const std::string& name : unknown_patchers_) {
    report["errors"].push_back(absl::StrCat("TENON_PATCHES lists \"", name, "\", and no plugin of ",
                                            "that name has patch hooks. No device opens until ",
                                            "that is corrected"));
  }
  return json_text(report);
}

std::string explanation_json(const Op& op, const Device& device, const Explanation& explanation) {
  Json json = {
      {"op", op.name()},
      {"version", op.version()},
      {"device", device.id()},
      {"runs_on", explanation.runs_on != nullptr ? Json(explanation.runs_on->id()) : Json()},
      {"reason", explanation.reason},
      {"candidates", Json::array()}};
  for (const Verdict& verdict : explanation.verdicts) {
    json["candidates"].push_back(
        {{"name", verdict.kernel->name},
         {"source", verdict.kernel->source},
         {"priority", verdict.kernel->abi.priority},
         {"decomposition", (verdict.kernel->abi.flags & TENON_KERNEL_DECOMPOSITION) != 0},
         {"device", verdict.device->id()},
         {"verdict", verdict.outcome},
         {"reason", verdict.reason}});
  }
  return json_text(json);
}

}  // namespace tenon::core
