// A device's counter of ticks wraps, after as little as four minutes. The host's clock tells how
// often it has between two timestamps, if it knows roughly when each was written. So a thread looks
// at the pending ones several times in each turn of the counter.
#pragma once

#include <chrono>
#include <set>

#include "plugins/level_zero/signal.hpp"

namespace tenon::level_zero {

// One device's. It is never destroyed, and any thread may call.
class Timer {
 public:
  using Clock = std::chrono::steady_clock;

  // A timed record. The device writes its timestamp between the two times.
  struct Reading {
    SharedSignal signal;
    Clock::time_point earliest;
    Clock::time_point latest;  // Once it is no longer pending.
  };

  explicit Timer(const ze_device_properties_t& properties);

  // Makes `reading` stand for a record that was queued after `before`. Forget it before it dies.
  void follow(Reading& reading, SharedSignal signal, Clock::time_point before);
  void forget(Reading& reading);

  // Both have fired. It is negative if `end` came first, and it throws if it cannot be told.
  int64_t nanoseconds_between(Reading& start, Reading& end);

 private:
  bool exists() const { return bits_ != 0 && bits_ <= 64 && tick_ != 0; }
  double turn() const;  // In nanoseconds.
  void watch();

  uint32_t bits_;
  double tick_ = 0;   // In nanoseconds.
  double drift_ = 0;  // The most that its time may differ from the host's, as a fraction.
  std::set<Reading*> pending_;
  bool watched_ = false;  // Whether the thread is running.
};

}  // namespace tenon::level_zero
