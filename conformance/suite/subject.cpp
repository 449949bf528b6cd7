#include "conformance/suite/subject.hpp"

#include <map>

#include "conformance/suite/settings.hpp"
#include "loader/library.hpp"

namespace tenon::conform {
namespace {

loader::Plugin* load_library(const std::filesystem::path& path) {
  step("loading the library, and tenon_plugin_entry");
  auto* plugin = new loader::Plugin{.path = path, .state = loader::State::kLoaded};
  loader::open_library(*plugin, host_table());
  if (plugin->accepted()) plugin->name = plugin->descriptor.name;
  return plugin;
}

loader::Plugin* load_lender() {
  const std::string name = settings().device_plugin.empty() ? "host" : settings().device_plugin;
  const std::filesystem::path path = find_plugin(name);
  if (!path.empty()) return load_library(path);
  return new loader::Plugin{.name = name, .reason = "there is no plugin called " + name};
}

// The loader's draft is of this version. This stands between the two, to give the hook a skewed
// one.
struct DraftProxy {
  static inline tenon_patches_table hooks;
  static inline tenon_draft* draft;

  static tenon_status patch_device(void* self, const tenon_patch_target* target,
                                   tenon_draft* given) {
    draft = given;
    const auto proxy = skewed(tenon_draft{
        .original = [](tenon_draft*, auto... args) { return draft->original(draft, args...); },
        .replace = [](tenon_draft*, auto... args) { return draft->replace(draft, args...); }});
    return hooks.patch_device(self, target, proxy.get());
  }

  static tenon_status get_table(void* self, const char* name, uint32_t version,
                                const void** table) {
    static tenon_patches_table proxied;
    const tenon_status status = try_load().descriptor.get_plugin_table(self, name, version, table);
    if (status != TENON_OK || *table == nullptr) return status;
    proxied = hooks = loader::read_sized(static_cast<const tenon_patches_table*>(*table), "hooks");
    if (hooks.patch_device != nullptr) proxied.patch_device = patch_device;
    *table = &proxied;
    return TENON_OK;
  }
};

void run_own_hooks(loader::Plugin plugin, Opened& opened) {
  Device& device = opened.device;
  if (&try_load() == &try_start() && plugin.descriptor.get_plugin_table != nullptr) {
    plugin.descriptor.get_plugin_table = DraftProxy::get_table;
  }
  opened.target =
      skewed(tenon_patch_target{.flags = device.is_host ? uint32_t{TENON_PLUGIN_HOST} : 0,
                                .plugin = device.plugin.c_str(),
                                .id = device.id.c_str(),
                                .device = device.handle(),
                                .info = &device.info});
  try {
    step("patches.patch_device");
    opened.hooks = loader::Hooks::of(plugin);
    if (opened.hooks)
      opened.hooks->patch_device(*opened.target, true, device.tables, opened.layers);
  } catch (const Error& error) {
    opened.hook_failure = error.what();
  }
}

}  // namespace

loader::Plugin& try_load() {
  static loader::Plugin* const plugin = load_library(settings().library);
  return *plugin;
}

loader::Plugin& loaded_plugin() {
  if (!try_load().accepted()) skip("the plugin does not load: " + try_load().reason);
  return try_load();
}

loader::Plugin& try_start() {
  static loader::Plugin* const owner =
      loaded_plugin().descriptor.device != nullptr ? &loaded_plugin() : load_lender();
  if (!std::exchange(owner->started, true) && owner->accepted()) {
    step("device.count and device.describe");
    loader::start_driver(*owner);
  }
  return *owner;
}

loader::Plugin& started_plugin() {
  if (try_start().devices.empty()) skip("there is no device: " + try_start().reason);
  return try_start();
}

Opened& try_open(uint32_t index) {
  static auto& all = *new std::map<uint32_t, Opened>;
  const loader::Plugin& plugin = started_plugin();
  if (index >= plugin.devices.size()) skip(absl::StrCat("there is no device ", index));
  const auto [place, is_new] = all.try_emplace(index);
  Opened& opened = place->second;
  if (!is_new) return opened;

  Device& device = opened.device;
  device = {.index = index,
            .id = absl::StrCat(plugin.name, ":", index),
            .plugin = plugin.name,
            .info = plugin.devices[index],
            .is_host = index == 0 && (plugin.descriptor.flags & TENON_PLUGIN_HOST) != 0,
            .borrowed = &plugin != &try_load()};
  const Answer answer = attempt("device.open", [&] {
    return plugin.device_table.open(plugin.descriptor.self, index, &device.native);
  });
  if (!answer.ok()) {
    opened.open_failure = answer.text();
    return opened;
  }
  step("get_table");
  device.tables = loader::fetch_tables(plugin, device.native);
  run_own_hooks(plugin, opened);
  return opened;
}

Device& direct_device(uint32_t index) {
  Opened& opened = try_open(index);
  const std::string failure = opened.open_failure + opened.hook_failure;
  if (!failure.empty()) skip(opened.device.id + " does not open: " + failure);
  return opened.device;
}

Answer ask_for_table(const Device* device, const char* name, uint32_t version, const void** table) {
  const tenon_plugin& plugin = loaded_plugin().descriptor;
  *table = nullptr;
  if (device != nullptr && plugin.get_table != nullptr) {
    return attempt("get_table", [&] {
      return plugin.get_table(plugin.self, device->native, name, version, table);
    });
  }
  if (device != nullptr || plugin.get_plugin_table == nullptr) return {};
  return attempt("get_plugin_table",
                 [&] { return plugin.get_plugin_table(plugin.self, name, version, table); });
}

void expect_whole_table(const loader::TableState& table, const char* name) {
  if (table.native()) return;
  const void* offered = nullptr;
  if (ask_for_table(&own_device(), name, loader::kTableVersion, &offered).ok() &&
      offered != nullptr) {
    breach(absl::StrCat("the \"", name, "\" table"), "a table that the core can use", table.reason);
  }
  need_table(own_device(), table, name);
}

}  // namespace tenon::conform
