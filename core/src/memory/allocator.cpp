#include "core/src/memory/allocator.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "core/src/memory/addresses.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Most frees go to the pool that the thread used last, and then take no global lock.
thread_local Pool* last_pool = nullptr;

[[noreturn]] void refuse_free(const void* address, const Region& region) {
  std::string given = hex(address);
  if (region.device == nullptr) {
    given += ", which is not Tenon's, or was freed already";
  } else if (region.pool == nullptr) {
    given += ", which is wrapped memory";
  } else if (const Span span = region.pool->find(number_of(address)); span.address != 0) {
    absl::StrAppend(&given, ", which is ", number_of(address) - span.address, " bytes inside one");
  } else {
    given += ", which was freed already (a double free)";
  }
  refuse("address", "the start of a live allocation", given);
}

}  // namespace

Allocator::Allocator(Device& device)
    : device_(device),
      // 0, for no limit, wraps to the largest.
      max_bytes_(std::min(device.info().max_allocation_bytes - 1, kMaxBytes - 1) + 1),
      pinned_(device, true),
      staging_(device, true) {}

std::vector<Pool*> Allocator::pools() {
  const std::lock_guard lock(mutex_);
  return pools_;
}

Pool& Allocator::attach(const std::shared_ptr<Queue>& queue) {
  for (Pool* pool : pools()) {
    if (pool->try_attach(queue)) return *pool;
  }
  auto pool = std::make_unique<Pool>(device_, false);
  pool->try_attach(queue);
  const std::lock_guard lock(mutex_);
  pools_.push_back(pool.get());
  return *pool.release();
}

void* Allocator::allocate(Pool& pool, uint64_t bytes) {
  if (const uint64_t limit = pool.pinned() ? kMaxBytes : max_bytes_; bytes > limit) [[unlikely]] {
    fail_out_of_memory(pool.pinned(), bytes, absl::StrCat("`bytes`: expected at most ", limit));
  }
  last_pool = &pool;
  void* address = pool.reuse(bytes);
  return address != nullptr ? address : allocate_cold(pool, bytes);
}

void* Allocator::allocate_cold(Pool& pool, uint64_t bytes) {
  device_.backlog().poll();
  if (void* address = pool.fit(bytes)) return address;

  const uint64_t limit = pool.pinned() ? kMaxBytes : max_bytes_;
  const uint64_t exact = std::min(pool.round(bytes), limit);
  uint64_t roomy = pool.segment_for(bytes);
  if (roomy > limit) roomy = exact;
  release(pool, pool.take_surplus(roomy, bytes));
  std::string cause;
  if (void* address = grow(pool, roomy, bytes, cause)) return address;

  // What other queues still hold may fit. If not, the driver gets the whole cache back.
  device_.backlog().sweep(true);
  if (void* address = pool.fit(bytes)) return address;
  trim();
  if (void* address = grow(pool, exact, bytes, cause)) return address;
  fail_out_of_memory(pool.pinned(), bytes, cause);
}

std::shared_ptr<void> Allocator::allocate_fault_words(uint64_t bytes) {
  return {take_words(bytes), [this](void* word) {
            if (device_.abandoned()) return;
            const std::lock_guard lock(mutex_);
            spare_words_.push_back(word);
          }};
}

void* Allocator::take_words(uint64_t bytes) {
  if (const std::lock_guard lock(mutex_); !spare_words_.empty()) {
    void* word = spare_words_.back();
    spare_words_.pop_back();
    return word;
  }
  std::string cause;
  if (void* address = ask_plugin(false, bytes, cause)) return address;
  trim();
  if (void* address = ask_plugin(false, bytes, cause)) return address;
  fail_out_of_memory(false, bytes, cause);
}

void* Allocator::ask_plugin(bool pinned, uint64_t bytes, std::string& cause) {
  const loader::Tables& tables = device_.tables();
  void* address = nullptr;
  const tenon_status status =
      pinned ? tables.pinned.allocate(bytes, &address) : tables.device.allocate(bytes, &address);
  if (status == TENON_OUT_OF_MEMORY) {
    cause = loader::take_cause(status);
    return nullptr;
  }
  device_.check(status, "allocate memory");
  if (address == nullptr) fail(TENON_FAILED, device_.id(), " allocated memory at null");
  return address;
}

void* Allocator::ask_within_capacity(uint64_t bytes, std::string& cause) {
  // Some drivers check each size alone, and then die in a later launch. The host can page.
  const uint64_t capacity = device_.is_host() ? 0 : device_.info().memory_bytes;
  const uint64_t held = held_ += bytes;
  absl::Cleanup uncount = [&] { held_ -= bytes; };
  if (capacity != 0 && held > capacity) {
    cause = absl::StrCat("the device has ", capacity, " bytes in all");
    return nullptr;
  }
  void* address = ask_plugin(false, bytes, cause);
  if (address == nullptr) return nullptr;
  std::move(uncount).Cancel();
  for (uint64_t peak = peak_held_; peak < held && !peak_held_.compare_exchange_weak(peak, held);) {
  }
  return address;
}

void* Allocator::grow(Pool& pool, uint64_t segment_bytes, uint64_t bytes, std::string& cause) {
  void* address = pool.pinned() ? ask_plugin(true, segment_bytes, cause)
                                : ask_within_capacity(segment_bytes, cause);
  if (address == nullptr) return nullptr;
  const auto reject = [&](const std::string& why) {
    give_back(pool.pinned(), {number_of(address), segment_bytes});
    fail(TENON_FAILED, device_.id(), " allocated memory at ", hex(address), ", which ", why);
  };
  if (!pool.pinned() && number_of(address) % device_.info().alignment != 0) {
    reject(absl::StrCat("lacks the alignment of ", device_.info().alignment, " that it declares"));
  }
  const Region other = add_region({number_of(address), segment_bytes, &device_, &pool});
  if (other.device != nullptr) reject("overlaps memory of " + other.device->id());
  return pool.grow({number_of(address), segment_bytes}, bytes);
}

void Allocator::give_back(bool pinned, Segment segment) {
  if (!pinned) held_ -= segment.bytes;
  void* const address = reinterpret_cast<void*>(segment.address);
  const loader::Tables& tables = device_.tables();
  device_.check_or_log(pinned ? tables.pinned.free(address) : tables.device.free(address),
                       "free memory");
}

void Allocator::release(Pool& pool, const std::vector<Segment>& segments) {
  if (segments.empty()) return;
  try {
    // They have been taken, so the mark follows all work on them.
    if (const auto mark = pool.mark(); mark != nullptr && !mark->settle(true)) {
      return pool.restore(segments);
    }
  } catch (...) {
    pool.restore(segments);
    throw;
  }
  for (const Segment& segment : segments) {
    remove_region(segment.address);
    give_back(pool.pinned(), segment);
  }
}

void Allocator::trim() {
  device_.backlog().sweep(true);
  for (Pool* pool : pools()) release(*pool, pool->take_free_segments());
  release(pinned_, pinned_.take_free_segments());
  release(staging_, staging_.take_free_segments());
}

tenon_memory_stats Allocator::stats() {
  device_.backlog().sweep(false);
  tenon_memory_stats stats{};
  for (Pool* pool : pools()) pool->add_stats(stats);
  pinned_.add_stats(stats);
  staging_.add_stats(stats);
  stats.peak_reserved_bytes = peak_held_;
  return stats;
}

uint64_t Allocator::available() {
  const uint64_t total = device_.info().memory_bytes;
  const uint64_t not_ours = total - std::min(total, held_.load());
  const auto& ask = device_.tables().device.available;
  uint64_t bytes = 0;
  if (!ask || !device_.check_supported(ask(&bytes), "report its free memory")) return not_ours;
  // A driver that allocates lazily does not count what has not been touched.
  return total != 0 ? std::min(bytes, not_ours) : bytes;
}

void Allocator::reset_peak() {
  for (Pool* pool : pools()) pool->reset_peak();
  peak_held_ = held_.load();
}

Marks Allocator::marks_of_all_streams(const QueueSet& except) {
  Marks marks;
  for (Pool* pool : pools()) marks.push_back(pool->mark(except));
  return marks;
}

void Allocator::fail_out_of_memory(bool pinned, uint64_t bytes, const std::string& cause) {
  const tenon_memory_stats now = stats();
  if (pinned) {
    fail(TENON_OUT_OF_MEMORY, device_.id(), " is out of pinned memory: requested ", bytes,
         " bytes, with ", now.pinned_bytes, " used or cached: ", cause);
  }
  fail(TENON_OUT_OF_MEMORY, device_.id(), " is out of memory: requested ", bytes, " bytes, with ",
       now.used_bytes, " used and ", now.cached_bytes, " cached: ", cause);
}

void free_memory(void* address) {
  Pool* pool = last_pool;
  if (pool != nullptr && !pool->device().abandoned() && pool->free(number_of(address))) return;
  const Region region = region_around(address);
  if (region.device != nullptr && region.device->abandoned()) return;
  if (region.pool == nullptr || !region.pool->free(number_of(address))) {
    refuse_free(address, region);
  }
  last_pool = region.pool;
}

void FreeMemory::operator()(void* address) const noexcept {
  try {
    free_memory(address);
  } catch (const std::exception& error) {
    log(TENON_LOG_ERROR, error.what());
  }
}

}  // namespace tenon::core
