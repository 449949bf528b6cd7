// Streams, events and graphs.
#include <algorithm>
#include <utility>

#include "tables.hpp"

namespace tenon::sim {
namespace {

using Clock = std::chrono::steady_clock;

struct Event : Object {
  static constexpr Kind kKind = Kind::kEvent;

  bool timed = false;
  bool captured = false;  // Recorded in a framework's capture, where it never completes.
  Point point;
  std::shared_ptr<Clock::time_point> time;  // Of the latest record.
};

struct Graph : Object {
  static constexpr Kind kKind = Kind::kGraph;

  std::vector<Work> work;
  std::vector<std::shared_ptr<void>> watchers;
  uint64_t launched = 0;
  uint64_t latest_run = 0;
};

tenon_status create_stream(void* device, int32_t priority, uint32_t flags, void** result) {
  return enter(device, "stream.create", [&](Call& call) {
    refuse_unknown_flags(flags, 0, "the stream");
    const uint64_t limit = call.device.options.queues;
    call.require(limit == 0 || call.device.queues < limit, "more streams than `max_queues`");
    auto stream = std::make_shared<Stream>();
    stream->priority = priority;
    *result = call.add(std::move(stream), Kind::kStream);
    ++call.device.queues;
  });
}

Point end_of_running_stream(Call& call, void* handle) {
  const auto stream = call.find<Stream>(handle);
  call.require(!stream->capturing, "the stream is capturing");
  return end_of(stream);
}

tenon_status destroy_stream(void* device, void* handle) {
  return enter(device, "stream.destroy", [&](Call& call) {
    const Point end = end_of_running_stream(call, handle);
    call.require(end.reached(), "the stream is busy");
    call.require(end.stream->wraps == 0, "the stream is wrapped");
    call.destroy(handle);
    --call.device.queues;
  });
}

tenon_status query_stream(void* device, void* stream) {
  return enter(device, "stream.query",
               [&](Call& call) { return call.poll(end_of_running_stream(call, stream)); });
}

tenon_status synchronize_stream(void* device, void* stream) {
  return enter(device, "stream.synchronize",
               [&](Call& call) { call.wait(end_of_running_stream(call, stream)); });
}

tenon_status create_event(void* device, uint32_t flags, void** result) {
  return enter(device, "event.create", [&](Call& call) {
    refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
    auto event = std::make_shared<Event>();
    event->timed = (flags & TENON_EVENT_TIMED) != 0;
    *result = call.add(std::move(event), Kind::kEvent);
  });
}

tenon_status destroy_event(void* device, void* event) {
  return enter(device, "event.destroy", [&](Call& call) {
    call.find<Event>(event);
    call.destroy(event);
  });
}

tenon_status record_event(void* device, void* event_handle, void* stream_handle) {
  return enter(device, "event.record", [&](Call& call) {
    const auto event = call.find<Event>(event_handle);
    const auto stream = call.find<Stream>(stream_handle);
    call.require(call.device.options.rerecord || event->pending == 0,
                 "the event or one of its waiters is pending");
    call.require(!stream->capturing || stream->wraps != 0, "the stream is capturing");
    event->captured = stream->capturing;
    event->time = std::make_shared<Clock::time_point>();
    if (!stream->capturing) {
      call.submit(stream_handle, {[time = event->time] { *time = Clock::now(); }, {event}});
    }
    event->point = end_of(stream);
  });
}

const Event& recorded(Call& call, const std::shared_ptr<Event>& event) {
  call.require(event->time != nullptr, "the event has never been recorded");
  call.require(!event->captured, "the event was recorded in a capture");
  return *event;
}

// Some drivers read an event's stream when they are asked about the event.
Point awaited(Call& call, void* event) {
  const Point& point = recorded(call, call.find<Event>(event)).point;
  call.require(!point.stream->destroyed, "the event's stream has been destroyed");
  return point;
}

tenon_status wait_event(void* device, void* stream_handle, void* event_handle) {
  return enter(device, "event.wait", [&](Call& call) {
    const auto event = std::static_pointer_cast<Event>(call.find_any(event_handle, Kind::kEvent));
    const auto stream = call.find<Stream>(stream_handle);
    call.require(event->device == &call.device || call.device.options.cross_device,
                 "the event belongs to another device");
    if (stream->capturing && event->captured && event->point.stream == stream) return;
    call.require(!stream->capturing, "the stream is capturing");
    Work wait{.after = recorded(call, event).point};
    if (!event->device->options.rerecord) wait.uses = {event};
    call.submit(stream_handle, std::move(wait));
  });
}

tenon_status query_event(void* device, void* event) {
  return enter(device, "event.query", [&](Call& call) { return call.poll(awaited(call, event)); });
}

tenon_status synchronize_event(void* device, void* event) {
  return enter(device, "event.synchronize", [&](Call& call) { call.wait(awaited(call, event)); });
}

tenon_status elapsed(void* device, void* start, void* end, int64_t* nanoseconds) {
  return enter(device, "event.elapsed", [&](Call& call) {
    const auto time_of = [&](void* handle) {
      const Event& event = recorded(call, call.find<Event>(handle));
      call.require(event.timed, "the event is not timed");
      call.require(event.point.reached(), "the event is pending");
      return *event.time;
    };
    *nanoseconds = std::chrono::nanoseconds(time_of(end) - time_of(start)).count();
  });
}

tenon_status begin_capture(void* device, void* stream) {
  return enter(device, "graph.begin", [&](Call& call) {
    const Point end = end_of_running_stream(call, stream);
    end.stream->capturing = true;
    end.stream->capture_id = ++call.machine.captures;
  });
}

tenon_status end_capture(void* device, void* handle, void** result) {
  return guard(host->fail, [&] {
    Call call(device, "graph.end");
    const auto stream = call.find<Stream>(handle);
    call.require(stream->capturing, "the stream is not capturing");
    auto graph = std::make_shared<Graph>();
    graph->work.swap(stream->captured);
    graph->watchers.swap(stream->watchers);
    stream->capturing = false;
    call.admit();  // Only now: the capture ends even if this fails.
    *result = call.add(std::move(graph), Kind::kGraph);
  });
}

tenon_status launch_graph(void* device, void* stream, void* handle) {
  return enter(device, "graph.launch", [&](Call& call) {
    const auto graph = call.find<Graph>(handle);
    Work launch{.uses = {graph}};
    for (const Work& work : graph->work) {
      launch.uses.insert(launch.uses.end(), work.uses.begin(), work.uses.end());
    }
    call.require(std::ranges::none_of(launch.uses, &Object::destroyed),
                 "the graph uses memory or a module that was freed");
    // A launch inside another graph has no place in the order of its own.
    const uint64_t number = call.find<Stream>(stream)->capturing ? 0 : ++graph->launched;
    launch.run = [graph, number, &machine = call.machine] {
      if (number != 0 && std::exchange(graph->latest_run, number) > number) {
        machine.note_breach("graph.launch: two launches of one graph ran out of order");
      }
      for (const Work& work : graph->work) work.run();
    };
    call.submit(stream, std::move(launch));
  });
}

tenon_status destroy_graph(void* device, void* graph) {
  return enter(device, "graph.destroy", [&](Call& call) {
    call.find<Graph>(graph);
    call.destroy(graph);
  });
}

}  // namespace

const tenon_stream_table kStreamTable = {
    TENON_SIZED(tenon_stream_table),
    .create = create_stream,
    .destroy = destroy_stream,
    .copy = queue_copy,
    .fill = queue_fill,
    .query = query_stream,
    .synchronize = synchronize_stream,
};

const tenon_event_table kEventTable = {
    TENON_SIZED(tenon_event_table),   .create = create_event, .destroy = destroy_event,
    .record = record_event,           .wait = wait_event,     .query = query_event,
    .synchronize = synchronize_event, .elapsed = elapsed,
};

const tenon_graph_table kGraphTable = {
    TENON_SIZED(tenon_graph_table), .begin = begin_capture,   .end = end_capture,
    .launch = launch_graph,         .destroy = destroy_graph,
};

}  // namespace tenon::sim
