// Faults of allocating and copying, and of failing to.
#include <cstring>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {
namespace {

void* moved(const void* address, int64_t bytes) {
  return static_cast<std::byte*>(const_cast<void*>(address)) + bytes;
}

// Alters what becomes of an allocation that has failed.
void on_full_memory(Plugin& p, tenon_status (*given)(void** address)) {
  static const auto answer = given;
  p.device.allocate = [](void* device, uint64_t bytes, void** address) {
    const tenon_status status = correct().device.allocate(device, bytes, address);
    return status == TENON_OK ? status : answer(address);
  };
}

// Alters where in its allocation a blocking copy reads or writes the device.
void misplace_copies(Plugin& p, uint64_t (*given)(uint64_t offset)) {
  static const auto wrong = given;
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) {
    const auto misplaced = [](const void* address) {
      const uint64_t offset = locate(address).offset;
      return moved(address, static_cast<int64_t>(wrong(offset) - offset));
    };
    if (kind != TENON_DEVICE_TO_HOST) to = misplaced(to);
    if (kind != TENON_HOST_TO_DEVICE) from = misplaced(from);
    return correct().device.copy(device, to, from, bytes, kind);
  };
}

}  // namespace

// A header of its own goes before each allocation.
TENON_FAULT(allocations_are_misaligned, "MEM-1") {
  p.device.allocate = [](void* device, uint64_t bytes, void** address) {
    const tenon_status status =
        correct().device.allocate(device, std::max(bytes, bytes + 16), address);
    if (status == TENON_OK) *address = moved(*address, 16);
    return status;
  };
  p.device.free = [](void* device, void* address) {
    return correct().device.free(device, moved(address, -16));
  };
}

// Small buffers come from a slab, whose cursor is rounded down where it should be rounded up.
TENON_FAULT(small_allocations_overlap, "MEM-2") {
  static constexpr uint64_t kSlabBytes = 1 << 26;
  static void* slab = nullptr;
  p.device.allocate = [](void* device, uint64_t bytes, void** address) -> tenon_status {
    static int64_t cursor = 0;
    if (bytes > 4096) return correct().device.allocate(device, bytes, address);
    if (slab == nullptr) slab = allocate(*static_cast<Device*>(device), kSlabBytes);
    *address = moved(slab, cursor);
    cursor += std::max<int64_t>(static_cast<int64_t>(bytes) / 256, 1) * 256;
    return TENON_OK;
  };
  p.device.free = [](void* device, void* address) {
    const bool in_slab = address == slab || locate(address).offset > 0;
    return in_slab ? TENON_OK : correct().device.free(device, address);
  };
}

// It hands out the chip's own addresses, which begin low and which nothing reserves on the host.
TENON_FAULT(addresses_are_not_reserved, "MEM-2", "--filter Memory.TheHostCannot*") {
  p.device.allocate = [](void*, uint64_t, void** address) -> tenon_status {
    return *address = moved(nullptr, int64_t{1} << 40), TENON_OK;
  };
  p.device.free = kDoesNothing;
}

// An upload is staged in whole lines of the cache.
TENON_FAULT(upload_reads_past_its_source, "MEM-3") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes, auto kind) {
    if (kind != TENON_HOST_TO_DEVICE) return correct().device.copy(device, to, from, bytes, kind);
    const std::string staged(static_cast<const char*>(from), (bytes + 63) / 64 * 64);
    return correct().device.copy(device, to, staged.data(), bytes, kind);
  };
}

// The last piece of 1 MiB is taken to have `bytes % kPiece` bytes.
TENON_FAULT(copy_loses_a_whole_last_piece, "MEM-3") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes, auto kind) {
    constexpr uint64_t kPiece = 1 << 20;
    if (bytes % kPiece == 0) bytes -= kPiece;
    return bytes == 0 ? TENON_OK : correct().device.copy(device, to, from, bytes, kind);
  };
}

TENON_FAULT(copy_is_one_byte_short, "MEM-3") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes, auto kind) {
    return correct().device.copy(device, to, from, bytes - 1, kind);
  };
}

TENON_FAULT(device_copy_moves_whole_words, "MEM-3") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) -> tenon_status {
    if (kind != TENON_DEVICE_TO_DEVICE) return correct().device.copy(device, to, from, bytes, kind);
    std::memmove(locate(to).storage, locate(from).storage, (bytes + 3) / 4 * 4);
    return TENON_OK;
  };
}

// An upload goes through a buffer of 1 MiB, and the last partial piece is forgotten.
TENON_FAULT(large_upload_loses_its_tail, "MEM-3") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes, auto kind) {
    constexpr uint64_t kPiece = 1 << 20;
    if (kind == TENON_HOST_TO_DEVICE && bytes > kPiece) bytes -= bytes % kPiece;
    return correct().device.copy(device, to, from, bytes, kind);
  };
}

TENON_FAULT(copy_ignores_the_offset, "MEM-4") {
  misplace_copies(p, [](uint64_t) { return uint64_t{0}; });
}

// Its search for the allocation stops one byte early.
TENON_FAULT(last_byte_is_not_found, "MEM-4") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes, auto kind) {
    locate(kind == TENON_DEVICE_TO_HOST ? from : to, 2);
    return correct().device.copy(device, to, from, bytes, kind);
  };
}

TENON_FAULT(copy_rounds_addresses_down, "MEM-4") {
  misplace_copies(p, [](uint64_t offset) { return offset / 4 * 4; });
}

// As cudaMemcpy does: it returns once the source is staged, and only later copies wait for it.
TENON_FAULT(upload_returns_before_it_arrives, "MEM-5") {
  p.device.copy = [](void*, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) -> tenon_status {
    if (kind != TENON_HOST_TO_DEVICE) {
      side_engine().submit(copy_work(to, from, bytes, kind)).wait();
      return TENON_OK;
    }
    side_engine().submit([to, kind, staged = std::string(static_cast<const char*>(from), bytes)] {
      copy_work(to, staged.data(), staged.size(), kind)();
    });
    return TENON_OK;
  };
}

TENON_FAULT(allocation_size_wraps, "MEM-6") {
  p.device.allocate = [](void* device, uint64_t bytes, void** address) {
    return correct().device.allocate(device, std::max<uint64_t>((bytes + 255) & ~255UL, 1),
                                     address);
  };
}

TENON_FAULT(full_memory_gives_null, "MEM-6") {
  on_full_memory(p, [](void** address) -> tenon_status { return *address = nullptr, TENON_OK; });
}

TENON_FAULT(full_memory_is_a_plain_failure, "MEM-6") {
  on_full_memory(p, [](void**) { return fail(TENON_FAILED, "the driver gave error 2"); });
}

TENON_FAULT(allocation_size_has_32_bits, "MEM-7") {
  p.device.allocate = [](void* device, uint64_t bytes, void** address) {
    if (bytes <= kCapacity) bytes = std::max(static_cast<uint32_t>(bytes), 1U);
    return correct().device.allocate(device, bytes, address);
  };
}

TENON_FAULT(copy_offset_has_32_bits, "MEM-7") {
  misplace_copies(p, [](uint64_t offset) { return offset & UINT32_MAX; });
}

TENON_FAULT(free_leaks, "MEM-8") { p.device.free = kDoesNothing; }

// Being out of memory is no excuse for a device that says it has plenty.
TENON_FAULT(memory_is_always_full, "MEM-1") {
  p.device.allocate = [](void*, uint64_t, void**) { return fail(TENON_OUT_OF_MEMORY, "no room"); };
}

TENON_FAULT(pinned_memory_is_misaligned, "PIN-2") {
  p.pinned.allocate = [](void*, uint64_t bytes, void** address) {
    *address = bytes > kCapacity ? nullptr : std::malloc(bytes);
    return *address != nullptr ? TENON_OK : fail(TENON_OUT_OF_MEMORY, "the heap is full");
  };
}

TENON_FAULT(pinned_size_wraps, "PIN-3") {
  p.pinned.allocate = [](void* device, uint64_t bytes, void** address) {
    return correct().pinned.allocate(device, (bytes + 4095) & ~4095UL, address);
  };
}

TENON_FAULT(pinned_free_leaks, "PIN-4") { p.pinned.free = kDoesNothing; }

TENON_FAULT(peer_copy_is_reversed, "PEER-2") {
  p.peer.copy = [](void* device, void* stream, void* to_device, void* to, void* from_device,
                   const void* from, uint64_t bytes) {
    // It takes the stream's device for the source.
    if (device != from_device) from = std::exchange(to, const_cast<void*>(from));
    return correct().peer.copy(device, stream, to_device, to, from_device, from, bytes);
  };
}

TENON_FAULT(peer_copy_ignores_its_stream, "PEER-3") {
  p.peer.copy = [](void* device, void*, auto... args) {
    return correct().peer.copy(device, nullptr, args...);
  };
}

TENON_FAULT(failure_has_no_message, "ERR-1") {
  p.device.allocate = [](void* device, uint64_t bytes, void** address) -> tenon_status {
    if (bytes > kCapacity) return TENON_OUT_OF_MEMORY;
    return correct().device.allocate(device, bytes, address);
  };
}

TENON_FAULT(failure_gives_the_drivers_code, "ERR-2") {
  on_full_memory(p, [](void**) { return fail(-ENOMEM, "there is no room"); });
}

TENON_FAULT(failure_throws, "ERR-2") {
  on_full_memory(p, [](void**) -> tenon_status { throw std::bad_alloc(); });
}

TENON_FAULT(failure_exits, "ERR-2") {
  on_full_memory(p, [](void**) -> tenon_status { std::exit(1); });
}

// As with a driver's "last error" that nobody cleared.
TENON_FAULT(failure_lingers, "ERR-3") {
  static bool lingers = false;
  on_full_memory(p, [](void**) { return lingers = true, fail(TENON_OUT_OF_MEMORY, "no room"); });
  p.device.copy = [](auto... args) {
    if (std::exchange(lingers, false)) return fail(TENON_OUT_OF_MEMORY, "no room");
    return correct().device.copy(args...);
  };
}

TENON_FAULT(available_memory_is_in_kibibytes, "MEM-10") {
  p.device.available = [](void* device, uint64_t* bytes) {
    const tenon_status status = correct().device.available(device, bytes);
    *bytes >>= 10;
    return status;
  };
}

}  // namespace tenon::reference
