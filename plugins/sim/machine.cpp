#include "machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace tenon::sim {
namespace {

constexpr uint64_t kBreachesKept = 100;

// A thread that can be interrupted waits by asking. These are its queries since any other call.
constexpr uint64_t kQueriesPerWait = 1000;
thread_local uint64_t queries_in_a_row = 0;

constexpr auto kSlots = std::to_array<std::string_view>({
    "device.open",           "device.allocate",
    "device.free",           "device.copy",
    "device.available",      "plugin.get_table",
    "stream.create",         "stream.destroy",
    "stream.copy",           "stream.fill",
    "stream.query",          "stream.synchronize",
    "event.create",          "event.destroy",
    "event.record",          "event.wait",
    "event.query",           "event.synchronize",
    "event.elapsed",         "pinned.allocate",
    "pinned.free",           "peer.copy",
    "graph.begin",           "graph.end",
    "graph.launch",          "graph.destroy",
    "compiler.compile",      "compiler.load",
    "compiler.unload",       "compiler.get_function",
    "compiler.launch",       "kernels.list",
    "kernel.prepare",        "kernel.run",
    "profiler.push",         "profiler.pop",
    "interop.export_native", "interop.wrap",
    "interop.unwrap",        "interop.is_capturing",
    "interop.capture_id",    "interop.watch_capture",
});

// The checks that cannot wait for the mutex, which in a forked child nobody may ever unlock.
Device& checked_device(Machine& machine, void* handle, std::string_view slot) {
  const bool forked = getpid() != machine.process;
  Device* device = machine.find_device(handle);
  if (device != nullptr && !forked) return *device;
  const std::string text =
      std::string(slot) + (forked ? ": called in a forked child" : ": unknown device");
  if (forked) {
    host->log(TENON_LOG_ERROR, ("sim: breach of contract: " + text).c_str());
  } else {
    const std::lock_guard lock(machine.mutex);
    machine.note_breach(text);
  }
  throw Error(TENON_FAILED, "breach of contract: " + text);
}

}  // namespace

const tenon_host* host = nullptr;

std::string_view find_slot(std::string_view name) {
  const auto* found = std::ranges::find(kSlots, name);
  if (found == kSlots.end()) {
    throw Error(TENON_NOT_FOUND, "slot: expected a name such as \"stream.copy\", given \"" +
                                     std::string(name) + "\"");
  }
  return *found;
}

Machine::Machine(const Options& options) : process(getpid()), scheduler(mutex, options) {
  for (const DeviceOptions& device : options.devices) {
    devices.push_back({.options = device, .index = static_cast<uint32_t>(devices.size())});
  }
  fault = options.lose_call != 0 ? Fault{{}, options.lose_call, TENON_DEVICE_LOST}
                                 : Fault{{}, options.fail_call, TENON_FAILED};
}

Machine& Machine::get() {
  static Machine* const machine = [] {
    const char* text = std::getenv("TENON_SIM");
    const Options options = parse_options(text == nullptr ? "" : text);
    return new Machine(options);
  }();
  return *machine;
}

Device* Machine::find_device(const void* handle) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(devices.data());
  const bool known = offset % sizeof(Device) == 0 && offset / sizeof(Device) < devices.size();
  return known ? &devices[offset / sizeof(Device)] : nullptr;
}

void Machine::note_breach(const std::string& text) {
  if (++breach_count > kBreachesKept) return;
  breaches += text + "\n";
  host->log(TENON_LOG_ERROR, ("sim: breach of contract: " + text).c_str());
}

Call::Presence::Presence(std::atomic<int>* counter) : callers(counter) {
  if (callers == nullptr) return;
  alone = callers->fetch_add(1, std::memory_order_relaxed) == 0;
}

Call::Presence::~Presence() {
  if (callers != nullptr) callers->fetch_sub(1, std::memory_order_relaxed);
}

Call::Call(void* handle, std::string_view slot)
    : machine(Machine::get()),
      device(checked_device(machine, handle, slot)),
      slot_(slot),
      presence_(device.options.thread_safe ? nullptr : &machine.serial_callers),
      lock_(machine.mutex) {
  require(presence_.alone, "two threads are inside a plugin that is not thread-safe");
}

void Call::admit() {
  ++device.calls[slot_];
  if (!slot_.ends_with(".query") && slot_ != "interop.is_capturing") queries_in_a_row = 0;
  check_not_lost();
  Fault& fault = machine.fault;
  if (fault.nth == 0 || (!fault.slot.empty() && fault.slot != slot_)) return;
  if (--fault.nth != 0) return;
  ++machine.faults_injected;
  if (fault.status == TENON_DEVICE_LOST) {
    device.lost = true;
    machine.scheduler.wake();
  }
  throw Error(fault.status, "injected fault in " + std::string(slot_));
}

void Call::check_not_lost() const {
  if (device.lost) throw Error(TENON_DEVICE_LOST, "no answer to " + std::string(slot_));
}

void Call::breach(const std::string& what) const {
  const std::string text = std::string(slot_) + ": " + what;
  machine.note_breach(text);
  throw Error(TENON_FAILED, "breach of contract: " + text);
}

void* Call::add(std::shared_ptr<Object> object, Kind kind) {
  object->kind = kind;
  object->device = &device;
  if (machine.free_handles.empty()) {
    machine.objects.emplace_back();
    machine.free_handles.push_back(machine.objects.size());
  }
  const uint64_t handle = machine.free_handles.back();
  machine.free_handles.pop_back();
  machine.objects[handle - 1] = std::move(object);
  return reinterpret_cast<void*>(handle);
}

void Call::destroy(const void* handle) {
  auto& object = machine.objects[reinterpret_cast<uint64_t>(handle) - 1];
  require(object->pending == 0, "queued work still uses it");
  object->destroyed = true;
  object.reset();
  machine.free_handles.push_back(reinterpret_cast<uint64_t>(handle));
}

std::shared_ptr<Object> Call::find_any(const void* handle, Kind kind) const {
  const uint64_t index = reinterpret_cast<uint64_t>(handle) - 1;
  const auto& objects = machine.objects;
  require(index < objects.size() && objects[index] && objects[index]->kind == kind,
          "unknown handle");
  return objects[index];
}

void Call::submit(void* stream, Work work) {
  const auto queue = find<Stream>(stream);
  if (queue->capturing) {
    queue->captured.push_back(std::move(work));
  } else {
    machine.scheduler.enqueue(queue, std::move(work));
  }
}

void Call::submit_or_run(void* stream, Work work) {
  if (stream == nullptr) {
    work.run();
  } else {
    submit(stream, std::move(work));
  }
}

tenon_status Call::poll(const Point& point) {
  if (!machine.scheduler.poll(point, ++queries_in_a_row > kQueriesPerWait)) return TENON_NOT_READY;
  queries_in_a_row = 0;
  return TENON_OK;
}

void Call::wait(const Point& point) {
  machine.scheduler.wait(point, lock_);
  check_not_lost();
}

}  // namespace tenon::sim
