// A device's native events that are free to be recorded.
#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <vector>

#include "core/src/device/device.hpp"

namespace tenon::core {

class EventPool {
 public:
  static constexpr Floor kFloor = Floor::kSync;

  explicit EventPool(Device& device) : device_(device) {}

  bool can_rerecord() const {
    return (device_.tables().event.abi.flags & TENON_EVENT_TABLE_RERECORD) != 0;
  }

  void* take(bool timed);
  // For an event that is not pending.
  void put(void* event, bool timed);
  // The same, but false if the pool is full.
  bool try_put(void* event, bool timed);
  // For one that may be pending.
  void put_when(void* event, bool timed, std::function<bool()> finished);

  void sweep() { pending_.sweep(false); }

 private:
  static constexpr size_t kMaxFree = 1024;

  void* try_take(bool timed);

  Device& device_;
  std::mutex mutex_;
  std::array<std::vector<void*>, 2> free_;  // By whether they are timed.
  Backlog pending_;
};

}  // namespace tenon::core
