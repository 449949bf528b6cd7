// Streams.
#pragma once

#include <memory>
#include <tenon/cpp/check.hpp>
#include <tenon/cpp/device.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// An in-order queue of work on one device. Copies share the stream, and the last one releases it.
class Stream {
 public:
  // A new stream. A higher `priority` runs sooner.
  explicit Stream(Device device, int32_t priority = 0)
      : Stream(
            adopt(detail::fetch<tenon_stream*>(tenon_stream_create, device.get(), priority, 0U))) {}

  // Takes over a handle, or uses one that stays the caller's.
  static Stream adopt(tenon_stream* handle) {
    return Stream(std::shared_ptr<tenon_stream>(handle, detail::Releaser<tenon_stream_release>()));
  }
  static Stream borrow(tenon_stream* handle) {
    return Stream(std::shared_ptr<tenon_stream>(std::shared_ptr<void>(), handle));
  }

  // The stream that every device has.
  static Stream default_of(Device device) {
    return borrow(detail::fetch<tenon_stream*>(tenon_stream_default, device.get()));
  }

  // This thread's stream for the device, borrowed from whoever called make_current().
  static Stream current(Device device = Device::current()) {
    return borrow(detail::fetch<tenon_stream*>(tenon_stream_current, device.get()));
  }
  void make_current() const { check(tenon_stream_set_current(get())); }

  tenon_stream* get() const { return handle_.get(); }
  Device device() const { return device_; }
  bool operator==(const Stream& other) const { return get() == other.get(); }

  // Whether all queued work has finished. Never blocks.
  bool done() const { return check_ready(tenon_stream_query(get())); }
  void synchronize() const { check(tenon_stream_synchronize(get())); }
  bool capturing() const { return detail::fetch<uint32_t>(tenon_capture_active, get()) != 0; }

  // Makes later work on this stream wait for the work now queued on `other`, of any device.
  void wait_for(const Stream& other) const {
    if (other == *this) return;
    const detail::Owned<tenon_event, tenon_event_release> event(
        detail::fetch<tenon_event*>(tenon_event_create, other.device().get(), 0U));
    check(tenon_event_record(event.get(), other.get()));
    check(tenon_stream_wait_event(get(), event.get()));
  }

  // Queues a copy. Device() means host memory.
  void copy(Device to_device, void* to, Device from_device, const void* from,
            uint64_t bytes) const {
    check(tenon_copy(get(), to_device.get(), to, from_device.get(), from, bytes));
  }
  void upload(void* to, const void* host, uint64_t bytes) const {
    copy(device_, to, Device(), host, bytes);
  }
  // The host may read the bytes only after a wait.
  void download(void* host, const void* from, uint64_t bytes) const {
    copy(Device(), host, device_, from, bytes);
  }

  void fill(void* to, uint8_t value, uint64_t bytes) const {
    check(tenon_fill(get(), to, value, bytes));
  }

 private:
  explicit Stream(std::shared_ptr<tenon_stream> handle)
      : handle_(std::move(handle)),
        device_(detail::fetch<tenon_device*>(tenon_stream_device, handle_.get())) {}

  std::shared_ptr<tenon_stream> handle_;
  Device device_;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
