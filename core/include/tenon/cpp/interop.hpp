// Passing the driver's own objects between Tenon and another framework.
#pragma once

#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// These handles stay Tenon's.
inline void* native_device(Device device) {
  return detail::fetch<void*>(tenon_device_export, device.get(), TENON_NATIVE_DEVICE);
}
inline void* native_context(Device device) {
  return detail::fetch<void*>(tenon_device_export, device.get(), TENON_NATIVE_CONTEXT);
}
inline void* native_stream(const Stream& stream) {
  return detail::fetch<void*>(tenon_stream_export, stream.get());
}
inline void* native_memory(Device device, void* address) {
  return detail::fetch<void*>(tenon_memory_export, device.get(), address);
}

// Checks that `device` works in the framework's context.
inline void check_context(Device device, void* native) {
  check(tenon_device_check_context(device.get(), native));
}

// The framework's stream, or its default one if `native` is null. It must outlive the result, whose
// release waits for it if it is busy.
inline Stream wrap_stream(Device device, void* native,
                          const tenon_scratch_allocator* scratch = nullptr) {
  return Stream::adopt(
      detail::fetch<tenon_stream*>(tenon_stream_wrap, device.get(), native, scratch, 0U));
}

// While a wrapped stream is suspended its owner may destroy it. The calls are counted.
inline void suspend(const Stream& stream) { check(tenon_stream_suspend(stream.get())); }
inline void resume(const Stream& stream) { check(tenon_stream_resume(stream.get())); }

// An address for memory that stays the framework's. Destroy it once no queued work uses it.
class WrappedMemory {
 public:
  WrappedMemory(Device device, void* native, uint64_t bytes)
      : address_(detail::fetch<void*>(tenon_memory_wrap, device.get(), native, bytes, 0U)) {}

  void* get() const { return address_.get(); }

 private:
  detail::Owned<void, tenon_memory_unwrap> address_;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
