// An event holds the signal of its latest record. Waits that are queued need that signal to stay
// as it is, so the table leaves it to the core to record again only when they have finished.
#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

struct Event : Timer::Reading {
  const Platform& platform;
  bool timed;
};

void create_event(Device& device, uint32_t flags, void** event) {
  refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
  *event = new Event{{}, device.platform, (flags & TENON_EVENT_TIMED) != 0};
}

void destroy_event(Device& device, Event* event) {
  if (event->timed) device.timer.forget(*event);
  delete event;
}

void record(Device& device, Event& event, Stream& stream) {
  if (event.timed) {
    const auto before = Timer::Clock::now();
    device.timer.follow(event, stream.mark(true), before);
  } else {
    event.signal = stream.mark();
  }
}

void wait(Device& device, Stream& stream, Event& event) {
  if (&event.platform != &device.platform) return event.signal->wait();
  stream.append("zeCommandListAppendWaitOnEvents", [&](ze_command_list_handle_t list) {
    ze_event_handle_t awaited = event.signal->event;
    return ze().zeCommandListAppendWaitOnEvents(list, 1, &awaited);
  });
}

tenon_status query_event(Device& /*device*/, Event& event) {
  return event.signal->fired() ? TENON_OK : TENON_NOT_READY;
}

void synchronize_event(Device& /*device*/, Event& event) { event.signal->wait(); }

void elapsed(Device& device, Event& start, Event& end, int64_t* nanoseconds) {
  *nanoseconds = device.timer.nanoseconds_between(start, end);
}

}  // namespace

constexpr tenon_event_table kEventTable = {
    TENON_SIZED(tenon_event_table), .flags = TENON_EVENT_TABLE_CROSS_DEVICE,
    .create = slot<create_event>,   .destroy = slot<destroy_event>,
    .record = slot<record>,         .wait = slot<wait>,
    .query = slot<query_event>,     .synchronize = slot<synchronize_event>,
    .elapsed = slot<elapsed>,
};

}  // namespace tenon::level_zero
