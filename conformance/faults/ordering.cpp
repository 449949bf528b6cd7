// Faults of streams, events and graphs.
#include <cstring>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {

// ---- Streams ----

TENON_FAULT(stream_refuses_priorities, "STR-2") {
  p.stream.create = [](void* device, int32_t priority, void** stream) {
    if (priority < -1 || priority > 1) return fail(TENON_INVALID_ARGUMENT, "no such priority");
    return correct().stream.create(device, priority, stream);
  };
}

TENON_FAULT(queued_copy_drops_an_odd_byte, "STR-3") {
  p.stream.copy = [](void* device, void* stream, void* to, const void* from, uint64_t bytes,
                     auto kind) {
    return correct().stream.copy(device, stream, to, from, bytes / 2 * 2, kind);
  };
}

// The driver fills with 32-bit words, and the value is not repeated in each byte.
TENON_FAULT(fill_sets_one_byte_in_four, "STR-4") {
  p.stream.fill = [](void*, void* stream, void* to, uint8_t value, uint64_t bytes) -> tenon_status {
    queue_of(stream).submit([=, storage = locate(to).storage] {
      for (uint64_t i = 0; i < bytes; ++i) storage[i] = std::byte(i % 4 == 0 ? value : 0);
    });
    return TENON_OK;
  };
}

TENON_FAULT(fill_overtakes_copies, "STR-5") {
  p.stream.fill = [](void*, void*, void* to, uint8_t value, uint64_t bytes) -> tenon_status {
    std::memset(locate(to).storage, value, bytes);
    return TENON_OK;
  };
}

// A shortcut: small uploads are written at once, through a mapping.
TENON_FAULT(small_upload_skips_the_queue, "STR-5") {
  p.stream.copy = [](void* device, void* stream, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) {
    if (kind == TENON_HOST_TO_DEVICE && bytes <= 256) {
      return correct().device.copy(device, to, from, bytes, kind);
    }
    return correct().stream.copy(device, stream, to, from, bytes, kind);
  };
}

// It calls the driver's flush, and not its finish.
TENON_FAULT(stream_synchronize_does_not_wait, "STR-6") { p.stream.synchronize = kDoesNothing; }

TENON_FAULT(stream_is_always_idle, "STR-7") { p.stream.query = kDoesNothing; }
TENON_FAULT(stream_query_blocks, "STR-8") { p.stream.query = p.stream.synchronize; }

// Work is held back until a call that blocks sends it to the device.
TENON_FAULT(stream_query_never_flushes, "STR-9", "--quick --filter STR-9 --timeout 1") {
  static std::atomic<bool> unsent = false;
  p.stream.copy = [](auto... args) { return unsent = true, correct().stream.copy(args...); };
  p.stream.fill = [](auto... args) { return unsent = true, correct().stream.fill(args...); };
  p.stream.synchronize = [](auto... args) {
    return unsent = false, correct().stream.synchronize(args...);
  };
  p.stream.query = [](auto... args) {
    return unsent ? TENON_NOT_READY : correct().stream.query(args...);
  };
}

TENON_FAULT(fill_size_has_32_bits, "STR-10", "--filter STR-10") {
  p.stream.fill = [](void* device, void* stream, void* to, uint8_t value, uint64_t bytes) {
    return correct().stream.fill(device, stream, to, value, static_cast<uint32_t>(bytes));
  };
}

TENON_FAULT(stream_destroy_leaks, "STR-11") { p.stream.destroy = kDoesNothing; }

// ---- Events ----

TENON_FAULT(event_completes_early, "EVT-2") { p.event.query = kDoesNothing; }
TENON_FAULT(event_synchronize_does_not_wait, "EVT-3") { p.event.synchronize = kDoesNothing; }

// Downloads are handed to a second engine, which a stream's synchronize waits for and events do
// not.
TENON_FAULT(event_misses_downloads, "EVT-3") {
  p.stream.copy = [](void* device, void* stream, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) -> tenon_status {
    if (kind != TENON_DEVICE_TO_HOST) {
      return correct().stream.copy(device, stream, to, from, bytes, kind);
    }
    queue_of(stream).submit(
        [work = copy_work(to, from, bytes, kind)] { side_engine().submit(work); });
    return TENON_OK;
  };
  p.stream.synchronize = [](void*, void* stream) -> tenon_status {
    queue_of(stream).tail().wait();
    side_engine().tail().wait();
    return TENON_OK;
  };
}

TENON_FAULT(wait_does_nothing, "EVT-4") { p.event.wait = kDoesNothing; }
TENON_FAULT(event_query_blocks, "EVT-5") { p.event.query = p.event.synchronize; }

// As on a driver whose events never reset themselves.
TENON_FAULT(event_is_not_reset, "EVT-7") {
  p.event.record = [](void* device, void* event, void* stream) {
    const Fence earlier = event_of(event).get();
    if (earlier.valid() && reached(earlier)) return tenon_status{TENON_OK};
    return correct().event.record(device, event, stream);
  };
}

TENON_FAULT(wait_follows_a_later_record, "EVT-8") {
  p.event.wait = [](void*, void* stream, void* event) -> tenon_status {
    queue_of(stream).submit([event] {
      while (!reached(event_of(event).get())) std::this_thread::yield();
    });
    return TENON_OK;
  };
}

TENON_FAULT(wait_ignores_other_devices, "EVT-9") {
  static std::map<void*, void*> devices;
  p.event.record = [](void* device, void* event, void* stream) {
    devices[event] = device;
    return correct().event.record(device, event, stream);
  };
  p.event.wait = [](void* device, void* stream, void* event) {
    return devices[event] == device ? correct().event.wait(device, stream, event) : TENON_OK;
  };
}

TENON_FAULT(elapsed_is_in_microseconds, "EVT-10") {
  p.event.elapsed = [](void* device, void* start, void* end, int64_t* nanoseconds) {
    const tenon_status status = correct().event.elapsed(device, start, end, nanoseconds);
    *nanoseconds /= 1000;
    return status;
  };
}

TENON_FAULT(event_destroy_leaks, "EVT-11") { p.event.destroy = kDoesNothing; }

// ---- Graphs ----

TENON_FAULT(capture_runs_the_work, "GRA-2") {
  p.graph.end = [](void* device, void* stream, void** graph) {
    correct().graph.end(device, stream, graph);
    return correct().graph.launch(device, stream, *graph);
  };
}

TENON_FAULT(graph_runs_only_once, "GRA-3") {
  p.graph.launch = [](void* device, void* stream, void* graph) {
    Graph once = std::exchange(*static_cast<Graph*>(graph), {});
    return correct().graph.launch(device, stream, &once);
  };
}

TENON_FAULT(capture_freezes_uploads, "GRA-3") {
  p.stream.copy = [](void* device, void* stream, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) -> tenon_status {
    if (kind != TENON_HOST_TO_DEVICE || !queue_of(stream).captured) {
      return correct().stream.copy(device, stream, to, from, bytes, kind);
    }
    queue_of(stream).submit(
        [to, kind, staged = std::string(static_cast<const char*>(from), bytes)] {
          copy_work(to, staged.data(), staged.size(), kind)();
        });
    return TENON_OK;
  };
}

TENON_FAULT(graph_ignores_its_stream, "GRA-4") {
  p.graph.launch = [](void*, void*, void* graph) -> tenon_status {
    for (const Work& work : *static_cast<Graph*>(graph)) work();
    return TENON_OK;
  };
}

TENON_FAULT(capture_keeps_the_last_graph, "GRA-5") {
  static std::map<void*, Graph> lists;
  p.graph.begin = [](void*, void* stream) -> tenon_status {
    queue_of(stream).captured = lists[stream];
    return TENON_OK;
  };
  p.graph.end = [](void* device, void* stream, void** graph) {
    const tenon_status status = correct().graph.end(device, stream, graph);
    lists[stream] = *static_cast<Graph*>(*graph);
    return status;
  };
}

// As in CUDA's global mode of capture.
TENON_FAULT(capture_forbids_allocation, "GRA-6") {
  static std::atomic<int> captures = 0;
  p.graph.begin = [](auto... args) { return ++captures, correct().graph.begin(args...); };
  p.graph.end = [](auto... args) { return --captures, correct().graph.end(args...); };
  p.device.allocate = [](auto... args) {
    if (captures > 0) return fail(TENON_INVALID_STATE, "a stream is capturing");
    return correct().device.allocate(args...);
  };
}

TENON_FAULT(graph_destroy_leaks, "GRA-8") { p.graph.destroy = kDoesNothing; }

}  // namespace tenon::reference
