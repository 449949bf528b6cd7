// How the bad data that a kernel meets reaches the first wait that sees its work done.
#pragma once

#include <absl/container/inlined_vector.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/src/memory/fault_board.hpp"

namespace tenon::core {

// What each code means. Under table_mutex().
std::map<uint32_t, std::string>& fault_meanings();

// The work on a board's stream, up to a tick.
struct FaultWatch {
  std::shared_ptr<FaultBoard> board;
  uint64_t tick = 0;
};
// Work that may hold a fault. One is taken before a wait, and reported on after it.
using FaultWatches = absl::InlinedVector<FaultWatch, 2>;

// Adds to `watches`, and drops those of them that have been reported on.
void merge_watches(FaultWatches& watches, const FaultWatches& more);

// For work that has finished: throws its first fault as TENON_KERNEL_FAULT. All of them are spent.
void report_faults(const FaultWatches& watches);

// Those of one stream: its own kernels', and those of the work that it has waited for or launched.
class Faults {
 public:
  explicit Faults(Device& device) : board_(std::make_shared<FaultBoard>(device)) {}

  FaultBoard& board() const { return *board_; }

  // The board's functions of these names, for the stream's own work.
  [[gnu::noinline]] void note_use(const void* word);
  void note_fault(uint32_t code);
  // Makes other work count as this stream's from now on.
  [[gnu::noinline]] void follow(const FaultWatches& watches);

  // False if snapshot() would be empty.
  bool any() const { return any_.load(std::memory_order_relaxed); }
  // Covers all that has been queued so far.
  FaultWatches snapshot() { return any() ? take_snapshot() : FaultWatches(); }

 private:
  [[gnu::noinline]] FaultWatches take_snapshot();

  const std::shared_ptr<FaultBoard> board_;
  std::atomic<bool> any_{false};
  std::mutex mutex_;  // No plugin is called under it.
  FaultWatches followed_;
};

}  // namespace tenon::core
