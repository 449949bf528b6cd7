// A Level Zero event stays signalled until it is reset, and must outlive the commands that name it.
// So each point in a stream takes a signal of its own, which is used again only once it has fired.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "plugins/level_zero/driver.hpp"

namespace tenon::level_zero {

struct Platform;

struct Signal {
  bool fired() const { return check_ready(ze().zeEventQueryStatus(event), "zeEventQueryStatus"); }
  void wait() const {
    check(ze().zeEventHostSynchronize(event, kForever), "zeEventHostSynchronize");
  }

  ze_event_handle_t event;  // The host and all devices of the platform can wait for it.
  uint64_t* timestamp;      // Pinned memory, for a timed record.
};

using SharedSignal = std::shared_ptr<const Signal>;

// It grows to the most signals that are held or pending at one time. Any thread may call.
class SignalPool {
 public:
  explicit SignalPool(const Platform& platform) : platform_(platform) {}

  // One that has not fired. Hold it for as long as a command may wait for it. It may be dropped
  // while the command that fires it is still pending.
  SharedSignal take();

 private:
  const Signal* reuse();
  const Signal* create();

  const Platform& platform_;
  std::mutex mutex_;
  std::deque<Signal> all_;
  std::deque<const Signal*> dropped_;  // The oldest first.

  // The block that new signals come from.
  ze_event_pool_handle_t events_ = nullptr;
  uint64_t* timestamps_ = nullptr;
  uint32_t left_ = 0;
};

}  // namespace tenon::level_zero
