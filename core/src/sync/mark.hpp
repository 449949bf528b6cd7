// Points in queues, and what waits for them. The plugin never sees an event reused too early.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/src/base/spin_lock.hpp"
#include "core/src/sync/queue.hpp"

namespace tenon::core {

class Mark;
using Marks = std::vector<std::shared_ptr<Mark>>;

// Queues that have had work on something. It keeps none alive: a released stream holds its queue
// until its work has finished, so one that is gone has nothing pending.
class QueueRefs {
 public:
  bool empty() const { return queues_.empty(); }
  void add(const std::shared_ptr<Queue>& queue);
  // They follow the work now queued on each, but for `except`.
  Marks marks(const Queue* except = nullptr) const;

 private:
  std::vector<std::weak_ptr<Queue>> queues_;
};

// A point in a queue: one record of a native event.
class alignas(kCacheLine) Mark {
 public:
  // Records an event, or throws.
  Mark(std::shared_ptr<Queue> queue, bool timed);
  ~Mark();
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;

  // For the core's own use, which cannot fail: where no event can be recorded, the mark is complete
  // when the queue is idle. Null stands for a mark that is complete already.
  static std::shared_ptr<Mark> on(const std::shared_ptr<Queue>& queue);

  // Moves the mark, which nothing else refers to. False if the plugin cannot record an event twice.
  bool try_move(const std::shared_ptr<Queue>& queue);

  // Makes later work on `waiter`, which may be of any device, wait for the mark.
  void make_wait(Queue& waiter);

  bool complete() const;
  [[gnu::noinline]] void synchronize() const;
  // For clean-up: complete(), after waiting if `block` is set. A failure counts as "not yet", and
  // so does a mark that cannot be asked about now. It throws only if the wait is interrupted.
  bool settle(bool block) const;

  void* native() const { return native_; }

 private:
  explicit Mark(std::shared_ptr<Queue> queue)
      : queue_(std::move(queue)), ticket_(queue_->take_ticket()) {}

  void record(void* event, Queue& queue);
  [[gnu::noinline]] void refuse_if_captured(const char* what) const;
  // Throws if the driver forbids using the event, as its stream is capturing now.
  [[gnu::noinline]] void refuse_if_locked(const char* what) const;
  // Without asking the driver.
  bool known_complete() const;
  void note_complete() const;

  // An emulated event is its stream, and so must not be asked after that has been handed back.
  bool follows_queue() const;
  [[gnu::noinline]] void add_waiter(Queue& waiter);

  std::shared_ptr<Queue> queue_;
  void* native_ = nullptr;
  uint64_t ticket_ = 0;  // 0 with a native event.
  bool timed_ = false;
  bool captured_ = false;  // Recorded in the graph of a wrapped stream's owner, so never pending.
  mutable std::atomic<bool> seen_complete_{false};
  std::mutex mutex_;
  QueueRefs waiters_;  // Kept only where the event cannot be re-recorded.
};

// Blocks until the work now on `queue` has finished, or this thread is interrupted.
void wait_for(const std::shared_ptr<Queue>& queue);

// Drops the marks that settle() and those that are null. True if none is left.
bool all_settled(Marks& marks, bool block);

// Runs `action` once all the marks, of which any may be null, are complete.
void after(Backlog& backlog, Marks marks, std::function<void()> action);

}  // namespace tenon::core
