// The entry points of tenon/core/stream.h, event.h and graph.h.
#include <absl/container/flat_hash_map.h>

#include "core/src/api/entry.hpp"
#include "core/src/stream/event.hpp"
#include "core/src/stream/graph.hpp"
#include "core/src/stream/stream_set.hpp"
#include "loader/sized.hpp"

using namespace tenon::core;
namespace loader = tenon::loader;

namespace {

struct CurrentStreams {
  absl::flat_hash_map<const Device*, tenon_stream*> of;
};

Activity describe_wait(const tenon_stream*, const Stream& stream, const char* name) {
  return {.kind = TENON_ACTIVITY_HOST_WAIT_STREAM, .stream = &stream, .name = name};
}

Activity describe_wait(const tenon_event* handle, const Event&, const char* name) {
  return {.kind = TENON_ACTIVITY_HOST_WAIT_EVENT, .name = name, .event = handle};
}

// Queries a stream or an event, or waits for it.
template <class Handle>
tenon_status host_wait(Handle* handle, const char* argument, bool block) {
  return api([&] {
    // A wait is long, and another thread may release the handle meanwhile.
    const auto held = usable(handle, argument).shared_from_this();
    return observe(
        held->device(),
        [&] { return describe_wait(handle, *held, block ? "synchronize" : "query"); },
        [&] {
          if (block) held->synchronize();
          return readiness(block || held->query());
        });
  });
}

template <auto Action>
[[gnu::noinline]] void order_slow_path(tenon_activity_kind kind, tenon_event* handle,
                                       tenon_stream* stream_handle) {
  Event& event = usable(handle, "event");
  Stream& stream = stream_of(stream_handle);
  observe(
      stream.device(), [&] { return Activity{.kind = kind, .stream = &stream, .event = handle}; },
      [&] { (event.*Action)(stream); });
}

// Records an event on a stream, or makes the stream wait for it.
template <auto Attempt, auto Action>
tenon_status order(tenon_activity_kind kind, tenon_event* handle, tenon_stream* stream_handle) {
  return api([&] {
    Event& event = usable(handle, "event");
    Stream& stream = object_of(stream_handle, "stream");
    if (&stream.device() == &event.device() && stream.is_plain_and_ours() &&
        (event.*Attempt)(stream)) [[likely]] {
      return;
    }
    order_slow_path<Action>(kind, handle, stream_handle);
  });
}

}  // namespace

tenon_status tenon_stream_create(tenon_device* device, int32_t priority, uint32_t flags,
                                 tenon_stream** stream) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    tenon_stream*& out = result(stream, "stream");
    out = device_of(device).part<StreamSet>().create(priority)->handle();
  });
}

tenon_status tenon_stream_release(tenon_stream* stream) {
  if (const Stream* live = find_object(stream); live != nullptr && !live->releasable()) {
    return api([] {
      refuse("stream", "one that was created or wrapped",
             "the default stream or another of Tenon's own");
    });
  }
  return release(stream, "stream", [](Stream& closing) {
    report_release(closing.device(), {.stream = &closing});
    if (const auto capture = closing.capture()) capture->on_release(closing);
    if (closing.queue()->wrapped()) closing.queue()->detach();
  });
}

tenon_status tenon_stream_default(tenon_device* device, tenon_stream** stream) {
  return api([&] {
    tenon_stream*& out = result(stream, "stream");
    out = device_of(device).part<StreamSet>().default_stream().handle();
  });
}

tenon_status tenon_stream_current(tenon_device* device, tenon_stream** stream) {
  return api([&] {
    tenon_stream*& out = result(stream, "stream");
    Device& opened = device_of(device);
    tenon_stream* set = PerThread<CurrentStreams>::get().of[&opened];
    out = find_object(set) != nullptr ? set : opened.part<StreamSet>().default_stream().handle();
  });
}

tenon_status tenon_stream_set_current(tenon_stream* stream) {
  return api([&] { PerThread<CurrentStreams>::get().of[&stream_of(stream).device()] = stream; });
}

tenon_status tenon_stream_device(tenon_stream* stream, tenon_device** device) {
  return api([&] { result(device, "device") = object_of(stream, "stream").device().handle(); });
}

tenon_status tenon_stream_query(tenon_stream* stream) {
  return host_wait(stream, "stream", /*block=*/false);
}

tenon_status tenon_stream_synchronize(tenon_stream* stream) {
  return host_wait(stream, "stream", /*block=*/true);
}

tenon_status tenon_event_create(tenon_device* device, uint32_t flags, tenon_event** event) {
  return api([&] {
    tenon_event*& out = result(event, "event");
    out = make_handle<tenon_event>(std::make_shared<Event>(device_of(device), flags));
  });
}

tenon_status tenon_event_release(tenon_event* event) {
  return release(event, "event",
                 [&](Event& closing) { report_release(closing.device(), {.event = event}); });
}

[[gnu::flatten]] tenon_status tenon_event_record(tenon_event* event, tenon_stream* stream) {
  return order<&Event::try_record, &Event::record>(TENON_ACTIVITY_EVENT_RECORD, event, stream);
}

[[gnu::flatten]] tenon_status tenon_stream_wait_event(tenon_stream* stream, tenon_event* event) {
  return order<&Event::try_make_wait, &Event::make_wait>(TENON_ACTIVITY_EVENT_WAIT, event, stream);
}

tenon_status tenon_event_query(tenon_event* event) {
  return host_wait(event, "event", /*block=*/false);
}

tenon_status tenon_event_synchronize(tenon_event* event) {
  return host_wait(event, "event", /*block=*/true);
}

tenon_status tenon_event_elapsed(tenon_event* start, tenon_event* end, int64_t* nanoseconds) {
  return api([&] {
    int64_t& out = result(nanoseconds, "nanoseconds");
    Event& first = usable(start, "start");
    return readiness(Event::elapsed(first, usable(end, "end"), out));
  });
}

tenon_status tenon_capture_begin(tenon_stream* stream, uint32_t flags) {
  return api([&] {
    loader::check_flags(flags, 0, "`flags`");
    Capture::begin(stream_of(stream));
  });
}

tenon_status tenon_capture_end(tenon_stream* stream, tenon_graph** graph) {
  return api([&] {
    Stream& origin = object_of(stream, "stream");
    if (origin.device().abandoned()) origin.device().ready();
    Recording recording = Capture::end(origin);
    if (graph == nullptr) return;
    *graph = make_handle<tenon_graph>(
        std::make_shared<Graph>(origin.device().ready(), std::move(recording)));
  });
}

tenon_status tenon_capture_active(tenon_stream* stream, uint32_t* active) {
  return api([&] { result(active, "active") = stream_of(stream).capture() != nullptr ? 1 : 0; });
}

tenon_status tenon_graph_launch(tenon_graph* graph, tenon_stream* stream) {
  return api([&] {
    Graph& recorded = object_of(graph, "graph");
    Stream& on = stream_of(stream);
    observe(
        on.device(),
        [&] {
          return Activity{
              .kind = TENON_ACTIVITY_GRAPH_LAUNCH, .stream = &on, .graph = recorded.id()};
        },
        [&] { recorded.launch(on); });
  });
}

tenon_status tenon_graph_release(tenon_graph* graph) {
  return release(graph, "graph",
                 [](Graph& closing) { report_release(closing.device(), {.graph = closing.id()}); });
}
