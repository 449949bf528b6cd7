// A plugin's stream, owned so that the plugin never sees it destroyed too early.
#pragma once

#include <atomic>
#include <memory>

#include "core/src/device/device.hpp"

namespace tenon::core {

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
  // It cannot be interrupted, as wait_for() can.
  void synchronize() const;
  // It finished all its work and went back to its owner, who may have destroyed it.
  bool drained() const { return drained_; }

  // For a mark that has no native event: a number that `passed` accepts once the queue has been
  // seen idle, however busy it is by then.
  uint64_t take_ticket() { return ++tickets_; }
  bool passed(uint64_t ticket) const { return ticket != 0 && ticket <= passed_; }
  void pass(uint64_t ticket) const;

  // Gives the native stream up: a wrapped one to its owner, after waiting for it, and one of our
  // own, on which nothing was ever run, to the plugin. From then on the queue counts as idle.
  void detach();

  // For a wrapped one: while it is suspended the native stream is left alone, and `relief`, which
  // has been made to wait for it, answers for it. Every suspension has the same relief.
  void suspend(const std::shared_ptr<Queue>& relief);
  void resume() { suspended_ = false; }

  // Keeps detach() and suspend() from finishing. Any thread that walks a device's streams may meet
  // one that its owner is just releasing.
  class Hold {
   public:
    explicit Hold(const Queue& queue) : queue_(queue) { ++queue.holds_; }
    ~Hold() { --queue_.holds_; }
    Hold(const Hold&) = delete;

    // Nothing more may be queued: detach() is waiting for the stream, or has.
    bool closing() const { return queue_.closing_; }
    bool detached() const { return queue_.detached_; }
    bool suspended() const { return queue_.suspended_; }
    // For a suspended queue.
    const std::shared_ptr<Queue>& relief() const { return queue_.relief_; }
    // The stream to query or wait for.
    void* native() const { return queue_.suspended_ ? queue_.relief_->native_ : queue_.native_; }

   private:
    const Queue& queue_;
  };

 private:
  void destroy_when_idle();
  // Sets the flag, and waits for the holds that may not have seen it.
  void announce(std::atomic<bool>& flag);

  Device& device_;
  void* const native_;
  std::atomic<uint32_t>* const count_;
  std::atomic<bool> closing_{false};
  std::atomic<bool> detached_{false};
  std::atomic<bool> drained_{false};
  std::atomic<bool> suspended_{false};
  std::shared_ptr<Queue> relief_;  // Set once, before the first suspension.
  mutable std::atomic<uint32_t> holds_{0};
  std::atomic<uint64_t> tickets_{0};
  mutable std::atomic<uint64_t> passed_{0};
};

}  // namespace tenon::core
