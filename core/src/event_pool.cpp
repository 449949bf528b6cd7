#include "core/src/event_pool.hpp"

#include "loader/failure.hpp"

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
  device_.tolerate(device_.tables().event.destroy(event), "destroy an event");
}

bool EventPool::has_finished(void* event, const Queue& queue) noexcept {
  const loader::EventTable& table = device_.tables().event;
  const Queue::Hold hold(queue);
  if (!table.native() || queue.drained()) return true;
  // Its owner may have destroyed a suspended stream, or be capturing on it.
  return device_.finished(guard(loader::fail, [&]() -> tenon_status {
    if (hold.suspended()) return queue.idle() ? TENON_OK : TENON_NOT_READY;
    return queue.capturing() ? TENON_NOT_READY : table.query(event);
  }));
}

void EventPool::retire(void* event, bool timed, const std::shared_ptr<Queue>& queue,
                       Marks waiters) {
  if (can_rerecord() && try_put(event, timed)) return;
  pending_.add([this, event, timed, queue, waiters = std::move(waiters)](bool) mutable {
    if (device_.gone()) return true;
    if (!device_.may_clean_up() || !has_finished(event, *queue)) return false;
    if (!all_settled(waiters, false)) return false;
    put(event, timed);
    return true;
  });
}

}  // namespace tenon::core
