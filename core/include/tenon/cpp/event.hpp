// Events.
#pragma once

#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// A point in a stream. It is complete until it is first recorded.
class Event {
 public:
  // `flags` may be TENON_EVENT_TIMED.
  explicit Event(Device device, uint32_t flags = 0)
      : handle_(detail::fetch<tenon_event*>(tenon_event_create, device.get(), flags)) {}

  tenon_event* get() const { return handle_.get(); }

  // Makes the event stand for the work now queued on `stream`.
  void record(const Stream& stream) const { check(tenon_event_record(get(), stream.get())); }

  // Makes later work on `stream` wait for the record that the event holds now.
  void wait_on(const Stream& stream) const { check(tenon_stream_wait_event(stream.get(), get())); }

  // Never blocks.
  bool done() const { return check_ready(tenon_event_query(get())); }
  void synchronize() const { check(tenon_event_synchronize(get())); }

  // Waits for both events, which are timed.
  int64_t nanoseconds_since(const Event& start) const {
    start.synchronize();
    synchronize();
    return detail::fetch<int64_t>(tenon_event_elapsed, start.get(), get());
  }

 private:
  detail::Owned<tenon_event, tenon_event_release> handle_;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
