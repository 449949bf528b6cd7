#include "conformance/suite/core.hpp"

#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "conformance/protocol.hpp"
#include "conformance/reference/rig.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"
#include "loader/library.hpp"

namespace tenon::conform {
namespace {

// The plugin whose devices the cases get, once the core has started.
std::string& device_owner() {
  static auto* const name = new std::string;
  return *name;
}

void ensure_core() {
  if (!device_owner().empty()) return;
  const std::string& named = settings().device_plugin;
  start_core(identity().has_device ? "" : named.empty() ? "host" : named);
}

}  // namespace

const Identity& identity() {
  static const auto* const known = [] {
    const ChildOutcome child = in_child([] {
      const loader::Plugin& plugin = try_load();
      if (!plugin.accepted()) return std::string();
      const tenon_plugin& descriptor = plugin.descriptor;
      const void* hooks = nullptr;
      if (descriptor.get_plugin_table != nullptr) {
        descriptor.get_plugin_table(descriptor.self, TENON_PATCHES_TABLE, 1, &hooks);
      }
      return absl::StrCat(descriptor.device != nullptr, hooks != nullptr, plugin.name);
    });
    if (child.output.empty()) return new Identity{.has_device = true};
    return new Identity{child.output.substr(2), child.output[0] == '1', child.output[1] == '1'};
  }();
  return *known;
}

void start_core(const std::string& lender) {
  const Identity& plugin = identity();
  const std::string file = settings().file;
  // A search path cannot hold a file with a ":" in its name.
  const bool searchable = file.find(':') == std::string::npos;
  std::string path = searchable ? file : "";
  for (const std::string& other : {lender, std::string("host")}) {
    if (!other.empty() && other != plugin.name) path += ":" + find_plugin(other).string();
  }
  for (const char* variable : {"TENON_PATCHES", "TENON_DISABLE", "TENON_DEVICE"})
    unsetenv(variable);
  const tenon_options options = {
      TENON_SIZED(tenon_options), .flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS,
      .plugin_path = path.c_str(),
      .patches = plugin.has_hooks && !lender.empty() ? plugin.name.c_str() : nullptr,
      .fallback = "allow"};
  step("starting the core");
  optest::require(tenon_init(&options));
  if (!searchable) tenon_plugin_load(file.c_str());  // The load report has any failure.
  device_owner() = lender.empty() ? load_report().name : lender;
  if (device_owner().empty()) device_owner() = "unknown";
}

std::string core_device_id(uint32_t index) {
  ensure_core();
  return absl::StrCat(device_owner(), ":", index);
}

size_t core_device_count() {
  ensure_core();
  uint32_t count = 0;
  tenon_device_list(nullptr, 0, &count);
  std::vector<tenon_device*> devices(count);
  optest::require(tenon_device_list(devices.data(), count, &count));
  return std::ranges::count_if(devices, [](tenon_device* device) {
    return std::string_view(tenon_device_id(device)).starts_with(device_owner() + ":");
  });
}

Device& core_device(uint32_t index) {
  static auto& opened = *new std::map<uint32_t, Device>;
  if (const auto found = opened.find(index); found != opened.end()) return found->second;
  const std::string id = core_device_id(index);
  tenon_device* handle = nullptr;
  step("opening the device through the core");
  if (tenon_device_get(id.c_str(), &handle) != TENON_OK) {
    skip(std::string("the core cannot open the device: ") + tenon_last_error());
  }
  Device& device = opened[index] = tables_over_core(handle);
  device.index = index;
  device.plugin = device_owner();
  device.borrowed = device.plugin != identity().name;
  return device;
}

LoadReport load_report() {
  std::string text;
  optest::require(tenon_report(0, append_to_string, &text));
  const nlohmann::json plugins = nlohmann::json::parse(text).at("plugins");
  // The plugin is first on the search path, or else the last to be loaded.
  const bool searchable = settings().file.string().find(':') == std::string::npos;
  const nlohmann::json& plugin = plugins.at(searchable ? 0 : plugins.size() - 1);
  return {plugin.at("name"), plugin.at("version"), plugin.at("state"), plugin.at("reason")};
}

void describe_plugin() {
  const std::string& named = settings().device_plugin;
  if (identity().has_device && !identity().name.empty() && !named.empty() &&
      named != identity().name) {
    throw std::invalid_argument("--device: expected a device of " + identity().name +
                                ", given one of " + named);
  }
  const std::string id = core_device_id(settings().device_index);
  tenon_device* device = nullptr;
  const bool opened = tenon_device_get(id.c_str(), &device) == TENON_OK;
  const std::string cause = opened ? "" : tenon_last_error();
  if (const size_t count = opened ? 0 : core_device_count();
      count != 0 && settings().device_index >= count) {
    throw std::invalid_argument("--device: " + cause);
  }
  const LoadReport report = load_report();
  send({protocol::kPlugin, report.name, report.version, settings().library, report.state,
        report.reason.empty() ? cause : report.reason});
  if (!opened) return;

  const tenon_device_info* info = nullptr;
  optest::require(tenon_device_describe(device, &info));
  send({protocol::kDevice, id, info->name, info->architecture, info->driver});
  const auto send_state = [&](const char* name) {
    static constexpr std::array kStates = {"absent", "native", "emulated", "patched"};
    tenon_submodule_state state = TENON_SUBMODULE_ABSENT;
    optest::require(tenon_device_submodule(device, name, &state));
    // What a borrowed device brings is not this plugin's.
    if (!identity().has_device && state != TENON_SUBMODULE_PATCHED) state = TENON_SUBMODULE_ABSENT;
    send({protocol::kSubmodule, name, kStates.at(state)});
  };
  Tables().each([&]<class Table>(const Table&) { send_state(Table::kName); });
  send({protocol::kSubmodule, TENON_PATCHES_TABLE, identity().has_hooks ? "native" : "absent"});
}

}  // namespace tenon::conform
