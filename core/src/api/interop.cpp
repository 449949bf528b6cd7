// The entry points of tenon/core/interop.h.
#include "core/src/api/entry.hpp"
#include "core/src/memory/addresses.hpp"
#include "core/src/memory/allocator.hpp"
#include "core/src/stream/stream_set.hpp"
#include "loader/sized.hpp"

using namespace tenon::core;
namespace loader = tenon::loader;

namespace {

void* export_native(Device& device, tenon_native_kind kind, void* object) {
  void* native = nullptr;
  device.check(device.tables().interop.export_native(kind, object, &native), "export a handle");
  return native;
}

}  // namespace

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
    const auto wrapped = device_of(device).part<StreamSet>().wrap(native);
    wrapped->scratch_allocator = allocator;
    out = wrapped->handle();
  });
}

tenon_status tenon_stream_suspend(tenon_stream* stream) {
  return api([&] {
    Stream& wrapped = usable(stream, "stream");
    wrapped.suspend([&] { return wrapped.device().part<StreamSet>().own_or_shared_queue(0); });
  });
}

tenon_status tenon_stream_resume(tenon_stream* stream) {
  return api([&] { usable(stream, "stream").resume(); });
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
      opened.check_or_log(table.unwrap(TENON_NATIVE_MEMORY, wrapped), "unwrap memory");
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
    region.device->check_or_log(
        region.device->tables().interop.unwrap(TENON_NATIVE_MEMORY, address), "unwrap memory");
  });
}
