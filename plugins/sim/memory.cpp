// Device memory, pinned memory and copies.
#include <algorithm>
#include <cstring>

#include "tables.hpp"

namespace tenon::sim {
namespace {

constexpr uint64_t kPinnedAlignment = 64;
constexpr uint64_t kMaxPinnedBytes = uint64_t{1} << 36;
// New memory is not zero. Marking only its start leaves the pages of a large buffer untouched.
constexpr uint64_t kDirtyBytes = 65536;
constexpr int kDirt = 0xcd;

std::shared_ptr<Buffer> make_buffer(uint64_t bytes) {
  auto buffer = std::make_shared<Buffer>();
  void* data = nullptr;
  if (posix_memalign(&data, kPinnedAlignment, bytes) != 0) throw std::bad_alloc();
  std::memset(data, kDirt, std::min(bytes, kDirtyBytes));
  buffer->data = static_cast<std::byte*>(data);
  buffer->bytes = bytes;
  return buffer;
}

std::shared_ptr<Buffer> buffer_of(const Call& call, uint64_t handle, Kind kind) {
  return std::static_pointer_cast<Buffer>(call.find_any(reinterpret_cast<void*>(handle), kind));
}

// Checks the host's side of a copy, and says whether it is pinned.
bool use_host_memory(Call& call, const void* address, uint64_t bytes, Work& work) {
  uint64_t handle = 0;
  uint64_t offset = 0;
  call.require(address != nullptr, "the host address is null");
  call.require(tenon_address_map_find(&call.machine.addresses, address, 1, &handle, &offset) ==
                   TENON_NOT_FOUND,
               "device memory was given as host memory");
  const auto* start = static_cast<const std::byte*>(address);
  auto found = call.machine.pinned.upper_bound(start);
  if (found == call.machine.pinned.begin()) return false;
  const auto buffer = buffer_of(call, (--found)->second, Kind::kPinned);
  offset = start - buffer->data;
  if (offset >= buffer->bytes) return false;
  call.require(bytes <= buffer->bytes - offset, "the range runs past the end of pinned memory");
  work.uses.push_back(buffer);
  return true;
}

void set_copy(Call& call, Work& work, std::byte* to, const std::byte* from, uint64_t bytes) {
  call.require(bytes != 0, "the size is zero");
  call.require(to >= from + bytes || from >= to + bytes, "the ranges overlap");
  work.run = [=] { std::memcpy(to, from, bytes); };
}

Work make_copy(Call& call, void* to, const void* from, uint64_t bytes, tenon_copy_kind kind,
               bool captured) {
  call.require(kind >= TENON_HOST_TO_DEVICE && kind <= TENON_DEVICE_TO_DEVICE, "unknown kind");
  Work work;
  const auto side = [&](const void* address, bool on_host) {
    if (!on_host) return resolve(call, call.device, address, bytes, work);
    // Without the table, what the core takes for pinned memory looks like any other.
    const bool pinned =
        use_host_memory(call, address, bytes, work) || call.device.options.pinned != Offer::kOn;
    call.require(pinned || !captured, "a captured copy uses pageable memory");
    return static_cast<std::byte*>(const_cast<void*>(address));
  };
  std::byte* target = side(to, kind == TENON_DEVICE_TO_HOST);
  set_copy(call, work, target, side(from, kind == TENON_HOST_TO_DEVICE), bytes);
  return work;
}

tenon_status allocate_pinned(void* device, uint64_t bytes, void** address) {
  return enter(device, "pinned.allocate", [&](Call& call) {
    call.require(bytes != 0, "the size is zero");
    if (bytes > kMaxPinnedBytes) throw Error(TENON_OUT_OF_MEMORY, "too much to lock");
    const auto buffer = make_buffer(bytes);
    call.machine.pinned[buffer->data] = reinterpret_cast<uint64_t>(call.add(buffer, Kind::kPinned));
    *address = buffer->data;
  });
}

tenon_status free_pinned(void* device, void* address) {
  return enter(device, "pinned.free", [&](Call& call) {
    const auto found = call.machine.pinned.find(static_cast<std::byte*>(address));
    call.require(found != call.machine.pinned.end(), "unknown address");
    call.destroy(reinterpret_cast<void*>(found->second));
    call.machine.pinned.erase(found);
  });
}

tenon_status copy_peer(void* device, void* stream, void* to_device, void* to, void* from_device,
                       const void* from, uint64_t bytes) {
  return enter(device, "peer.copy", [&](Call& call) {
    const Device* target = call.machine.find_device(to_device);
    const Device* source = call.machine.find_device(from_device);
    call.require(target != nullptr && source != nullptr, "unknown device");
    call.require(target != source, "both sides are one device");
    call.require(device == target || device == source, "the stream is on neither side");
    if (target->options.peer != Offer::kOn || source->options.peer != Offer::kOn) {
      throw Error(TENON_UNSUPPORTED, "the devices have no link");
    }
    Work work;
    std::byte* storage = resolve(call, *target, to, bytes, work);
    set_copy(call, work, storage, resolve(call, *source, from, bytes, work), bytes);
    call.submit_or_run(stream, std::move(work));
  });
}

}  // namespace

std::byte* resolve(Call& call, const Device& device, const void* address, uint64_t bytes,
                   Work& work) {
  uint64_t handle = 0;
  uint64_t offset = 0;
  const tenon_status found =
      tenon_address_map_find(&call.machine.addresses, address, bytes, &handle, &offset);
  call.require(found != TENON_NOT_FOUND, "the address is not device memory");
  call.require(found == TENON_OK, "the range runs past the end of its buffer");
  const auto buffer = buffer_of(call, handle, Kind::kBuffer);
  call.require(buffer->device == &device, "the address belongs to another device");
  work.uses.push_back(buffer);
  return buffer->data + offset;
}

tenon_status allocate_memory(void* device, uint64_t bytes, void** address) {
  return enter(device, "device.allocate", [&](Call& call) {
    const DeviceOptions& options = call.device.options;
    call.require(bytes != 0, "the size is zero");
    if (options.max_allocation != 0 && bytes > options.max_allocation) {
      throw Error(TENON_OUT_OF_MEMORY, "larger than one allocation may be");
    }
    if (bytes > options.capacity - call.device.memory_bytes) {
      throw Error(TENON_OUT_OF_MEMORY, "the simulated memory is full");
    }
    const auto buffer = make_buffer(bytes);
    void* handle = call.add(buffer, Kind::kBuffer);
    if (tenon_address_map_add(&call.machine.addresses, reinterpret_cast<uint64_t>(handle), bytes,
                              &buffer->address) != TENON_OK) {
      call.destroy(handle);
      throw Error(TENON_OUT_OF_MEMORY, "the process has run out of addresses");
    }
    call.device.memory_bytes += bytes;
    *address = buffer->address;
  });
}

tenon_status free_memory(void* device, void* address) {
  return enter(device, "device.free", [&](Call& call) {
    uint64_t handle = 0;
    uint64_t offset = 0;
    tenon_address_map& addresses = call.machine.addresses;
    call.require(tenon_address_map_find(&addresses, address, 1, &handle, &offset) == TENON_OK,
                 "unknown address");
    const auto buffer = call.find<Buffer>(reinterpret_cast<void*>(handle));
    call.require(buffer->address == address, "`allocate` did not give this address");
    call.destroy(reinterpret_cast<void*>(handle));
    tenon_address_map_remove(&addresses, address, &handle);
    call.device.memory_bytes -= buffer->bytes;
  });
}

tenon_status copy_memory(void* device, void* to, const void* from, uint64_t bytes,
                         tenon_copy_kind kind) {
  return enter(device, "device.copy",
               [&](Call& call) { make_copy(call, to, from, bytes, kind, false).run(); });
}

tenon_status available_memory(void* device, uint64_t* bytes) {
  return enter(device, "device.available", [&](Call& call) {
    *bytes = call.device.options.capacity - call.device.memory_bytes;
  });
}

tenon_status queue_copy(void* device, void* stream, void* to, const void* from, uint64_t bytes,
                        tenon_copy_kind kind) {
  return enter(device, "stream.copy", [&](Call& call) {
    call.submit(stream,
                make_copy(call, to, from, bytes, kind, call.find<Stream>(stream)->capturing));
  });
}

tenon_status queue_fill(void* device, void* stream, void* to, uint8_t value, uint64_t bytes) {
  return enter(device, "stream.fill", [&](Call& call) {
    call.require(bytes != 0, "the size is zero");
    Work work;
    std::byte* storage = resolve(call, call.device, to, bytes, work);
    work.run = [=] { std::memset(storage, value, bytes); };
    call.submit(stream, std::move(work));
  });
}

const tenon_pinned_table kPinnedTable = {TENON_SIZED(tenon_pinned_table),
                                         .allocate = allocate_pinned, .free = free_pinned};
const tenon_peer_table kPeerTable = {TENON_SIZED(tenon_peer_table), .copy = copy_peer};

}  // namespace tenon::sim
