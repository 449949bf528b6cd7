// hipEventSynchronize holds the event's lock until it returns, so another thread's query of that
// event would block, and so would a stream's wait for it. The host therefore waits by asking.
#include <algorithm>
#include <chrono>
#include <thread>

#include "plugins/hip/api.hpp"

namespace tenon::hip {

// The runtime's own wait spins too. A longer one sleeps, which makes it about 1% longer.
void Api::synchronize_event(hipEvent_t event) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSpin{5};
  constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(1);
  const auto start = Clock::now();
  while (query_event.query(event) == TENON_NOT_READY) {
    const Clock::duration waited = Clock::now() - start;
    if (waited < kSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / 100, kLongestSleep));
    }
  }
}

}  // namespace tenon::hip
