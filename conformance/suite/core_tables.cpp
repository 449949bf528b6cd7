// A plugin's tables, written on the core's API. Each slot's `self` is the core's device.
#include "conformance/reference/rig.hpp"
#include "conformance/suite/core.hpp"

namespace tenon::conform {
namespace {

tenon_device* as_device(void* self) { return static_cast<tenon_device*>(self); }
tenon_stream* as_stream(void* stream) { return static_cast<tenon_stream*>(stream); }
tenon_event* as_event(void* event) { return static_cast<tenon_event*>(event); }
tenon_graph* as_graph(void* graph) { return static_cast<tenon_graph*>(graph); }

// Calls a function of the core whose last argument receives a handle.
template <class Handle, class Make>
tenon_status make_handle(void** result, const Make& make) {
  Handle* handle = nullptr;
  const tenon_status status = make(&handle);
  *result = handle;
  return status;
}

// Does some work on the default stream, and waits for it.
template <class Work>
tenon_status on_default_stream(void* self, const Work& work) {
  tenon_stream* stream = nullptr;
  tenon_status status = tenon_stream_default(as_device(self), &stream);
  if (status == TENON_OK) status = work(stream);
  return status == TENON_OK ? tenon_stream_synchronize(stream) : status;
}

tenon_status copy_through_core(void* self, void* stream, void* to, const void* from, uint64_t bytes,
                               tenon_copy_kind kind) {
  return tenon_copy(as_stream(stream), kind == TENON_DEVICE_TO_HOST ? nullptr : as_device(self), to,
                    kind == TENON_HOST_TO_DEVICE ? nullptr : as_device(self), from, bytes);
}

tenon_status free_through_core(void* /*self*/, void* address) { return tenon_memory_free(address); }

// clang-format off
constexpr tenon_device_table kCoreDevice = {
    .allocate = [](void* self, uint64_t bytes, void** address) {
      return on_default_stream(self, [&](auto* on) { return tenon_memory_allocate(on, bytes, 0, address); });
    },
    .free = free_through_core,
    .copy = [](void* self, auto... copy) {
      return on_default_stream(self, [&](auto* on) { return copy_through_core(self, on, copy...); });
    },
};

constexpr tenon_stream_table kCoreStream = {
    .create = [](void* self, int32_t priority, uint32_t flags, void** stream) {
      return make_handle<tenon_stream>(
          stream, [&](auto** made) { return tenon_stream_create(as_device(self), priority, flags, made); });
    },
    .destroy = [](void*, void* stream) { return tenon_stream_release(as_stream(stream)); },
    .copy = copy_through_core,
    .fill = [](void*, void* stream, auto... fill) { return tenon_fill(as_stream(stream), fill...); },
    .query = [](void*, void* stream) { return tenon_stream_query(as_stream(stream)); },
    .synchronize = [](void*, void* stream) { return tenon_stream_synchronize(as_stream(stream)); },
};

constexpr tenon_event_table kCoreEvent = {
    .flags = TENON_EVENT_TABLE_RERECORD | TENON_EVENT_TABLE_CROSS_DEVICE,
    .create = [](void* self, uint32_t, void** event) {
      return make_handle<tenon_event>(
          event, [&](auto** made) { return tenon_event_create(as_device(self), 0, made); });
    },
    .destroy = [](void*, void* event) { return tenon_event_release(as_event(event)); },
    .record = [](void*, void* event, void* stream) {
      return tenon_event_record(as_event(event), as_stream(stream));
    },
    .wait = [](void*, void* stream, void* event) {
      return tenon_stream_wait_event(as_stream(stream), as_event(event));
    },
    .query = [](void*, void* event) { return tenon_event_query(as_event(event)); },
    .synchronize = [](void*, void* event) { return tenon_event_synchronize(as_event(event)); },
};

constexpr tenon_pinned_table kCorePinned = {
    .allocate = [](void* self, uint64_t bytes, void** address) {
      return tenon_memory_allocate_pinned(as_device(self), bytes, 0, address);
    },
    .free = free_through_core,
};

constexpr tenon_peer_table kCorePeer = {
    .copy = [](void*, void* stream, void* to_device, void* to, void* from_device, auto... from) {
      return tenon_copy(as_stream(stream), as_device(to_device), to, as_device(from_device), from...);
    },
};

constexpr tenon_graph_table kCoreGraph = {
    .begin = [](void*, void* stream) { return tenon_capture_begin(as_stream(stream), 0); },
    .end = [](void*, void* stream, void** graph) {
      return make_handle<tenon_graph>(
          graph, [&](auto** made) { return tenon_capture_end(as_stream(stream), made); });
    },
    .launch = [](void*, void* stream, void* graph) {
      return tenon_graph_launch(as_graph(graph), as_stream(stream));
    },
    .destroy = [](void*, void* graph) { return tenon_graph_release(as_graph(graph)); },
};
// clang-format on

}  // namespace

Device tables_over_core(tenon_device* handle) {
  const tenon_device_info* info = nullptr;
  optest::require(tenon_device_describe(handle, &info));
  Device device{.id = tenon_device_id(handle), .info = *info, .native = handle};
  // The core makes up for both.
  device.info.max_queues = 0;
  device.info.flags |= TENON_DEVICE_THREAD_SAFE;

  const auto provide = [&]<class Table>(Table& table, const typename Table::Abi& abi) {
    tenon_submodule_state state = TENON_SUBMODULE_ABSENT;
    optest::require(tenon_device_submodule(handle, Table::kName, &state));
    const bool emulated = state == TENON_SUBMODULE_EMULATED;
    loader::provide(table, emulated ? loader::Provider::kEmulated : loader::Provider::kNative, abi,
                    handle);
    table.patched = state == TENON_SUBMODULE_PATCHED;
  };
  provide(device.tables.device, kCoreDevice);
  provide(device.tables.stream, kCoreStream);
  provide(device.tables.event, kCoreEvent);
  provide(device.tables.pinned, kCorePinned);
  provide(device.tables.peer, kCorePeer);
  provide(device.tables.graph, kCoreGraph);
  return device;
}

}  // namespace tenon::conform
