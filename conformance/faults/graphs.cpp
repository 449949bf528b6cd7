// Faults of graphs.
#include "conformance/faults/fault.hpp"

namespace tenon::reference {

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

// It queues the work on the stream that captured it.
TENON_FAULT(graph_runs_where_it_was_captured, "GRA-4") {
  p.stream.destroy = kDoesNothing;  // Or a launch would lock a mutex that has been freed.
  static std::map<void*, void*> origins;
  p.graph.end = [](void* device, void* stream, void** graph) {
    const tenon_status status = correct().graph.end(device, stream, graph);
    origins[*graph] = stream;
    return status;
  };
  p.graph.launch = [](void* device, void*, void* graph) {
    return correct().graph.launch(device, origins[graph], graph);
  };
}

TENON_FAULT(capture_id_is_the_stream, "INT-6") {
  p.interop.capture_id = [](void*, void* stream, uint64_t* id) -> tenon_status {
    *id = reinterpret_cast<uintptr_t>(stream);
    return TENON_OK;
  };
}

TENON_FAULT(graph_is_done_when_its_capture_is, "INT-6") {
  p.interop.watch_capture = [](void*, void*, void (*done)(void*), void* context) -> tenon_status {
    done(context);
    return TENON_OK;
  };
}

TENON_FAULT(kernels_escape_capture, "KER-11") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    tenon_call now = *call;
    if (now.native_stream != nullptr && queue_of(now.native_stream).captured) {
      now.native_stream = nullptr;
    }
    return correct().kernel.run(self, state, &now);
  };
}

}  // namespace tenon::reference
