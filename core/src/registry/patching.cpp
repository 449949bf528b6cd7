#include "core/src/registry/patching.hpp"

#include <absl/strings/str_join.h>

namespace tenon::core {
namespace {

thread_local bool in_kernel_hook = false;

}  // namespace

void reject(Driver& driver, const std::string& why) {
  {
    const std::lock_guard lock(table_mutex());
    if (driver.rejected) return;
    driver.rejection = why;
    driver.rejected = true;  // From now on `devices` does not change.
  }
  const Error error(TENON_FAILED,
                    absl::StrCat("plugin \"", driver.plugin.name, "\" is rejected: ", why));
  log(TENON_LOG_WARN, error.what());
  for (Device* device : driver.devices) device->disable(error);
  forget_kernel_choices();
}

DevicePatches::DevicePatches(Device& device, const std::vector<Driver*>& listed)
    : device_(device),
      target_{TENON_SIZED(tenon_patch_target),
              .flags = device.is_host() ? uint32_t{TENON_PLUGIN_HOST} : 0,
              .plugin = device.driver().plugin.name.c_str(),
              .id = device.id().c_str(),
              .device = device.handle(),
              .info = &device.info()} {
  Driver& own = device.driver();
  if (own.hooks) chain_.push_back(&own);
  for (Driver* other : listed) {
    if (other == &own || !other->hooks || other->rejected) continue;
    const std::string target = other->hooks->target();
    if (target.empty() || target == own.plugin.name) chain_.push_back(other);
  }
}

void DevicePatches::fail_hook(Driver& patcher, const Error& error) {
  reject(patcher, error.what());
  if (&patcher == &device_.driver()) device_.ready();  // It has failed with its plugin.
}

void DevicePatches::record(Driver& patcher, const std::string& what) {
  const std::string line = absl::StrCat(patcher.plugin.name, " patched ", device_.id(), ": ", what);
  log(TENON_LOG_INFO, line);
  const std::lock_guard lock(table_mutex());
  patcher.patches.push_back(line);
  if (&patcher != &device_.driver()) device_.driver().patches.push_back(line);
}

void DevicePatches::patch_own_tables(loader::Tables& tables) {
  Driver& own = device_.driver();
  try {
    if (own.hooks) own_slots_ = own.hooks->patch_device(target_, true, tables, layers_);
  } catch (const Error& error) {
    fail_hook(own, error);
  }
}

const Kernel& DevicePatches::patch(const Driver& patcher, const Kernel& kernel) {
  const auto given =
      patcher.hooks ? patcher.hooks->patch_kernel(target_, kernel.abi) : std::nullopt;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): kernels are never destroyed.
  if (!given) return kernel;
  // Its `op` and `device_type` go on pointing into the registered kernel.
  const auto patched = std::make_shared<Kernel>(kernel);
  if (given->name != nullptr) patched->name = given->name;
  patched->source += ", patched by " + patcher.plugin.name;
  patched->abi.name = patched->name.c_str();
  patched->abi.source = patched->source.c_str();
  patched->abi.flags = given->flags;
  patched->abi.self = given->self;
  patched->abi.prepare = given->prepare;
  patched->abi.run = given->run;
  patched->abi.release = given->release;
  layers_.push_back(patched);
  return *patched;
}

// The tables and every kernel so far are one draft.
void DevicePatches::apply(Driver& patcher, loader::Tables& tables) {
  loader::Tables draft = tables;
  std::vector<std::string> changes = std::exchange(own_slots_, {});
  if (&patcher != &device_.driver() && patcher.hooks) {
    changes = patcher.hooks->patch_device(target_, false, draft, layers_);
  }
  Bound kernels = bound_;
  size_t changed = 0;
  for (const Kernel* registered : all_kernels_for(device_)) {
    const auto found = kernels.find(registered);
    if (found == kernels.end()) continue;  // Registered just now: bind() will see to it.
    const Kernel* before = std::exchange(found->second, &patch(patcher, *found->second));
    changed += found->second != before ? 1 : 0;
  }
  tables = std::move(draft);
  bound_ = std::move(kernels);
  if (changed != 0) {
    changes.push_back(absl::StrCat(changed, changed == 1 ? " kernel" : " kernels"));
  }
  if (changes.empty()) return;
  patchers_.push_back(patcher.plugin.name);
  record(patcher, absl::StrJoin(changes, ", "));
}

void DevicePatches::patch_kernels_and_others(loader::Tables& tables) {
  if (chain_.empty()) return;
  for (const Kernel* kernel : all_kernels_for(device_)) bound_[kernel] = kernel;
  for (Driver* patcher : chain_) {
    try {
      apply(*patcher, tables);
    } catch (const Error& error) {
      fail_hook(*patcher, error);
    }
  }
}

const Kernel& DevicePatches::bind(const Kernel& kernel) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): kernels are never destroyed.
  if (chain_.empty()) return kernel;
  if (in_kernel_hook) fail(TENON_INVALID_STATE, "a patch hook called an operator");
  const auto serial = device_.serialize();
  const std::lock_guard lock(mutex_);
  if (const auto found = bound_.find(&kernel); found != bound_.end()) return *found->second;
  const Kernel* patched = &kernel;
  for (Driver* patcher : chain_) {
    if (patcher->rejected) continue;
    try {
      in_kernel_hook = true;
      const Kernel* before = std::exchange(patched, &patch(*patcher, *patched));
      in_kernel_hook = false;
      if (patched != before) record(*patcher, "a kernel for " + kernel.op);
    } catch (const Error& error) {
      in_kernel_hook = false;
      fail_hook(*patcher, error);
    }
  }
  return *(bound_[&kernel] = patched);
}

std::vector<const Kernel*> patched_kernels(const Op& op, const Device& device) {
  std::vector<const Kernel*> kernels = op.kernels_for(device);
  for (const Kernel*& kernel : kernels) kernel = &device.part<DevicePatches>().bind(*kernel);
  return kernels;
}

}  // namespace tenon::core
