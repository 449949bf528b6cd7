// A device's caching allocator: its pools, and the way between them and the plugin.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "core/src/memory/pool.hpp"

namespace tenon::core {

// No allocation, copy or tensor is larger, so sums of a few sizes cannot wrap.
inline constexpr uint64_t kMaxBytes = uint64_t{1} << 60;

class Allocator {
 public:
  static constexpr Floor kFloor = Floor::kMemory;

  explicit Allocator(Device& device);

  // A pool for a new stream: that of a released one, or a new one. See Pool::try_attach().
  Pool& attach(const std::shared_ptr<Queue>& queue);
  Pool& pinned_pool() { return pinned_; }
  // Pinned too, for uploads from memory that is not.
  Pool& staging_pool() { return staging_; }

  // `bytes` is not 0.
  void* allocate(Pool& pool, uint64_t bytes);
  // Memory in no pool. `bytes` is the same for every call.
  std::shared_ptr<void> allocate_fault_words(uint64_t bytes);

  void trim();
  tenon_memory_stats stats();
  void reset_peak();
  // tenon_memory_available().
  uint64_t available();

  // They follow all the work that is now queued on the device, but for that of live streams on
  // `except`.
  Marks marks_of_all_streams(const QueueSet& except = {});

 private:
  std::vector<Pool*> pools();
  void* take_words(uint64_t bytes);
  void* allocate_cold(Pool& pool, uint64_t bytes);
  // Null, with the plugin's words in `cause`, if it is out of memory.
  void* ask_plugin(bool pinned, uint64_t bytes, std::string& cause);
  void* ask_within_capacity(uint64_t bytes, std::string& cause);
  void* grow(Pool& pool, uint64_t segment_bytes, uint64_t bytes, std::string& cause);
  void give_back(bool pinned, Segment segment);
  // Gives back segments that were taken from `pool`, once its work on them has finished.
  void release(Pool& pool, const std::vector<Segment>& segments);
  [[noreturn]] void fail_out_of_memory(bool pinned, uint64_t bytes, const std::string& cause);

  Device& device_;
  const uint64_t max_bytes_;       // Of one allocation on the device.
  std::atomic<uint64_t> held_{0};  // Device memory in all pools.
  std::atomic<uint64_t> peak_held_{0};
  Pool pinned_;
  Pool staging_;
  std::mutex mutex_;
  std::vector<Pool*> pools_;
  std::vector<void*> spare_words_;  // Never freed: on many drivers a free waits for the device.
};

// tenon_memory_free(), for an address that is not null.
void free_memory(void* address);

// An allocation that is freed with this object.
struct FreeMemory {
  void operator()(void* address) const noexcept;
};
using Allocation = std::unique_ptr<void, FreeMemory>;

inline Allocation allocate_from(Pool& pool, uint64_t bytes) {
  return Allocation(pool.device().part<Allocator>().allocate(pool, bytes));
}

}  // namespace tenon::core
