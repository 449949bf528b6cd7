#include "core/src/sync/event_pool.hpp"

namespace tenon::core {

void* EventPool::try_take(bool timed) {
  const std::lock_guard lock(mutex_);
  if (free_[timed].empty()) return nullptr;
  void* event = free_[timed].back();
  free_[timed].pop_back();
  return event;
}

void* EventPool::take(bool timed) {
  if (void* event = try_take(timed)) return event;
  pending_.poll();
  if (void* event = try_take(timed)) return event;
  void* event = nullptr;
  device_.check(device_.tables().event.create(timed ? TENON_EVENT_TIMED : 0, &event),
                "create an event");
  if (event == nullptr) fail(TENON_FAILED, device_.id(), " created a null event");
  return event;
}

bool EventPool::try_put(void* event, bool timed) {
  const std::lock_guard lock(mutex_);
  if (free_[timed].size() >= kMaxFree) return false;
  free_[timed].push_back(event);
  return true;
}

void EventPool::put(void* event, bool timed) {
  // A lost device takes nothing back, but an emulated event is the core's own.
  if (try_put(event, timed) || (device_.gone() && device_.tables().event.native())) return;
  device_.check_or_log(device_.tables().event.destroy(event), "destroy an event");
}

void EventPool::put_when(void* event, bool timed, std::function<bool()> finished) {
  pending_.add([this, event, timed, finished = std::move(finished)](bool) {
    if (device_.gone()) return true;
    if (!device_.may_clean_up() || !finished()) return false;
    put(event, timed);
    return true;
  });
}

}  // namespace tenon::core
