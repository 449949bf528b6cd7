// The device under test, as a set of tables.
//
// On the direct route they are the plugin's own, after its own hooks, with nothing emulated. On the
// core's route they call the core's API, so that one case can run both ways.
#pragma once

#include <atomic>
#include <string>

#include "conformance/suite/host.hpp"
#include "loader/patches.hpp"

namespace tenon::conform {

using loader::Tables;

// The bytes of a device that the suite has allocated.
struct Usage {
  std::atomic<uint64_t> now = 0;
  std::atomic<uint64_t> most = 0;
};

struct Device {
  uint32_t index = 0;
  std::string id;
  std::string plugin;
  tenon_device_info info{};  // With its defaults filled in.
  void* native = nullptr;    // What `open` gave. On the core's route, the core's handle.
  Tables tables;
  bool is_host = false;
  // It belongs to another plugin, as the one under test brings only patches or kernels.
  bool borrowed = false;
  std::shared_ptr<Usage> usage = std::make_shared<Usage>();

  // What a plugin is given as its tenon_device.
  tenon_device* handle() { return reinterpret_cast<tenon_device*>(this); }
  bool thread_safe() const { return (info.flags & TENON_DEVICE_THREAD_SAFE) != 0; }
  bool computes(tenon_dtype dtype) const;
  // Whether it has queues for so many streams at one time.
  bool has_queues(uint32_t count) const;
  // Whether one allocation of this size can leave the greater part of the memory free.
  bool has_room(uint64_t bytes) const;
};

// Each of these skips the case if there is no such device.
Device& chosen_device();
// The next device of the same plugin.
Device& second_device();

// Skips the case unless the plugin provides or patches the table. What the core emulates is tested
// too, and credited as such.
void need_table(const Device& device, const loader::TableState& table, const char* name);

template <class Table>
Device& device_with(Table Tables::* table) {
  Device& device = chosen_device();
  need_table(device, device.tables.*table, Table::kName);
  return device;
}
inline Device& own_device() { return device_with(&Tables::device); }

// For when the device has run out of memory. Abandons the case if that is no fault, as it was asked
// for more than it is known to have room for. Otherwise it returns.
void excuse_a_small_device(const Device& device, uint64_t bytes);

// Skips the case unless the device has that many queues.
void need_queues(const Device& device, uint32_t count);

}  // namespace tenon::conform
