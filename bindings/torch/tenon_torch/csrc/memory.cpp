#include "memory.hpp"

#include <c10/core/CachingDeviceAllocator.h>

#include "graphs.hpp"

namespace tenon::bridge {
namespace {

std::array<std::atomic<size_t>, kMaxDevices> memory_limits;

// Tells the profiler of an allocation, or with a `sign` of -1 of a free.
void report_memory(void* address, int64_t sign) {
  const tenon_memory_info info = memory_at(address);
  tenon_memory_stats now = {TENON_SIZED(tenon_memory_stats)};
  if (info.kind != TENON_MEMORY_DEVICE || tenon_memory_get_stats(info.device, &now) != TENON_OK) {
    return;
  }
  const c10::DeviceIndex index = add_device(info.device);
  c10::reportMemoryUsageToProfiler(address, sign * static_cast<int64_t>(info.bytes), now.used_bytes,
                                   now.used_bytes + now.cached_bytes, {kTenon, index});
}

c10::DataPtr allocate_on(c10::DeviceIndex index, size_t bytes) {
  tenon_stream* stream = current_stream(index);
  if (is_capturing(stream) && bytes != 0) return capture_of(stream)->pool->allocate(stream, bytes);
  void* address = allocate_bytes(stream, index, bytes);
  if (c10::memoryProfilingEnabled()) report_memory(address, 1);
  return {address, address, free_memory, {kTenon, index}};
}

// On the source's device, after the work that is queued there.
void copy_bytes(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  tenon_device* target = memory_at(to).device;
  tenon_device* source = memory_at(from).device;
  if (target == nullptr) target = source != nullptr ? source : device_at();
  if (source == nullptr) source = target;
  const auto stream_on = [](tenon_device* device) { return current_stream(add_device(device)); };
  if (source != target) refuse_in_capture(stream_on(source), "A copy between devices");
  if (source != target) check(tenon_stream_synchronize(stream_on(target)));
  check(tenon_copy(stream_on(source), target, to, source, from, bytes));
  if (source != target) check(tenon_stream_synchronize(stream_on(source)));
}

template <class Base>
class Allocator : public Base {
 public:
  explicit Allocator(c10::DeviceIndex index = -1) : index_(index) {}

 private:
  c10::DataPtr allocate(size_t bytes) override { return allocate_on(checked_index(index_), bytes); }
  c10::DeleterFnPtr raw_deleter() const override { return free_memory; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    copy_bytes(to, from, bytes);
  }

  c10::DeviceIndex index_;
};

class CachingAllocator final : public Allocator<c10::DeviceAllocator> {
  bool initialized() override { return true; }
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    record_use(data.get(), stream);
  }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
      if (device_in_use(index)) trim_memory(index);
    }
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    const tenon_memory_stats now = memory_stats(index);
    const std::lock_guard lock(mutex_);
    const tenon_memory_stats& at_reset = at_reset_[checked_index(index)];

    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[kAll].current =
        static_cast<int64_t>(now.used_bytes - GraphPool::idle_bytes(checked_index(index)));
    stats.allocated_bytes[kAll].peak = static_cast<int64_t>(now.peak_used_bytes);
    stats.active_bytes = stats.allocated_bytes;
    stats.reserved_bytes[kAll].current = static_cast<int64_t>(now.used_bytes + now.cached_bytes);
    stats.reserved_bytes[kAll].peak = static_cast<int64_t>(now.peak_reserved_bytes);
    stats.allocation[kAll].allocated = static_cast<int64_t>(now.allocations - at_reset.allocations);
    stats.num_device_alloc =
        static_cast<int64_t>(now.driver_allocations - at_reset.driver_allocations);
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    const tenon_memory_stats now = memory_stats(index);
    const std::lock_guard lock(mutex_);
    at_reset_[checked_index(index)] = now;
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    check(tenon_memory_reset_peak(device_at(index)));
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    return {fetch<uint64_t>(tenon_memory_available, device_at(index)),
            fetch<const tenon_device_info*>(tenon_device_describe, device_at(index))->memory_bytes};
  }

  std::mutex mutex_;
  std::array<tenon_memory_stats, kMaxDevices> at_reset_{};  // The core never resets its counts.
};

}  // namespace

// None is destroyed, as tensors may be freed while the process exits.
c10::Allocator* device_allocator() {
  static auto* allocator = new CachingAllocator;
  return allocator;
}

c10::Allocator* storage_allocator(c10::DeviceIndex index) {
  static const auto allocators = [] {
    std::array<c10::Allocator*, kMaxDevices> made{};
    for (c10::DeviceIndex each = 0; each < kMaxDevices; ++each) {
      made[each] = new Allocator<c10::Allocator>(each);
    }
    return made;
  }();
  return allocators[checked_index(index)];
}

c10::Storage unpooled_storage(size_t bytes) {
  const c10::DeviceIndex index = checked_index(-1);
  void* address =
      allocate_bytes(fetch<tenon_stream*>(tenon_stream_default, device_at()), index, bytes);
  return {c10::Storage::use_byte_size_t(), bytes, {address, address, free_memory, {kTenon, index}}};
}

void* allocate_bytes(tenon_stream* stream, c10::DeviceIndex index, size_t bytes) {
  if (const size_t limit = memory_limits[index].load(std::memory_order_relaxed)) [[unlikely]] {
    const size_t used = memory_stats(index).used_bytes;
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= limit - std::min(limit, used),
                     "Tenon out of memory. Requested ", bytes, " bytes, with ", used,
                     " used of the ", limit, " that set_per_process_memory_fraction() allows");
  }
  return fetch<void*>(tenon_memory_allocate, stream, bytes, 0U);
}

void limit_memory(c10::DeviceIndex index, size_t bytes) { memory_limits[index] = bytes; }

void free_memory(void* address) {
  if (c10::memoryProfilingEnabled()) report_memory(address, -1);
  tenon_memory_free(address);
}

tenon_memory_info memory_at(const void* address) {
  tenon_memory_info info = {TENON_SIZED(tenon_memory_info)};
  return tenon_memory_query(address, &info) == TENON_OK ? info : tenon_memory_info{};
}

tenon_memory_stats memory_stats(c10::DeviceIndex index) {
  tenon_memory_stats stats = {TENON_SIZED(tenon_memory_stats)};
  check(tenon_memory_get_stats(device_at(index), &stats));
  return stats;
}

bool record_use(const void* address, const c10::Stream& stream) {
  tenon_stream* user = stream_of(stream);
  const tenon_memory_kind kind = memory_at(address).kind;
  if (kind != TENON_MEMORY_DEVICE && kind != TENON_MEMORY_PINNED) return false;
  check(tenon_memory_record_stream(address, user));
  return true;
}

void trim_memory(c10::DeviceIndex index) {
  if (is_usable(index)) check(tenon_memory_trim(device_at(index)));
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr moved = allocate_on(checked_index(storage.device().index()), bytes);
  copy_bytes(moved.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(moved));
  storage.set_nbytes(bytes);
}

}  // namespace tenon::bridge
