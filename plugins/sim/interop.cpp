// Native handles, and profiler ranges. A native stream is the simulator's own handle. Native memory
// is an address, or in the NPU profile a buffer's handle.
#include "tables.hpp"

namespace tenon::sim {
namespace {

// The handle of the buffer around `address`.
uint64_t locate(Call& call, void* address, uint64_t& offset) {
  uint64_t handle = 0;
  call.require(
      tenon_address_map_find(&call.machine.addresses, address, 1, &handle, &offset) == TENON_OK,
      "unknown address");
  return handle;
}

// What a framework passes may be wrong, and that is no fault of the core.
Object& framework_object(Call& call, uint64_t handle, Kind kind, const char* expected) {
  const auto& objects = call.machine.objects;
  Object* object = handle - 1 < objects.size() ? objects[handle - 1].get() : nullptr;
  if (object == nullptr || object->kind != kind || object->device != &call.device) {
    throw Error(TENON_INVALID_ARGUMENT, "native: expected " + std::string(expected) +
                                            " of this device, given something else");
  }
  return *object;
}

void expect_device_or_context(tenon_native_kind kind) {
  if (kind == TENON_NATIVE_DEVICE || kind == TENON_NATIVE_CONTEXT) return;
  throw Error(TENON_UNSUPPORTED, "there is no native object of kind " + std::to_string(kind));
}

tenon_status export_native(void* device, tenon_native_kind kind, void* object, void** native) {
  return enter(device, "interop.export_native", [&](Call& call) {
    if (kind == TENON_NATIVE_STREAM) {
      call.find<Stream>(object);
      *native = object;
    } else if (kind == TENON_NATIVE_MEMORY) {
      uint64_t offset = 0;
      const uint64_t handle = locate(call, object, offset);
      const bool npu = call.device.options.npu;
      if (npu && offset != 0) throw Error(TENON_UNSUPPORTED, "a handle has no offset");
      *native = npu ? reinterpret_cast<void*>(handle) : object;
    } else {
      expect_device_or_context(kind);
      *native = device;
    }
  });
}

void* wrap_stream(Call& call, void* native) {
  if (native == nullptr) {
    void*& made = call.device.default_stream;
    if (made == nullptr) made = call.add(std::make_shared<Stream>(), Kind::kStream);
    native = made;
  }
  Object& stream =
      framework_object(call, reinterpret_cast<uint64_t>(native), Kind::kStream, "a stream");
  ++static_cast<Stream&>(stream).wraps;
  return native;
}

void* wrap_memory(Call& call, void* native, uint64_t bytes) {
  call.require(bytes != 0, "the size is zero");
  const bool npu = call.device.options.npu;
  uint64_t handle = npu ? reinterpret_cast<uint64_t>(native) : 0;
  uint64_t offset = 0;
  if (!npu) tenon_address_map_find(&call.machine.addresses, native, 1, &handle, &offset);
  const auto& buffer =
      static_cast<Buffer&>(framework_object(call, handle, Kind::kBuffer, "memory"));
  if (bytes > buffer.bytes - offset) {
    throw Error(TENON_INVALID_ARGUMENT, "bytes: expected at most " +
                                            std::to_string(buffer.bytes - offset) + ", given " +
                                            std::to_string(bytes));
  }
  void* address = native;
  if (npu && tenon_address_map_add(&call.machine.addresses, handle, bytes, &address) != TENON_OK) {
    throw Error(TENON_OUT_OF_MEMORY, "the process has run out of addresses");
  }
  return address;
}

tenon_status wrap(void* device, tenon_native_kind kind, void* native, uint64_t bytes,
                  void** object) {
  return enter(device, "interop.wrap", [&](Call& call) {
    if (kind == TENON_NATIVE_STREAM || kind == TENON_NATIVE_MEMORY) {
      *object = kind == TENON_NATIVE_STREAM ? wrap_stream(call, native)
                                            : wrap_memory(call, native, bytes);
      ++call.device.wrapped;
      return;
    }
    expect_device_or_context(kind);
    if (native != device) {
      throw Error(TENON_INVALID_ARGUMENT, "native: expected this device's context, given another");
    }
  });
}

tenon_status unwrap(void* device, tenon_native_kind kind, void* object) {
  return enter(device, "interop.unwrap", [&](Call& call) {
    call.require(call.device.wrapped != 0, "nothing is wrapped");
    if (kind == TENON_NATIVE_STREAM) {
      const auto stream = call.find<Stream>(object);
      call.require(stream->wraps != 0, "the stream is not wrapped");
      --stream->wraps;
    } else {
      uint64_t offset = 0;
      uint64_t handle = locate(call, object, offset);
      if (call.device.options.npu) {
        call.require(
            call.find<Buffer>(reinterpret_cast<void*>(handle))->address != object && offset == 0,
            "the address is not wrapped");
        tenon_address_map_remove(&call.machine.addresses, object, &handle);
      }
    }
    --call.device.wrapped;
  });
}

tenon_status is_capturing(void* device, void* stream, uint32_t* capturing) {
  return enter(device, "interop.is_capturing",
               [&](Call& call) { *capturing = call.find<Stream>(stream)->capturing ? 1 : 0; });
}

std::shared_ptr<Stream> capturing_stream(Call& call, void* handle) {
  auto stream = call.find<Stream>(handle);
  call.require(stream->capturing, "the stream is not capturing");
  return stream;
}

tenon_status capture_id(void* device, void* stream, uint64_t* id) {
  return enter(device, "interop.capture_id",
               [&](Call& call) { *id = capturing_stream(call, stream)->capture_id; });
}

tenon_status watch_capture(void* device, void* stream, void (*done)(void*), void* context) {
  return enter(device, "interop.watch_capture", [&](Call& call) {
    capturing_stream(call, stream)->watchers.emplace_back(context, done);
  });
}

tenon_status push_range(void* device, const char* name) {
  return enter(device, "profiler.push", [&](Call& call) {
    call.require(name != nullptr, "the name is null");
    ++call.device.open_ranges[std::this_thread::get_id()];
  });
}

tenon_status pop_range(void* device) {
  return enter(device, "profiler.pop", [&](Call& call) {
    uint64_t& depth = call.device.open_ranges[std::this_thread::get_id()];
    call.require(depth != 0, "this thread has no open range");
    --depth;
  });
}

}  // namespace

const tenon_interop_table kInteropTable = {
    TENON_SIZED(tenon_interop_table),
    .export_native = export_native,
    .wrap = wrap,
    .unwrap = unwrap,
    .is_capturing = is_capturing,
    .capture_id = capture_id,
    .watch_capture = watch_capture,
};

const tenon_profiler_table kProfilerTable = {TENON_SIZED(tenon_profiler_table), .push = push_range,
                                             .pop = pop_range};

}  // namespace tenon::sim
