// How the bad data that a kernel meets reaches the next synchronize of its stream.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/src/queue.hpp"

namespace tenon::core {

// Four bytes of device memory in which kernels store a fault's code. Its last owner gives it back.
using FaultWord = std::shared_ptr<void>;

// Those of one stream.
class Faults {
 public:
  explicit Faults(const Queue& queue) : queue_(queue) {}

  // The word that this stream's kernels write. The first call allocates it.
  FaultWord own_word();
  // Those that queued work may write.
  std::vector<FaultWord> words() const;

  // Has the next take() read `word`, or the words of a graph's stream, which change no more.
  [[gnu::noinline]] void watch(const FaultWord& word);
  void watch(const Faults& of_graph);
  // Has the next take() give `code`, if it is not 0.
  void add(uint32_t code);
  // Waits for the queue, and gives the first fault since the last time, or 0.
  uint32_t take();

 private:
  const Queue& queue_;
  mutable std::mutex mutex_;  // No plugin is called under it.
  FaultWord own_;
  std::vector<FaultWord> watched_;
  uint32_t first_ = 0;
};

}  // namespace tenon::core
