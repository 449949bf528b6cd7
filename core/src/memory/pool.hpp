// The cached memory of one stream, or a device's pinned memory.
//
// All work on a pool's blocks is in one queue's order, unless a block names other queues. So a
// freed block can be reused, split or merged at once, with no event. It never moves to another
// pool: only a whole pool changes hands, once its old queue has passed a mark.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "core/src/base/spin_lock.hpp"
#include "core/src/memory/cache_limit.hpp"
#include "core/src/sync/mark.hpp"

namespace tenon::core {

using QueueSet = std::set<std::shared_ptr<Queue>>;

struct Span {
  uintptr_t address = 0;
  uint64_t bytes = 0;
};
using Segment = Span;  // One of the plugin's allocations.

struct alignas(kCacheLine) Block {
  enum class State : uint8_t {
    kLive,
    kHeld,    // Freed, and still needed by a graph or another queue.
    kRecent,  // Freed, and kept whole for a request of the same size.
    kFree,    // Merged with its free neighbours.
  };

  uintptr_t address = 0;
  uint64_t bytes = 0;
  uint64_t rounded = 0;  // The request that it last served, after and before rounding.
  uint64_t requested = 0;
  Block* next_recent = nullptr;
  State state = State::kFree;
  bool small = false;       // In a segment for small requests, so that those pin no large one.
  uint32_t pins = 0;        // Graphs that use it.
  uint64_t capture_id = 0;  // The capture that allocated it, until another one uses it.
  Segment segment;
  QueueRefs users;  // Other streams with work on it.
};

// It is never destroyed. No plugin is called under its lock.
class alignas(kCacheLine) Pool {
 public:
  static constexpr uint64_t kSmallRequest = uint64_t{1} << 20;

  Pool(Device& device, bool pinned);

  Device& device() const { return device_; }
  bool pinned() const { return pinned_; }
  bool splits() const { return splits_; }
  uint64_t round(uint64_t bytes) const { return (bytes + granule_ - 1) & ~(granule_ - 1); }

  // From a block of that very size, or null. This is the warm path.
  void* reuse(uint64_t bytes);
  // From the best-fitting cached block, or null.
  void* fit(uint64_t bytes);
  // From the start of a new segment.
  void* grow(Segment segment, uint64_t bytes);

  // False unless a live block starts at `address`.
  bool free(uintptr_t address);

  // These three act on the live block around an address. They give null if there is none.
  Span find(uintptr_t address);
  Span add_user(uintptr_t address, const std::shared_ptr<Queue>& queue);
  // The block is not reused while the result lives.
  std::shared_ptr<Block> pin(uintptr_t address, uint64_t capture_id);

  // A block that only this capture has allocated, used and freed serves it again: a graph replays
  // its calls in their order. 0 is no capture.
  void set_capture(uint64_t capture_id);

  // Gives an unowned pool to a stream, if its old queue has passed its mark. With a null queue it
  // is a graph's, whose freed blocks are still in use and must not be trimmed.
  bool try_attach(const std::shared_ptr<Queue>& queue);
  void detach(const std::shared_ptr<Mark>& end);
  // Follows all work that was queued on the pool's memory in its own queue. Null if the pool is
  // attached to one of `except`.
  std::shared_ptr<Mark> mark(const QueueSet& except = {});

  // Removes the segments that are wholly free. Work on them may be pending until mark().
  std::vector<Segment> take_free_segments();
  // The same, for those that the pool should do without as it grows by `segment_bytes` for a
  // request of `bytes`.
  std::vector<Segment> take_surplus(uint64_t segment_bytes, uint64_t bytes);
  // What to ask the driver for, where nothing cached fits `bytes`.
  uint64_t segment_for(uint64_t bytes);
  void restore(const std::vector<Segment>& segments);

  void add_stats(tenon_memory_stats& stats);
  void reset_peak();
  uint64_t used_bytes();

 private:
  using Blocks = std::map<uintptr_t, Block>;
  struct alignas(kCacheLine) Recent {
    Block* first = nullptr;
  };
  enum class Owner { kNone, kStream, kGraph };

  Block*& recent_of(uint64_t rounded);
  Block* live_block(uintptr_t address);
  Block& add_block(Segment segment, uintptr_t address, uint64_t bytes, bool small);
  void* hand_out(Block& block, uint64_t bytes);
  void* carve(Block& block, uint64_t bytes);
  void settle(Block& block, std::unique_lock<SpinLock>& lock);
  void cache(Block& block);
  void cache_after_users(Block& block, std::unique_lock<SpinLock>& lock);
  void merge_recent();
  void merge(Block& block);
  // Smallest first, until no more than `keep` bytes are reserved.
  std::vector<Segment> take_down_to(uint64_t keep);
  void fold_peak();

  Device& device_;
  const bool pinned_;
  const bool splits_;
  const uint64_t granule_;

  SpinLock mutex_;
  absl::flat_hash_map<uint64_t, Recent> recent_;  // By rounded size.
  absl::flat_hash_map<uintptr_t, Block*> starts_;
  // A temporary is often freed next, and its size asked for again. These save both lookups then.
  std::pair<uint64_t, Block**> last_size_;  // Its entry in `recent_`.
  Block* last_handed_out_ = nullptr;
  Blocks blocks_;
  std::set<std::tuple<bool, uint64_t, uintptr_t>> free_;  // Small or not, size, address.
  std::multimap<uint64_t, Block*> freed_in_capture_;      // By rounded size.
  uint64_t capture_id_ = 0;

  Owner owner_ = Owner::kNone;
  bool for_graphs_ = false;  // Its last owner was one.
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Mark> end_;

  uint64_t used_ = 0;
  uint64_t peak_ = 0;  // Since fold_peak(), so that a warm call updates one figure and not two.
  uint64_t peak_since_reset_ = 0;
  CacheLimit limit_;
  uint64_t reserved_ = 0;
  uint64_t allocations_ = 0;
  uint64_t segments_added_ = 0;
};

}  // namespace tenon::core
