#include "pinned.hpp"

#include <ATen/core/CachingHostAllocator.h>

#include "memory.hpp"

namespace tenon::bridge {
namespace {

class PinnedAllocator final : public at::HostAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* address = fetch<void*>(tenon_memory_allocate_pinned, device_at(), bytes, 0U);
    has_pinned_[checked_index(-1)] = true;
    return {address, address, free_memory, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return free_memory; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
  bool record_event(void* address, void* /*context*/, c10::Stream stream) override {
    return record_use(address, stream);
  }
  void empty_cache() override {
    for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
      if (has_pinned_[index]) trim_memory(index);
    }
  }
  at::HostStats get_stats() override {
    at::HostStats stats;
    for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
      if (has_pinned_[index]) stats.allocated_bytes.increase(memory_stats(index).pinned_bytes);
    }
    return stats;
  }
  // The statistics have no history to reset.
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}

  std::array<std::atomic<bool>, kMaxDevices> has_pinned_{};
};

// Never destroyed, as tensors may be freed while the process exits.
PinnedAllocator* host_allocator() {
  static auto* allocator = new PinnedAllocator;
  return allocator;
}

}  // namespace

c10::Allocator* pinned_allocator() { return host_allocator(); }

void install_pinned_allocator() { at::setHostAllocator(kTenon, host_allocator()); }

bool is_pinned(const void* address) { return memory_at(address).kind == TENON_MEMORY_PINNED; }

void wait_if_pinned(const at::Tensor& tensor, c10::Device device) {
  if (tensor.has_storage() && is_pinned(tensor.storage().data())) {
    check(tenon_stream_synchronize(current_stream(device.index())));
  }
}

}  // namespace tenon::bridge
