// Clean-up that must wait for the device.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

namespace tenon::core {

// Nothing runs in the background: tasks are tried when someone polls. They run outside the lock, so
// one may add another.
class Backlog {
 public:
  // Does the clean-up and returns true, or returns false if it is too early. If `block` is set it
  // waits for the device where it can. It throws only if that wait is interrupted, and is then
  // kept.
  using Task = std::function<bool(bool block)>;

  // Tries the task now, and keeps it if that is too early.
  void add(Task task);

  // Keeps it for the next poll.
  void defer(Task task);

  // Tries the oldest tasks, and gives up after a few that are too early, so that a stalled stream
  // with thousands of them makes no call slow. Those go to the back.
  void poll() { run(false, 16); }

  // Tries every task.
  void sweep(bool block) { run(block, SIZE_MAX); }

 private:
  void run(bool block, size_t patience);

  std::mutex mutex_;
  std::deque<Task> tasks_;
  std::atomic<size_t> size_{0};
};

}  // namespace tenon::core
