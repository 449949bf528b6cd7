// Which hooks apply to which device, and the kernels of a device after they have.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <string>
#include <vector>

#include "core/src/registry/registry.hpp"
#include "loader/patches.hpp"

namespace tenon::core {

// For a broken hook, which may show at any time. The plugin's devices fail, and its kernels are
// passed over.
void reject(Driver& driver, const std::string& why);

class DevicePatches {
 public:
  static constexpr Floor kFloor = Floor::kRegistry;

  // `listed` are the plugins of TENON_PATCHES, in order.
  DevicePatches(Device& device, const std::vector<Driver*>& listed);

  // The steps of opening a device, in order. A failing hook of the device's own plugin throws.
  // Another's is dropped.
  void patch_own_tables(loader::Tables& tables);
  void patch_kernels_and_others(loader::Tables& tables);

  // The kernel as this device runs it.
  const Kernel& bind(const Kernel& kernel);

  // The plugins that changed anything, in order.
  const std::vector<std::string>& patchers() const { return patchers_; }

 private:
  using Bound = absl::flat_hash_map<const Kernel*, const Kernel*>;

  const Kernel& patch(const Driver& patcher, const Kernel& kernel);
  void apply(Driver& patcher, loader::Tables& tables);
  void record(Driver& patcher, const std::string& what);
  // Rejects the patcher, and throws if that is the device's own plugin.
  void fail_hook(Driver& patcher, const Error& error);

  Device& device_;
  const tenon_patch_target target_;
  std::vector<Driver*> chain_;  // Fixed once the device is open.
  std::vector<std::string> own_slots_;
  std::vector<std::string> patchers_;
  loader::Layers layers_;

  std::mutex mutex_;  // Held while a late kernel goes through the hooks.
  Bound bound_;       // By the kernel as it was registered.
};

// The operator's kernels in the order to try them, as the device's patches have left them.
std::vector<const Kernel*> patched_kernels(const Op& op, const Device& device);

}  // namespace tenon::core
