// A device's native events that are free to be recorded.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "core/src/mark.hpp"

namespace tenon::core {

class EventPool {
 public:
  explicit EventPool(Device& device) : device_(device) {}

  bool can_rerecord() const {
    return (device_.tables().event.abi.flags & TENON_EVENT_TABLE_RERECORD) != 0;
  }

  void* take(bool timed);
  // For an event that is not pending.
  void put(void* event, bool timed);
  // For one that may be, with its queue, which some drivers read through it, and the marks that
  // follow its waiters.
  void retire(void* event, bool timed, const std::shared_ptr<Queue>& queue, Marks waiters);

  void sweep() { pending_.sweep(false); }

 private:
  static constexpr size_t kMaxFree = 1024;

  bool has_finished(void* event, const Queue& queue) noexcept;
  bool try_put(void* event, bool timed);
  void* try_take(bool timed);

  Device& device_;
  std::mutex mutex_;
  std::array<std::vector<void*>, 2> free_;  // By whether they are timed.
  Backlog pending_;
};

}  // namespace tenon::core
