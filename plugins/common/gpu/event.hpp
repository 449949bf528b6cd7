// Events are the driver's own handles.
#pragma once

#include <tenon/plugin/event.h>

#include <cmath>

#include "plugins/common/gpu/scope.hpp"
#include "plugins/common/host.hpp"

namespace tenon::plugin::gpu {

template <class Api>
struct Events {
  using Device = Api::Device;
  using Stream = Api::Stream;
  using Event = Api::Event;

  static void create(Device& device, uint32_t flags, void** created) {
    refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
    const RelaxedScope<Api> scope(device);
    Event event = nullptr;
    Api::create_event(&event, (flags & TENON_EVENT_TIMED) != 0 ? 0U : Api::kUntimed);
    *created = event;
  }

  static void destroy(Device& device, Event event) {
    const RelaxedScope<Api> scope(device);
    Api::destroy_event.release(event);
  }

  static void record(Device& device, Event event, Stream stream) {
    Api::queue_on(device, stream, Api::record_event, event, stream);
  }

  static void wait(Device& device, Stream stream, Event event) {
    Api::queue_on(device, stream, Api::wait_event, stream, event, 0U);
  }

  static tenon_status query(Device& device, Event event) {
    const RelaxedScope<Api> scope(device);
    return Api::query_event.query(event);
  }

  static void synchronize(Device& device, Event event) {
    const RelaxedScope<Api> scope(device);
    Api::synchronize_event(event);
  }

  static void elapsed(Device& device, Event start, Event end, int64_t* nanoseconds) {
    const RelaxedScope<Api> scope(device);
    float milliseconds = 0;
    Api::get_elapsed_time(&milliseconds, start, end);
    *nanoseconds = std::llround(double{milliseconds} * 1e6);
  }

  static constexpr tenon_event_table kTable = {
      TENON_SIZED(tenon_event_table), .flags = Api::kEventFlags,        .create = slot<create>,
      .destroy = slot<destroy>,       .record = slot<record>,           .wait = slot<wait>,
      .query = slot<query>,           .synchronize = slot<synchronize>, .elapsed = slot<elapsed>,
  };
};

}  // namespace tenon::plugin::gpu
