// The core's events, which PyTorch may time on any device.
#pragma once

#include <chrono>
#include <optional>

#include "devices.hpp"

namespace tenon::bridge {

class Event {
 public:
  Event(c10::DeviceIndex index, bool timed);
  ~Event() { tenon_event_release(event_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  tenon_event* get() const { return event_; }

  // To time a device that has no clock, this waits for the stream and reads the host's.
  void record(tenon_stream* stream);
  double milliseconds_until(const Event& end) const;

 private:
  tenon_event* event_ = nullptr;
  const bool timed_;
  bool by_host_ = false;
  std::optional<std::chrono::steady_clock::time_point> reached_;
};

}  // namespace tenon::bridge
