#include "conformance/suite/device.hpp"

#include <algorithm>

#include "conformance/suite/core.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {

bool Device::computes(tenon_dtype dtype) const {
  return std::count(info.dtypes, info.dtypes + info.dtype_count, dtype) > 0;
}

bool Device::has_queues(uint32_t count) const {
  return tables.stream.create && (info.max_queues == 0 || info.max_queues >= count);
}

bool Device::has_room(uint64_t bytes) const {
  return (info.max_allocation_bytes == 0 || info.max_allocation_bytes >= bytes) &&
         (info.memory_bytes == 0 || info.memory_bytes / 2 > bytes);
}

Device& chosen_device() {
  const uint32_t index = settings().device_index;
  return route() == kCore ? core_device(index) : direct_device(index);
}

Device& second_device() {
  const bool direct = route() != kCore;
  const size_t count = direct ? started_plugin().devices.size() : core_device_count();
  const auto index = static_cast<uint32_t>((chosen_device().index + 1) % count);
  if (count < 2) skip("the plugin has only one device");
  return direct ? direct_device(index) : core_device(index);
}

void need_table(const Device& device, const loader::TableState& table, const char* name) {
  if (device.borrowed && !table.patched) {
    skip(route() == kCore ? absl::StrCat("the plugin leaves the \"", name, "\" table alone")
                          : "the plugin has no device of its own");
  }
  if (table.provider == loader::Provider::kAbsent) {
    skip(absl::StrCat("the device has no \"", name, "\" table", table.reason.empty() ? "" : ": ",
                      table.reason));
  }
  if (table.provider == loader::Provider::kEmulated) credit(Worker::kEmulated);
}

void excuse_a_small_device(const Device& device, uint64_t bytes) {
  // One that does not state its size has what it has given before, and surely a few pages.
  constexpr uint64_t kLeastMemory = uint64_t{64} << 10;
  const uint64_t size = device.info.memory_bytes != 0
                            ? device.info.memory_bytes
                            : std::max(device.usage->most.load(), kLeastMemory);
  if (!device.has_room(bytes) || device.usage->now + bytes >= size / 2) {
    abandon("the device has too little memory");
  }
}

void need_queues(const Device& device, uint32_t count) {
  if (!device.tables.stream.create) skip("the device has no \"stream\" table");
  if (!device.has_queues(count)) skip(absl::StrCat("the device has fewer than ", count, " queues"));
}

}  // namespace tenon::conform
