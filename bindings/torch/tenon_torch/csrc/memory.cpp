#include "memory.hpp"

#include <c10/core/CachingDeviceAllocator.h>

#include "devices.hpp"

namespace tenon::bridge {
namespace {

void free_memory(void* address) { tenon_memory_free(address); }

tenon_memory_stats stats_of(c10::DeviceIndex index) {
  tenon_memory_stats stats = {TENON_SIZED(tenon_memory_stats)};
  check(tenon_memory_get_stats(device_at(index), &stats));
  return stats;
}

class CachingAllocator final : public c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* address = fetch<void*>(tenon_memory_allocate, current_stream(), bytes, 0U);
    return {address, address, free_memory, {kTenon, checked_index(-1)}};
  }
  c10::DeleterFnPtr raw_deleter() const override { return free_memory; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    check(tenon_copy(current_stream(), device_at(), to, device_at(), from, bytes));
  }
  bool initialized() override { return true; }
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    if (data) check(tenon_memory_record_stream(data.get(), stream_of(stream)));
  }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
      if (device_in_use(index)) check(tenon_memory_trim(device_at(index)));
    }
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    const tenon_memory_stats now = stats_of(index);
    const std::lock_guard lock(mutex_);
    History& history = histories_[checked_index(index)];
    const uint64_t reserved = now.used_bytes + now.cached_bytes;
    history.peak_reserved = std::max({history.peak_reserved, reserved, now.peak_used_bytes});

    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[kAll].current = static_cast<int64_t>(now.used_bytes);
    stats.allocated_bytes[kAll].peak = static_cast<int64_t>(now.peak_used_bytes);
    stats.active_bytes = stats.allocated_bytes;
    stats.reserved_bytes[kAll].current = static_cast<int64_t>(reserved);
    stats.reserved_bytes[kAll].peak = static_cast<int64_t>(history.peak_reserved);
    stats.allocation[kAll].allocated =
        static_cast<int64_t>(now.allocations - history.at_reset.allocations);
    stats.num_device_alloc =
        static_cast<int64_t>(now.driver_allocations - history.at_reset.driver_allocations);
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    const std::lock_guard lock(mutex_);
    histories_[checked_index(index)].at_reset = stats_of(index);
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    check(tenon_memory_reset_peak(device_at(index)));
    const std::lock_guard lock(mutex_);
    histories_[checked_index(index)].peak_reserved = 0;
  }
  // What other processes hold is unknown, so it counts as free.
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    const uint64_t total =
        fetch<const tenon_device_info*>(tenon_device_describe, device_at(index))->memory_bytes;
    const tenon_memory_stats now = stats_of(index);
    return {total - std::min(total, now.used_bytes + now.cached_bytes), total};
  }

  // What PyTorch reports and the core does not keep.
  struct History {
    uint64_t peak_reserved = 0;  // The most that a query has seen.
    tenon_memory_stats at_reset{};
  };
  std::mutex mutex_;
  std::array<History, kMaxDevices> histories_;
};

class PinnedAllocator final : public c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* address = fetch<void*>(tenon_memory_allocate_pinned, device_at(), bytes, 0U);
    return {address, address, free_memory, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return free_memory; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

// Neither is destroyed, as tensors may be freed while the process exits.
c10::Allocator* device_allocator() {
  static auto* allocator = new CachingAllocator;
  return allocator;
}

c10::Allocator* pinned_allocator() {
  static auto* allocator = new PinnedAllocator;
  return allocator;
}

bool is_pinned(const void* address) {
  tenon_memory_info info = {TENON_SIZED(tenon_memory_info)};
  return tenon_memory_query(address, &info) == TENON_OK && info.kind == TENON_MEMORY_PINNED;
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const DeviceScope scope(storage.device());
  c10::DataPtr moved = device_allocator()->allocate(bytes);
  device_allocator()->copy_data(moved.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(moved));
  storage.set_nbytes(bytes);
}

}  // namespace tenon::bridge
