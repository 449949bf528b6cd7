// Faults of streams.
#include <cstring>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {

TENON_FAULT(stream_ignores_required_flags, "VER-5") {
  p.stream.create = [](void* device, int32_t priority, uint32_t, void** stream) {
    return correct().stream.create(device, priority, 0, stream);
  };
}

TENON_FAULT(event_takes_any_flag_for_timed, "VER-5") {
  p.event.create = [](void* device, uint32_t flags, void** event) {
    return correct().event.create(device, flags != 0 ? TENON_EVENT_TIMED : 0, event);
  };
}

TENON_FAULT(stream_refuses_priorities, "STR-2") {
  p.stream.create = [](void* device, int32_t priority, uint32_t flags, void** stream) {
    if (priority < -1 || priority > 1) return fail(TENON_INVALID_ARGUMENT, "no such priority");
    return correct().stream.create(device, priority, flags, stream);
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

TENON_FAULT(full_queue_refuses_work, "STR-5") {
  static std::atomic<int> pending = 0;
  p.stream.fill = [](void* device, void* stream, auto... args) {
    if (++pending > 1024) return fail(TENON_FAILED, "the ring of commands is full");
    queue_of(stream).submit([] { --pending; });
    return correct().stream.fill(device, stream, args...);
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

// The driver's queue is made by the first work.
TENON_FAULT(unused_stream_cannot_be_destroyed, "STR-11") {
  static void* used = nullptr;
  p.stream.synchronize = [](void* device, void* stream) {
    return used = stream, correct().stream.synchronize(device, stream);
  };
  p.stream.destroy = [](void* device, void* stream) {
    if (std::exchange(used, nullptr) != stream) return fail(TENON_FAILED, "the queue is null");
    return correct().stream.destroy(device, stream);
  };
}

TENON_FAULT(fill_rounds_its_address_down, "STR-4") {
  p.stream.fill = [](void* device, void* stream, void* to, uint8_t value, uint64_t bytes) {
    void* aligned = static_cast<std::byte*>(to) - locate(to).offset % 4;
    return correct().stream.fill(device, stream, aligned, value, bytes);
  };
}

TENON_FAULT(queued_offset_has_32_bits, "STR-10") {
  p.stream.copy = [](void* device, void* stream, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) {
    if (kind != TENON_DEVICE_TO_HOST) {
      to = static_cast<std::byte*>(to) - (locate(to).offset >> 32 << 32);
    }
    return correct().stream.copy(device, stream, to, from, bytes, kind);
  };
}

}  // namespace tenon::reference
