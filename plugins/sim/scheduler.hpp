// Runs queued work on a thread of its own, in an order that the seed picks among the legal ones.
#pragma once

#include <condition_variable>
#include <mutex>
#include <random>

#include "objects.hpp"

namespace tenon::sim {

// The caller of every function holds the mutex.
class Scheduler {
 public:
  Scheduler(std::mutex& mutex, const Options& options);

  void enqueue(const std::shared_ptr<Stream>& stream, Work work);

  // Whether `point` is reached. If not, it will be, unless a stall holds it up. A caller who is
  // `waiting` ends stalls as wait() does.
  bool poll(const Point& point, bool waiting);
  void wait(const Point& point, std::unique_lock<std::mutex>& lock);

  // A stall has ended, or a device is lost.
  void wake() { runnable_.notify_one(); }

  uint64_t pending_work(const Device& device) const;
  uint64_t stalls_broken() const { return stalls_broken_; }
  uint64_t blocked_threads() const { return blocked_threads_; }

 private:
  void want(const Point& point, bool blocking);
  bool can_run(const Stream& stream) const;
  std::shared_ptr<Stream> pick();
  void run_next(const std::shared_ptr<Stream>& stream);
  void serve();

  std::mutex& mutex_;
  const bool lazy_;
  const uint64_t delay_us_;
  std::minstd_rand random_;
  std::condition_variable runnable_;
  std::condition_variable progress_;
  std::vector<std::shared_ptr<Stream>> busy_;
  bool serving_ = false;
  uint64_t stalls_broken_ = 0;
  uint64_t blocked_threads_ = 0;
};

}  // namespace tenon::sim
