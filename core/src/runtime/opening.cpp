#include "core/src/runtime/opening.hpp"

#include "core/src/base/settings.hpp"
#include "core/src/device/emulation.hpp"
#include "core/src/memory/allocator.hpp"
#include "core/src/registry/patching.hpp"
#include "core/src/stream/activity.hpp"
#include "core/src/stream/stream_set.hpp"
#include "core/src/sync/event_pool.hpp"

namespace tenon::core {

void finish_opening(Device& device, loader::Tables& tables, const std::vector<Driver*>& patchers) {
  device.dependent_launch = settings().dependent_launch;
  auto& patches = device.attach<DevicePatches>(patchers);
  patches.patch_own_tables(tables);
  device.serialize_slots();
  register_plugin_kernels(tables.kernels, device.driver(), &device);
  emulate_missing(tables);
  patches.patch_kernels_and_others(tables);
  if (tables.observer.begin) any_observer = true;
  device.attach<Allocator>();
  device.attach<EventPool>();
  device.attach<StreamSet>();
}

}  // namespace tenon::core
