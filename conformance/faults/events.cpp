// Faults of events.
#include "conformance/faults/fault.hpp"

namespace tenon::reference {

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

// The host hears late of work that has ended, as on a loaded machine. A few copies then seem slow,
// and a ballast sized by them alone would be over before the wait gives up.
TENON_FAULT(wait_gives_up_soon, "EVT-4") {
  p.event.wait = [](void*, void* stream, void* event) -> tenon_status {
    queue_of(stream).submit(
        [fence = event_of(event).get()] { fence.wait_for(std::chrono::milliseconds(3)); });
    return TENON_OK;
  };
  p.stream.synchronize = [](void* device, void* stream) {
    const tenon_status status = correct().stream.synchronize(device, stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    return status;
  };
}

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
  p.event.destroy = kDoesNothing;  // Or a wait would lock a mutex that has been freed.
  p.event.wait = [](void*, void* stream, void* event) -> tenon_status {
    queue_of(stream).submit([event] {
      while (!reached(event_of(event).get())) event_of(event).get().wait();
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

TENON_FAULT(unused_event_cannot_be_destroyed, "EVT-11") {
  p.event.destroy = [](void* device, void* event) {
    if (!event_of(event).get().valid()) return fail(TENON_FAILED, "the fence is null");
    return correct().event.destroy(device, event);
  };
}

TENON_FAULT(events_come_from_a_fixed_pool, "EVT-13") {
  static std::atomic<int> alive = 0;
  p.event.create = [](auto... args) {
    if (++alive > 256) return fail(TENON_FAILED, "the pool of events is empty");
    return correct().event.create(args...);
  };
  p.event.destroy = [](auto... args) { return --alive, correct().event.destroy(args...); };
}

// The driver's event belongs to a queue, and is made by the first record.
TENON_FAULT(event_keeps_its_first_stream, "EVT-7",
            "--quick --filter Event.MayBeRecordedOnAnother*") {
  static std::map<void*, void*> streams;
  p.event.record = [](void* device, void* event, void* stream) {
    return correct().event.record(device, event, streams.emplace(event, stream).first->second);
  };
  p.event.destroy = [](void* device, void* event) {
    return streams.erase(event), correct().event.destroy(device, event);
  };
}

// As with a semaphore, whose signal the first to see it takes.
TENON_FAULT(event_resets_when_it_is_seen, "EVT-6") {
  static bool seen = false;
  p.event.record = [](auto... args) { return seen = false, correct().event.record(args...); };
  p.event.query = [](auto... args) {
    const tenon_status status = seen ? TENON_NOT_READY : correct().event.query(args...);
    seen = seen || status == TENON_OK;
    return status;
  };
}

TENON_FAULT(stream_cannot_wait_for_itself, "EVT-4") {
  static std::map<void*, void*> streams;
  p.event.record = [](void* device, void* event, void* stream) {
    return correct().event.record(device, event, streams[event] = stream);
  };
  p.event.wait = [](void* device, void* stream, void* event) {
    if (streams[event] == stream) return fail(TENON_FAILED, "a queue depends on itself");
    return correct().event.wait(device, stream, event);
  };
}

// An event reaches the device only when a call that blocks sends it.
TENON_FAULT(event_query_never_flushes, "EVT-6", "--quick --filter EVT-6 --timeout 1") {
  static std::atomic<bool> unsent = false;
  p.event.record = [](auto... args) { return unsent = true, correct().event.record(args...); };
  p.event.synchronize = [](auto... args) {
    return unsent = false, correct().event.synchronize(args...);
  };
  p.event.query = [](auto... args) {
    return unsent ? TENON_NOT_READY : correct().event.query(args...);
  };
}

// A stream remembers one event to wait for, until its next copy is queued.
TENON_FAULT(second_wait_replaces_the_first, "EVT-4") {
  static std::map<void*, Fence> waits;
  p.event.wait = [](void*, void* stream, void* event) -> tenon_status {
    waits[stream] = event_of(event).get();
    return TENON_OK;
  };
  p.stream.copy = [](void* device, void* stream, auto... args) {
    if (auto wait = waits.extract(stream)) {
      queue_of(stream).submit([fence = wait.mapped()] { fence.wait(); });
    }
    return correct().stream.copy(device, stream, args...);
  };
}

// It measures the calls of `record`, and not the work between them.
TENON_FAULT(elapsed_is_the_hosts_time, "EVT-10") {
  static std::map<void*, std::chrono::steady_clock::time_point> recorded;
  p.event.record = [](void* device, void* event, void* stream) {
    recorded[event] = std::chrono::steady_clock::now();
    return correct().event.record(device, event, stream);
  };
  p.event.elapsed = [](void*, void* start, void* end, int64_t* nanoseconds) -> tenon_status {
    *nanoseconds = std::chrono::nanoseconds(recorded[end] - recorded[start]).count();
    return TENON_OK;
  };
}

}  // namespace tenon::reference
