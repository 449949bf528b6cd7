// An event holds the signal of its latest record. Waits that are queued need that signal to stay
// as it is, so the table leaves it to the core to record again only when they have finished.
#include <cmath>

#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

struct Event {
  const Platform& platform;
  bool timed;
  SharedSignal signal;
};

void create_event(Device& device, uint32_t flags, void** event) {
  refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
  *event = new Event{device.platform, (flags & TENON_EVENT_TIMED) != 0};
}

void destroy_event(Device& /*device*/, Event* event) { delete event; }

void record(Device& /*device*/, Event& event, Stream& stream) {
  event.signal = stream.mark(event.timed);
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

double nanoseconds_per_tick(const ze_device_properties_t& properties) {
  const auto resolution = static_cast<double>(properties.timerResolution);
  const bool per_second = properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  return per_second ? 1e9 / resolution : resolution;
}

// The counter wraps, so this takes the shorter way round, which is negative if `end` came first.
void elapsed(Device& device, Event& start, Event& end, int64_t* nanoseconds) {
  const uint32_t bits = device.properties.timestampValidBits;
  if (bits == 0 || bits > 64 || device.properties.timerResolution == 0) {
    throw Error(TENON_UNSUPPORTED, "the driver describes no timer for this device");
  }
  const uint64_t difference = *end.signal->timestamp - *start.signal->timestamp;
  const int64_t ticks = static_cast<int64_t>(difference << (64 - bits)) >> (64 - bits);
  *nanoseconds = std::llround(static_cast<double>(ticks) * nanoseconds_per_tick(device.properties));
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
