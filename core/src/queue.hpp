// A plugin's streams and events, owned so that it never sees one destroyed or reused too early.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/src/backlog.hpp"
#include "core/src/device.hpp"

namespace tenon::core {

class Mark;

// A native stream. It is destroyed once nothing refers to it and it is idle.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  // `count` is lowered when a stream of our own has been destroyed. It is null for a wrapped one.
  Queue(Device& device, void* native, std::atomic<uint32_t>* count)
      : device_(device), native_(native), count_(count) {}
  ~Queue();

  Device& device() const { return device_; }
  void* native() const { return native_; }
  bool wrapped() const { return count_ == nullptr; }
  // Work is finished when the call that queued it returns.
  bool immediate() const { return native_ == nullptr; }

  // The driver is capturing on it, for its owner or for a Graph, so it must not be waited for.
  [[gnu::noinline]] bool capturing() const;
  [[gnu::noinline]] void refuse_if_capturing(const char* what) const;
  std::atomic<bool> building_graph{false};

  bool idle() const;
  void synchronize() const;

  // For a mark that has no native event: a number that `passed` accepts once the queue has been
  // seen idle, however busy it is by then.
  uint64_t take_ticket() { return ++tickets_; }
  bool passed(uint64_t ticket) const { return ticket != 0 && ticket <= passed_; }
  void pass(uint64_t ticket) const;

  // Makes later work wait for `mark`, which may be of any device.
  void wait(Mark& mark);

  // Gives the native stream up: a wrapped one to its owner, after waiting for it, and one of our
  // own, on which nothing was ever run, to the plugin. From then on the queue counts as idle.
  void detach();

  // Keeps detach() from finishing. Any thread that walks a device's streams may meet one that its
  // owner is just releasing.
  class Hold {
   public:
    explicit Hold(const Queue& queue) : queue_(queue) { ++queue.holds_; }
    ~Hold() { --queue_.holds_; }
    Hold(const Hold&) = delete;

    // Nothing more may be queued: detach() is waiting for the stream, or has.
    bool closing() const { return queue_.closing_; }
    bool detached() const { return queue_.detached_; }

   private:
    const Queue& queue_;
  };

 private:
  void destroy_when_idle();

  Device& device_;
  void* const native_;
  std::atomic<uint32_t>* const count_;
  std::atomic<bool> closing_{false};
  std::atomic<bool> detached_{false};
  mutable std::atomic<uint32_t> holds_{0};
  std::atomic<uint64_t> tickets_{0};
  mutable std::atomic<uint64_t> passed_{0};
};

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
class Mark {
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

  bool complete() const;
  [[gnu::noinline]] void synchronize() const;
  // complete(), after waiting if `block` is set. A failure counts as "not yet".
  bool settle(bool block) const noexcept;

  void* native() const { return native_; }

 private:
  friend class Queue;
  explicit Mark(std::shared_ptr<Queue> queue)
      : queue_(std::move(queue)), ticket_(queue_->take_ticket()) {}

  void record(void* event, Queue& queue);
  [[gnu::noinline]] void refuse_if_captured(const char* what) const;

  // An emulated event is its stream, and so must not be asked after that has been handed back.
  bool follows_queue() const;
  [[gnu::noinline]] void add_waiter(Queue& waiter);

  std::shared_ptr<Queue> queue_;
  void* native_ = nullptr;
  uint64_t ticket_ = 0;  // 0 with a native event.
  bool timed_ = false;
  bool captured_ = false;  // Recorded in the graph of a wrapped stream's owner, so never pending.
  std::mutex mutex_;
  QueueRefs waiters_;  // Kept only where the event cannot be re-recorded.
};

// Runs `action` once all the marks, of which any may be null, are complete.
void after(Backlog& backlog, Marks marks, std::function<void()> action);

// A device's native events that are free to be recorded.
class EventPool {
 public:
  explicit EventPool(Device& device) : device_(device) {}

  bool can_rerecord() const {
    return (device_.tables().event.abi.flags & TENON_EVENT_TABLE_RERECORD) != 0;
  }

  void* take(bool timed);
  // For an event that is not pending.
  void put(void* event, bool timed);
  // For one that may be, with the marks that follow its waiters.
  void retire(void* event, bool timed, Marks waiters);

  void sweep() { pending_.sweep(false); }

 private:
  static constexpr size_t kMaxFree = 1024;

  bool try_put(void* event, bool timed);
  void* try_take(bool timed);

  Device& device_;
  std::mutex mutex_;
  std::array<std::vector<void*>, 2> free_;  // By whether they are timed.
  Backlog pending_;
};

}  // namespace tenon::core
