// Any stream or memory of the device can be shared with another framework.
#pragma once

#include <tenon/plugin/interop.h>

#include <optional>

#include "plugins/common/gpu/capture.hpp"
#include "plugins/common/gpu/scope.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/interop.hpp"

namespace tenon::plugin::gpu {

template <class Api>
struct Interop {
  using Device = Api::Device;
  using NativeStream = Api::NativeStream;

  // The driver's device is a number, which travels as the value of the pointer.
  static void* native_device(const Device& device) {
    return reinterpret_cast<void*>(intptr_t{device.id});
  }

  static void export_native(Device& device, tenon_native_kind kind, void* object, void** native) {
    switch (kind) {
      case TENON_NATIVE_DEVICE: *native = native_device(device); break;
      case TENON_NATIVE_CONTEXT: *native = Api::context_of(device); break;
      case TENON_NATIVE_STREAM: *native = NativeStream{typename Api::Stream(object)}; break;
      case TENON_NATIVE_MEMORY: *native = object; break;
      default: refuse_kind(kind);
    }
  }

  // Both drivers give the legacy stream and the per-thread one these values.
  static void* wrap_stream(const Device& device, void* stream) {
    void* const legacy = reinterpret_cast<void*>(1);
    if (stream == nullptr || stream == legacy) return legacy;
    if (stream == reinterpret_cast<void*>(2)) {
      throw Error(TENON_UNSUPPORTED,
                  "the per-thread stream cannot be wrapped: it is another stream on each thread");
    }
    const RelaxedScope<Api> scope(device);
    Api::check_stream(device, static_cast<NativeStream>(stream));
    return stream;
  }

  static void check_memory(const Device& device, const void* address) {
    const RelaxedScope<Api> scope(device);
    const std::optional<int> owner = Api::owner_of(address);
    expect(owner.has_value(), "native: expected device memory, and got a host address");
    expect(owner == device.id, "native: expected this device's memory, and got another's");
  }

  static void wrap(Device& device, tenon_native_kind kind, void* native, uint64_t bytes,
                   void** object) {
    switch (kind) {
      case TENON_NATIVE_DEVICE:
        expect(native == native_device(device), "native: expected this device, and got another");
        break;
      case TENON_NATIVE_CONTEXT:
        expect(native == Api::context_of(device),
               "native: expected the device's primary context, and got another");
        break;
      case TENON_NATIVE_STREAM: *object = wrap_stream(device, native); break;
      case TENON_NATIVE_MEMORY:
        check_memory(device, native);
        if (bytes > 1) check_memory(device, static_cast<const char*>(native) + (bytes - 1));
        *object = native;
        break;
      default: refuse_kind(kind);
    }
  }

  static void unwrap(Device& /*device*/, tenon_native_kind /*kind*/, void* /*object*/) {}

  static constexpr tenon_interop_table kTable = {
      TENON_SIZED(tenon_interop_table),
      .flags = Api::kInteropFlags,
      .export_native = slot<export_native>,
      .wrap = slot<wrap>,
      .unwrap = slot<unwrap>,
      .is_capturing = slot<Captures<Api>::is_capturing>,
      .capture_id = slot<Captures<Api>::id>,
      .watch_capture = slot<Captures<Api>::watch>,
  };
};

}  // namespace tenon::plugin::gpu
