// Memory.
#pragma once

#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// One allocation, on a device or pinned on the host. It may be destroyed with work still queued on
// the stream that it was allocated for, and on those given to record_stream().
class Buffer {
 public:
  Buffer() = default;

  // Device memory for work on `stream`.
  Buffer(const Stream& stream, uint64_t bytes)
      : Buffer(detail::fetch<void*>(tenon_memory_allocate, stream.get(), bytes, 0U), bytes,
               stream.device()) {}

  // Host memory that `device` copies to and from at full speed.
  static Buffer pinned(Device device, uint64_t bytes) {
    return {detail::fetch<void*>(tenon_memory_allocate_pinned, device.get(), bytes, 0U), bytes,
            Device()};
  }

  // Null for 0 bytes. The host can read it only if the buffer is pinned.
  void* get() const { return address_.get(); }
  template <class T>
  T* data() const {
    return static_cast<T*>(get());
  }

  uint64_t bytes() const { return address_ ? bytes_ : 0; }

  // Device() for pinned memory, as Stream::copy() expects.
  Device device() const { return device_; }

  // Says that another stream uses the memory too, so that it is not reused too soon.
  void record_stream(const Stream& stream) const {
    if (address_) check(tenon_memory_record_stream(get(), stream.get()));
  }

 private:
  Buffer(void* address, uint64_t bytes, Device device)
      : address_(address), bytes_(bytes), device_(device) {}

  detail::Owned<void, tenon_memory_free> address_;
  uint64_t bytes_ = 0;
  Device device_;
};

// Describes the allocation around any address.
inline tenon_memory_info query_pointer(const void* address) {
  auto info = detail::sized<tenon_memory_info>();
  check(tenon_memory_query(address, &info));
  return info;
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
