// The entry points of tenon/core/memory.h.
#include "core/src/api/entry.hpp"
#include "core/src/memory/addresses.hpp"
#include "core/src/memory/allocator.hpp"
#include "core/src/stream/transfer.hpp"
#include "loader/sized.hpp"

using namespace tenon::core;
namespace loader = tenon::loader;

namespace {

Place place(tenon_device* device, const void* address, const char* argument) {
  if (device == nullptr) return {nullptr, address};
  return {&device_of(device, argument), address};
}

// Pinned memory has no stream.
template <class Allocate>
void allocate(Device& device, const Stream* stream, uint64_t bytes, void*& address,
              const Allocate& body) {
  if (bytes == 0) {
    address = nullptr;
    return;
  }
  const auto describe = [&] {
    const tenon_access access{nullptr, bytes, stream != nullptr ? device.handle() : nullptr};
    return Activity{.kind = TENON_ACTIVITY_ALLOCATE,
                    .stream = stream,
                    .accesses = {access},
                    .allocated = &address};
  };
  observe(device, describe, [&] { address = body(); });
}

Activity describe_free(const Device& device, void* address) {
  return {TENON_ACTIVITY_FREE, nullptr, {{address, 0, device.handle()}}};
}

// Also while the process exits, so that a late free is not taken for a leak.
void free_observed(void* address) {
  Device* device = region_around(address).device;
  if (device == nullptr || device->inherited()) return free_memory(address);
  observe(*device, [&] { return describe_free(*device, address); }, [&] { free_memory(address); });
}

}  // namespace

tenon_status tenon_memory_allocate(tenon_stream* stream, uint64_t bytes, uint32_t flags,
                                   void** address) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    void*& out = result(address, "address");
    Stream& on = stream_of(stream);
    allocate(on.device(), &on, bytes, out, [&] { return on.allocate(bytes); });
  });
}

tenon_status tenon_memory_allocate_pinned(tenon_device* device, uint64_t bytes, uint32_t flags,
                                          void** address) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    void*& out = result(address, "address");
    Device& opened = device_of(device);
    Allocator& allocator = opened.part<Allocator>();
    allocate(opened, nullptr, bytes, out,
             [&] { return allocator.allocate(allocator.pinned_pool(), bytes); });
  });
}

tenon_status tenon_memory_free(void* address) {
  return api([&] {
    if (address == nullptr) return;
    any_observer.load(std::memory_order_relaxed) ? free_observed(address) : free_memory(address);
  });
}

tenon_status tenon_scratch_allocate(tenon_stream* stream, uint64_t bytes, void** address) {
  return api([&] {
    void*& out = result(address, "address");
    Stream& on = stream_of(stream);
    allocate(on.device(), &on, bytes, out, [&] { return on.allocate_scratch(bytes); });
  });
}

tenon_status tenon_scratch_free(tenon_stream* stream, void* address) {
  return api([&] {
    Stream& on = object_of(stream, "stream");
    if (address == nullptr || on.device().inherited()) return;
    observe(
        on.device(), [&] { return describe_free(on.device(), address); },
        [&] { on.free_scratch(address); });
  });
}

tenon_status tenon_memory_record_stream(const void* address, tenon_stream* stream) {
  return api([&] {
    const Stream& user = stream_of(stream);
    const Region region = region_around(address);
    if (region.device != nullptr) region.device->ready();
    observe(
        user.device(), [&] { return Activity{TENON_ACTIVITY_RECORD_STREAM, &user, {{address}}}; },
        [&] {
          if (region.pool == nullptr || !user.use(*region.pool, address)) {
            refuse("address", "one inside a live allocation", hex(address));
          }
        });
  });
}

tenon_status tenon_memory_query(const void* address, tenon_memory_info* info) {
  return api([&] {
    non_null(info, "info");
    const Region region = region_around(address);
    Span span{region.address, region.bytes};
    tenon_memory_info found{.kind = TENON_MEMORY_WRAPPED};
    if (region.pool != nullptr) {
      if (region.device->abandoned()) region.device->ready();
      span = region.pool->find(number_of(address));
      found.kind = region.pool->pinned() ? TENON_MEMORY_PINNED : TENON_MEMORY_DEVICE;
    }
    if (span.address == 0) return loader::write_sized({}, info, "`info`");
    found.device = region.device->handle();
    found.base = reinterpret_cast<void*>(span.address);
    found.bytes = span.bytes;
    loader::write_sized(found, info, "`info`");
  });
}

tenon_status tenon_copy(tenon_stream* stream, tenon_device* to_device, void* to,
                        tenon_device* from_device, const void* from, uint64_t bytes) {
  return api([&] {
    Stream& on = stream_of(stream);
    const Place target = place(to_device, to, "to_device");
    const Place source = place(from_device, from, "from_device");
    const auto describe = [&] {
      return Activity{TENON_ACTIVITY_COPY,
                      &on,
                      {{to, bytes, to_device, TENON_ACCESS_WRITE},
                       {from, bytes, from_device, TENON_ACCESS_READ}}};
    };
    observe(on.device(), describe, [&] { copy(on, target, source, bytes); });
  });
}

tenon_status tenon_fill(tenon_stream* stream, void* to, uint8_t value, uint64_t bytes) {
  return api([&] {
    Stream& on = stream_of(stream);
    const auto describe = [&] {
      return Activity{
          TENON_ACTIVITY_FILL, &on, {{to, bytes, on.device().handle(), TENON_ACCESS_WRITE}}};
    };
    observe(on.device(), describe, [&] { fill(on, to, value, bytes); });
  });
}

tenon_status tenon_memory_get_stats(tenon_device* device, tenon_memory_stats* stats) {
  return api([&] {
    loader::write_sized(device_of(device).part<Allocator>().stats(), non_null(stats, "stats"),
                        "`stats`");
  });
}

tenon_status tenon_memory_reset_peak(tenon_device* device) {
  return api([&] { device_of(device).part<Allocator>().reset_peak(); });
}

tenon_status tenon_memory_available(tenon_device* device, uint64_t* bytes) {
  return api([&] { result(bytes, "bytes") = device_of(device).part<Allocator>().available(); });
}

tenon_status tenon_memory_trim(tenon_device* device) {
  return api([&] { device_of(device).part<Allocator>().trim(); });
}
