// An event as the user knows it: whichever record is in force.
#pragma once

#include <memory>
#include <mutex>

#include "core/src/base/spin_lock.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

class alignas(kCacheLine) Event : public std::enable_shared_from_this<Event> {
 public:
  Event(Device& device, uint32_t flags);

  Device& device() const { return device_; }

  void record(Stream& stream);
  void make_wait(Stream& stream);
  // The usual case of each, on a plain stream of this device that only Tenon queues on. False if
  // they did nothing, and the general one is needed.
  bool try_record(Stream& stream);
  bool try_make_wait(Stream& stream);
  bool query();
  void synchronize();

  // False while either is pending.
  static bool elapsed(Event& start, Event& end, int64_t& nanoseconds);

 private:
  // A record that is used outside the lock. It takes the lock once more at its end, which orders
  // that use before a record() that finds itself the mark's only owner, and moves it.
  struct Borrowed {
    ~Borrowed() { const std::lock_guard lock(event.mutex_); }

    Event& event;
    const std::shared_ptr<Mark> mark;  // Null if there is none.
    const FaultWatches watches;
  };

  // The record in force, for the host to look at.
  Borrowed borrow(const char* what);
  // The same, under the lock and with no check.
  Borrowed share();

  Device& device_;
  const bool timed_;
  SpinLock mutex_;
  // The mark's queue and event, while recording there again, or waiting, takes just the driver's
  // call: the mark is not shared, has no fault behind it, and needs no other upkeep.
  const Queue* simple_queue_ = nullptr;
  void* simple_event_ = nullptr;
  // A record is one or the other.
  std::shared_ptr<Mark> mark_;
  std::weak_ptr<Capture> capture_;
  bool captured_ = false;
  FaultWatches watches_;  // The work before the mark.
};

}  // namespace tenon::core
