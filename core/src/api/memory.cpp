// The entry points of tenon/core/memory.h and tenon/core/interop.h.
#include "core/src/addresses.hpp"
#include "core/src/allocator.hpp"
#include "core/src/api/entry.hpp"
#include "core/src/stream_set.hpp"
#include "core/src/transfer.hpp"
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

void* export_native(Device& device, tenon_native_kind kind, void* object) {
  void* native = nullptr;
  device.check(device.tables().interop.export_native(kind, object, &native), "export a handle");
  return native;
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
    Allocator& allocator = opened.allocator();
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
    loader::write_sized(device_of(device).allocator().stats(), non_null(stats, "stats"), "`stats`");
  });
}

tenon_status tenon_memory_reset_peak(tenon_device* device) {
  return api([&] { device_of(device).allocator().reset_peak(); });
}

tenon_status tenon_memory_trim(tenon_device* device) {
  return api([&] { device_of(device).allocator().trim(); });
}

tenon_status tenon_device_export(tenon_device* device, tenon_native_kind kind, void** native) {
  return api([&] {
    if (kind != TENON_NATIVE_DEVICE && kind != TENON_NATIVE_CONTEXT) {
      refuse("kind", "TENON_NATIVE_DEVICE or TENON_NATIVE_CONTEXT", kind);
    }
    result(native, "native") = export_native(device_of(device), kind, nullptr);
  });
}

tenon_status tenon_stream_export(tenon_stream* stream, void** native) {
  return api([&] {
    const Stream& ours = stream_of(stream);
    if (ours.queue()->immediate()) {
      fail(TENON_UNSUPPORTED, ours.device().id(), " has no native streams to export");
    }
    result(native, "native") = export_native(ours.device(), TENON_NATIVE_STREAM, ours.native());
  });
}

tenon_status tenon_memory_export(tenon_device* device, void* address, void** native) {
  return api([&] {
    Device& opened = device_of(device);
    const Device* owner = region_around(non_null(address, "address")).device;
    if (owner != nullptr && owner != &opened) {
      refuse("address", "one on " + opened.id(), "one on " + owner->id());
    }
    result(native, "native") = export_native(opened, TENON_NATIVE_MEMORY, address);
  });
}

tenon_status tenon_device_check_context(tenon_device* device, void* native) {
  return api([&] {
    Device& opened = device_of(device);
    void* unused = nullptr;
    opened.check(opened.tables().interop.wrap(TENON_NATIVE_CONTEXT, native, 0, &unused),
                 "wrap a context");
  });
}

tenon_status tenon_stream_wrap(tenon_device* device, void* native,
                               const tenon_scratch_allocator* scratch, uint32_t flags,
                               tenon_stream** stream) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    tenon_stream*& out = result(stream, "stream");
    std::optional<tenon_scratch_allocator> allocator;
    if (scratch != nullptr) {
      const tenon_scratch_allocator given = loader::read_checked(scratch, 0, "`scratch`");
      non_null(given.allocate, "scratch.allocate");
      non_null(given.free, "scratch.free");
      allocator = given;
    }
    const auto wrapped = device_of(device).streams().wrap(native);
    wrapped->scratch_allocator = allocator;
    out = wrapped->handle();
  });
}

tenon_status tenon_memory_wrap(tenon_device* device, void* native, uint64_t bytes, uint32_t flags,
                               void** address) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    void*& out = result(address, "address");
    Device& opened = device_of(device);
    if (bytes == 0 || bytes > kMaxBytes) refuse("bytes", absl::StrCat("1 to ", kMaxBytes), bytes);
    const loader::InteropTable& table = opened.tables().interop;
    void* wrapped = nullptr;
    opened.check(table.wrap(TENON_NATIVE_MEMORY, non_null(native, "native"), bytes, &wrapped),
                 "wrap memory");
    if (const Region other = add_region({number_of(wrapped), bytes, &opened}); other.device) {
      opened.tolerate(table.unwrap(TENON_NATIVE_MEMORY, wrapped), "unwrap memory");
      fail(TENON_ALREADY_EXISTS, "`native` overlaps memory that Tenon knows on ",
           other.device->id());
    }
    out = wrapped;
  });
}

tenon_status tenon_memory_unwrap(void* address) {
  return api([&] {
    if (address == nullptr) return;
    const Region region = region_around(address);
    if (region.pool != nullptr || region.address != number_of(address) ||
        !remove_region(region.address)) {
      refuse("address", "one that tenon_memory_wrap() gave, and that is still wrapped",
             hex(address));
    }
    if (region.device->gone()) return;
    region.device->tolerate(region.device->tables().interop.unwrap(TENON_NATIVE_MEMORY, address),
                            "unwrap memory");
  });
}
