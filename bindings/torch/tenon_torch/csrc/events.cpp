#include "events.hpp"

#include "graphs.hpp"

namespace tenon::bridge {

Event::Event(c10::DeviceIndex index, bool timed) : timed_(timed) {
  tenon_status status =
      tenon_event_create(device_at(index), timed ? TENON_EVENT_TIMED : 0, &event_);
  by_host_ = timed && status == TENON_UNSUPPORTED;
  if (by_host_) status = tenon_event_create(device_at(index), 0, &event_);
  check(status);
}

void Event::record(tenon_stream* stream) {
  check(tenon_event_record(event_, stream));
  reached_.reset();
  if (!by_host_ || is_capturing(stream)) return;
  check(tenon_event_synchronize(event_));
  reached_ = std::chrono::steady_clock::now();
}

double Event::milliseconds_until(const Event& end) const {
  TORCH_CHECK_VALUE(timed_ && end.timed_,
                    "Both events must be created with argument 'enable_timing=True'.");
  if (reached_ && end.reached_) {
    return std::chrono::duration<double, std::milli>(*end.reached_ - *reached_).count();
  }
  int64_t nanoseconds = 0;
  const tenon_status status = tenon_event_elapsed(event_, end.event_, &nanoseconds);
  TORCH_CHECK(status != TENON_NOT_READY,
              "Both events must be completed before calculating elapsed time.");
  check(status);
  return static_cast<double>(nanoseconds) / 1e6;
}

}  // namespace tenon::bridge
