#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace tenon::core {

// What a warm call writes is aligned to this. Two streams' objects that shared a line of the cache
// would halve the speed of both threads.
inline constexpr size_t kCacheLine = 64;

// A lock for short work that seldom meets another thread. Unlocking is a plain store, so it takes
// one atomic operation where std::mutex takes two. The price is that nobody wakes a waiter: it
// spins, and then looks again between naps, which also lets a holder of lower priority finish.
class SpinLock {
 public:
  void lock() noexcept {
    while (taken_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() const noexcept {
    constexpr int kSpins = 1000;
    constexpr int kYields = 16;
    for (int64_t looks = 0; taken_.load(std::memory_order_relaxed); ++looks) {
      if (looks >= kSpins + kYields) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      } else if (looks >= kSpins) {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> taken_{false};
};

}  // namespace tenon::core
