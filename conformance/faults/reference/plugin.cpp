#include "conformance/faults/reference/plugin.hpp"

#include <tenon/operators.h>

#include <cstdlib>
#include <cstring>

namespace tenon::reference {
namespace {

using plugin::slot;

// ---- Devices and memory ----

void count_devices(void*, uint32_t* count) { *count = 2; }
void describe(void*, uint32_t, const tenon_device_info** info) { *info = &shipped().info; }
void open_device(void*, uint32_t, void** device) { *device = new Device; }

void allocate_memory(Device& device, uint64_t bytes, void** address) {
  *address = allocate(device, bytes);
}

void copy_now(Device&, void* to, const void* from, uint64_t bytes, tenon_copy_kind kind) {
  copy_work(to, from, bytes, kind)();
}

void available(Device& device, uint64_t* bytes) { *bytes = kCapacity - device.used; }

void allocate_pinned(Device&, uint64_t bytes, void** address) {
  if (bytes > kCapacity || posix_memalign(address, 64, bytes) != 0) throw std::bad_alloc();
}

void free_pinned(Device&, void* address) { std::free(address); }

// ---- Streams, events and graphs ----

template <class Object>
void destroy(Device&, Object* object) {
  delete object;
}

tenon_status readiness(const Fence& fence) { return reached(fence) ? TENON_OK : TENON_NOT_READY; }

void create_stream(Device&, int32_t, uint32_t flags, void** stream) {
  refuse_unknown_flags(flags, 0, "the stream");
  *stream = new Queue;
}

void queue_copy(Device&, Queue& queue, void* to, const void* from, uint64_t bytes,
                tenon_copy_kind kind) {
  queue.submit(copy_work(to, from, bytes, kind));
}

void queue_fill(Device&, Queue& queue, void* to, uint8_t value, uint64_t bytes) {
  queue.submit([=, storage = locate(to, bytes).storage] { std::memset(storage, value, bytes); });
}

void queue_peer_copy(Device&, Queue* queue, Device&, void* to, Device&, const void* from,
                     uint64_t bytes) {
  perform(queue, copy_work(to, from, bytes, TENON_DEVICE_TO_DEVICE));
}

tenon_status query_stream(Device&, Queue& queue) { return readiness(queue.tail()); }
void synchronize_stream(Device&, Queue& queue) { queue.tail().wait(); }

void create_event(Device&, uint32_t flags, void** event) {
  refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
  *event = new Event;
}
void record_event(Device&, Event& event, Queue& queue) {
  event.set(queue.submit([] {}));
}
tenon_status query_event(Device&, Event& event) { return readiness(event.get()); }
void synchronize_event(Device&, Event& event) { event.get().wait(); }

void wait_for_event(Device&, Queue& queue, Event& event) {
  queue.submit([fence = event.get()] { fence.wait(); });
}

void elapsed(Device&, Event& start, Event& end, int64_t* nanoseconds) {
  *nanoseconds = std::chrono::nanoseconds(end.get().get() - start.get().get()).count();
}

void begin_capture(Device&, Queue& queue) {
  static std::atomic<uint64_t> captures = 0;
  queue.captured.emplace();
  queue.capture_id = ++captures;
}

void end_capture(Device&, Queue& queue, void** graph) {
  *graph = new Graph(std::exchange(queue.captured, std::nullopt).value_or(Graph()));
}

void launch_graph(Device&, Queue& queue, Graph& graph) {
  for (const Work& work : graph) queue.submit(work);
}

// ---- Profiler and interop. The chip's own handles are the plugin's. ----

thread_local std::vector<std::string> open_ranges;

void push_range(Device&, const char* name) { open_ranges.emplace_back(name); }
void pop_range(Device&) { open_ranges.pop_back(); }

void export_native(Device& device, tenon_native_kind kind, void* object, void** native) {
  if (kind < TENON_NATIVE_DEVICE || kind > TENON_NATIVE_MEMORY) {
    throw Error(TENON_UNSUPPORTED, "an unknown kind of handle");
  }
  *native = object != nullptr ? object : &device;
}

void wrap(Device& device, tenon_native_kind kind, void* native, uint64_t bytes, void** object) {
  if (kind == TENON_NATIVE_MEMORY) {
    *object = (locate(native, bytes), native);
  } else if (kind == TENON_NATIVE_STREAM) {
    *object = native != nullptr ? native : &device.default_queue;
  } else if (kind != TENON_NATIVE_DEVICE && kind != TENON_NATIVE_CONTEXT) {
    throw Error(TENON_UNSUPPORTED, "an unknown kind of handle");
  } else if (native != &device) {
    throw Error(TENON_INVALID_ARGUMENT, "the handle is another device's");
  }
}

void unwrap(Device&, tenon_native_kind, void*) {}

void is_capturing(Device&, Queue& queue, uint32_t* capturing) {
  *capturing = queue.captured ? 1 : 0;
}

void capture_id(Device&, Queue& queue, uint64_t* id) { *id = queue.capture_id; }

void watch_capture(Device&, Queue& queue, void (*done)(void*), void* context) {
  queue.submit([watcher = std::shared_ptr<void>(context, done)] {});
}

// ---- Kernels, and a patch that counts the bytes copied ----

tenon_status list_kernels(Device&, tenon_registrar* registrar) {
  for (auto& [name, op] : shipped().operators) {
    tenon_kernel kernel = shipped().kernel;
    kernel.op = name.c_str();
    kernel.self = &op;
    const tenon_status status = registrar->add_kernel(registrar, &kernel);
    if (status != TENON_OK) return status;
  }
  return TENON_OK;
}

tenon_status patched_copy(Patch& patch, void* to, const void* from, uint64_t bytes,
                          tenon_copy_kind kind) {
  patch.bytes_copied += bytes;
  return patch.original->copy(patch.self, to, from, bytes, kind);
}

tenon_status patch_device(void*, const tenon_patch_target*, tenon_draft* draft) {
  const void* table = nullptr;
  void* self = nullptr;
  const tenon_status status = draft->original(draft, TENON_DEVICE_TABLE, &table, &self);
  if (status != TENON_OK) return status;
  auto* patch = new Patch{static_cast<const tenon_device_table*>(table), self};
  return draft->replace(draft, TENON_DEVICE_TABLE, &shipped().patched, patch);
}

// ---- The entry point ----

const void* find_table(Device&, std::string_view name) {
  if (name == TENON_STREAM_TABLE) return &shipped().stream;
  if (name == TENON_EVENT_TABLE) return &shipped().event;
  if (name == TENON_GRAPH_TABLE) return &shipped().graph;
  if (name == TENON_PINNED_TABLE) return &shipped().pinned;
  if (name == TENON_PEER_TABLE) return &shipped().peer;
  if (name == TENON_PROFILER_TABLE) return &shipped().profiler;
  if (name == TENON_INTEROP_TABLE) return &shipped().interop;
  if (name == TENON_AUTOCAST_TABLE) return &shipped().autocast;
  return name == TENON_KERNELS_TABLE ? &shipped().kernels : nullptr;
}

void find_plugin_table(void*, std::string_view name, uint32_t version, const void** table) {
  if (name == TENON_PATCHES_TABLE && version == 1) *table = &shipped().patches;
}

tenon_status enter(const tenon_host* host, const tenon_plugin** plugin) {
  shipped().descriptor.device = &shipped().device;
  return plugin::enter(host, shipped().descriptor, plugin);
}

constexpr std::array<tenon_dtype, 2> kHalves = {TENON_BF16, TENON_F16};

}  // namespace

// Neither is ever destroyed, as queues may be at work while the process exits.
const Plugin& correct() {
  static const auto* const instance = new Plugin{
      .entry = enter,
      .descriptor = {TENON_PLUGIN_HEADER, .name = "acme", .version = TENON_PLUGIN_VERSION,
                     .get_table = plugin::get_table<Device, find_table>,
                     .get_plugin_table = slot<find_plugin_table>},
      .info = {TENON_SIZED(tenon_device_info), .flags = TENON_DEVICE_THREAD_SAFE,
               .name = "Reference accelerator", .memory_bytes = kCapacity, .alignment = 256},
      .device = {TENON_SIZED(tenon_device_table), .count = slot<count_devices>,
                 .describe = slot<describe>, .open = slot<open_device>,
                 .allocate = slot<allocate_memory>, .free = slot<release>, .copy = slot<copy_now>,
                 .available = slot<available>},
      .stream = {TENON_SIZED(tenon_stream_table), .create = slot<create_stream>,
                 .destroy = slot<destroy<Queue>>, .copy = slot<queue_copy>,
                 .fill = slot<queue_fill>, .query = slot<query_stream>,
                 .synchronize = slot<synchronize_stream>},
      .event = {TENON_SIZED(tenon_event_table),
                .flags = TENON_EVENT_TABLE_RERECORD | TENON_EVENT_TABLE_CROSS_DEVICE,
                .create = slot<create_event>, .destroy = slot<destroy<Event>>,
                .record = slot<record_event>, .wait = slot<wait_for_event>,
                .query = slot<query_event>, .synchronize = slot<synchronize_event>,
                .elapsed = slot<elapsed>},
      .graph = {TENON_SIZED(tenon_graph_table), .begin = slot<begin_capture>,
                .end = slot<end_capture>, .launch = slot<launch_graph>,
                .destroy = slot<destroy<Graph>>},
      .pinned = {TENON_SIZED(tenon_pinned_table), .allocate = slot<allocate_pinned>,
                 .free = slot<free_pinned>},
      .peer = {TENON_SIZED(tenon_peer_table), .copy = slot<queue_peer_copy>},
      .profiler = {TENON_SIZED(tenon_profiler_table), .push = slot<push_range>,
                   .pop = slot<pop_range>},
      .interop = {TENON_SIZED(tenon_interop_table), .export_native = slot<export_native>,
                  .wrap = slot<wrap>, .unwrap = slot<unwrap>, .is_capturing = slot<is_capturing>,
                  .capture_id = slot<capture_id>, .watch_capture = slot<watch_capture>},
      .autocast = {TENON_SIZED(tenon_autocast_table), .dtypes = kHalves.data(),
                   .dtype_count = kHalves.size(), .default_dtype = TENON_F16},
      .kernels = {TENON_SIZED(tenon_kernels_table), .list = slot<list_kernels>},
      .patches = {TENON_SIZED(tenon_patches_table), .patch_device = slot<patch_device>},
      .patched = {TENON_SIZED(tenon_device_table), .copy = slot<patched_copy>},
      .kernel = {TENON_SIZED(tenon_kernel), .op_version = TENON_OPERATORS_VERSION,
                 .priority = TENON_PRIORITY_VENDOR, .name = "reference",
                 .prepare = slot<prepare_kernel>, .run = slot<run_kernel>},
      .operators = reference_operators(),
  };
  return *instance;
}

Plugin& shipped() {
  static auto* const instance = new Plugin(correct());
  return *instance;
}

}  // namespace tenon::reference
