// The "validate" patch: reports misuse of memory and streams. docs/patches.md describes it.
#include <tenon/plugin/pinned.h>
#include <unistd.h>

#include "plugins/common/patch.hpp"
#include "plugins/patches/validate/checker.hpp"

namespace tenon::validate {
namespace {

// Never destroyed, as calls may come during exit. A forked child starts its own.
Checker* checker = nullptr;
pid_t owner = 0;

struct Watched {
  Checker& all;
  const tenon_patch_target& target;
  plugin::Original<tenon_device_table> device;
  plugin::Original<tenon_pinned_table> pinned;

  void begin(const tenon_activity& activity) { all.begin(target, activity); }
  void end(const tenon_activity& activity, tenon_status status) {
    all.end(target, activity, status);
  }
};

template <auto Table>
tenon_status free_in_driver(Watched& watched, void* address) {
  watched.all.forget_freed(watched.target);
  return (watched.*Table).table->free((watched.*Table).self, address);
}

void patch_device(const tenon_patch_target& target, tenon_draft& draft) {
  static constexpr tenon_device_table kDevice = {
      TENON_SIZED(tenon_device_table), .free = plugin::slot<free_in_driver<&Watched::device>>};
  static constexpr tenon_pinned_table kPinned = {
      TENON_SIZED(tenon_pinned_table), .free = plugin::slot<free_in_driver<&Watched::pinned>>};
  if (std::exchange(owner, getpid()) != getpid()) checker = new Checker;
  auto* watched =
      new Watched{*checker, target, {draft, TENON_DEVICE_TABLE}, {draft, TENON_PINNED_TABLE}};
  draft.replace(&draft, TENON_DEVICE_TABLE, &kDevice, watched);
  draft.replace(&draft, TENON_PINNED_TABLE, &kPinned, watched);
  plugin::add_observer(draft, *watched);
}

// After the program's own globals have freed what they hold.
[[gnu::destructor]] void report_leaks() {
  if (owner == getpid()) checker->report_leaks();
}

constexpr tenon_plugin kPlugin = {TENON_PLUGIN_HEADER, .name = "validate",
                                  .version = TENON_PLUGIN_VERSION,
                                  .get_plugin_table = plugin::get_patches<patch_device>};

}  // namespace
}  // namespace tenon::validate

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  return tenon::plugin::enter(host, tenon::validate::kPlugin, plugin);
}
