// The words of device memory in which one stream's kernels report bad data.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "core/src/device/device.hpp"

namespace tenon::core {

// Each use of a word is stamped with a tick of the board's clock. A wait that covers the work up to
// some tick reads just the words that were used by then. Later kernels get another word, so that an
// event is not blamed for what came after it. Only when every word is unread do they share the
// last.
class FaultBoard : public std::enable_shared_from_this<FaultBoard> {
 public:
  explicit FaultBoard(Device& device) : device_(device) {}

  // The word for a kernel that is about to be queued. The first call allocates them all. A kernel
  // that the driver is capturing gets the one that is kept for graphs.
  void* word(bool captured);
  // Call once the kernel that was given `word` has been queued.
  void note_use(const void* word);
  // For a fault that the host has met on the stream's behalf.
  void note_fault(uint32_t code);
  // For a launch of a graph that was captured on this board's stream. Gives its tick, or 0.
  uint64_t note_replay();
  // While the result lives, a framework may replay captured kernels at any time.
  std::shared_ptr<const void> expect_replays();

  // A tick that covers every use so far, or 0 if all have been read.
  uint64_t seal();
  // Whether work up to `tick` may have a fault that nobody has reported.
  bool pending(uint64_t tick) const;
  // Whether it is known to have one.
  bool faulted(uint64_t tick) const;

  // For these two, the work up to `tick` has finished.
  // Reads its words, and keeps the faults for take().
  void read(uint64_t tick);
  // The first of the faults that have been read, or 0. They are all spent.
  uint32_t take(uint64_t tick);

  Device& device() const { return device_; }

  static constexpr size_t kWords = 64;

 private:
  struct Slot {
    bool due(uint64_t tick) const { return first_use != 0 && first_use <= tick; }

    uint64_t first_use = 0;  // 0: it has been read, and holds no fault.
    uint64_t last_use = 0;
    bool unread = false;  // A kernel may have written the word.
    uint32_t code = 0;
  };
  static constexpr size_t kForGraphs = kWords - 1;

  // These need the lock.
  size_t open_slot();
  void stamp(Slot& slot);
  void retire(size_t index, uint64_t tick);

  Device& device_;
  std::mutex reading_;  // Two readers at once would both find a fault that neither has cleared.
  mutable std::mutex mutex_;  // No plugin is called under it.
  std::shared_ptr<uint32_t> words_;
  std::array<Slot, kWords> slots_;
  size_t open_ = 0;
  bool sealed_ = false;  // A tick has been given out that covers the open slot.
  bool captured_ = false;
  uint64_t clock_ = 0;
  std::weak_ptr<const void> replays_;
};

}  // namespace tenon::core
