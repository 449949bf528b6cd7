// The device table, pinned memory, and copies between two GPUs.
#pragma once

#include <tenon/plugin/peer.h>
#include <tenon/plugin/pinned.h>

#include <mutex>

#include "plugins/common/devices.hpp"
#include "plugins/common/gpu/scope.hpp"

namespace tenon::plugin::gpu {

template <class Api>
struct Memory {
  using Device = Api::Device;

  static void find_devices(std::deque<Device>& all) {
    int count = 0;
    Api::count_devices(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) all.emplace_back(ordinal);
  }

  using All = Devices<Device, find_devices>;

  static void open(void* /*self*/, uint32_t index, void** opened) {
    Device& device = All::at(index);
    device.open();
    const RelaxedScope<Api> scope(device);
    Api::create_stream(&device.transfers, Api::kNonBlocking, 0);
    *opened = &device;
  }

  static void allocate(Device& device, uint64_t bytes, void** address) {
    const RelaxedScope<Api> scope(device);
    typename Api::Address memory{};
    Api::allocate(&memory, bytes);
    *address = reinterpret_cast<void*>(memory);
  }

  static void free(Device& device, void* address) {
    const RelaxedScope<Api> scope(device);
    Api::free.release(reinterpret_cast<Api::Address>(address));
  }

  // The driver's blocking copy would join the legacy stream, and may return while an upload is
  // still being staged.
  static void copy(Device& device, void* to, const void* from, uint64_t bytes,
                   tenon_copy_kind kind) {
    const RelaxedScope<Api> scope(device);
    Api::copy(to, from, bytes, kind, device.transfers);
    Api::synchronize_stream(device.transfers);
  }

  static void available(Device& device, size_t* bytes) {
    const RelaxedScope<Api> scope(device);
    size_t total = 0;
    Api::get_free_bytes(bytes, &total);
  }

  static constexpr tenon_device_table kTable = {
      TENON_SIZED(tenon_device_table),
      .count = slot<All::count>,
      .describe = slot<All::describe>,
      .open = slot<open>,
      .allocate = slot<allocate>,
      .free = slot<free>,
      .copy = slot<copy>,
      .available = slot<available>,
  };
};

// Pinned memory is portable: every device sees it as pinned.
template <class Api>
struct Pinned {
  static void allocate(Api::Device& device, uint64_t bytes, void** address) {
    const RelaxedScope<Api> scope(device);
    Api::allocate_pinned(address, bytes, Api::kPinnedFlags);
  }

  static void free(Api::Device& device, void* address) {
    const RelaxedScope<Api> scope(device);
    Api::free_pinned.release(address);
  }

  static constexpr tenon_pinned_table kTable = {
      TENON_SIZED(tenon_pinned_table),
      .allocate = slot<allocate>,
      .free = slot<free>,
  };
};

// Where two GPUs cannot reach each other, the driver goes through the host.
template <class Api>
struct Peers {
  using Device = Api::Device;

  // Tried once. A failure, such as another framework having done it first, costs speed at most.
  static void enable_access(Device& device, const Device& peer) {
    const std::lock_guard lock(device.peers_mutex);
    if (!device.peers.insert(peer.id).second) return;
    int possible = 0;
    Api::can_access_peer(&possible, device.id, peer.id);
    if (possible == 0) return;
    const RelaxedScope<Api> scope(device);
    Api::try_peer_access(peer);
  }

  static void copy(Device& device, Api::Stream stream, Device& to_device, void* to,
                   Device& from_device, const void* from, uint64_t bytes) {
    enable_access(to_device, from_device);
    enable_access(from_device, to_device);
    const RelaxedScope<Api> scope(device);
    Api::copy(to, from, bytes, TENON_DEVICE_TO_DEVICE, stream);
  }

  static constexpr tenon_peer_table kTable = {TENON_SIZED(tenon_peer_table), .copy = slot<copy>};
};

}  // namespace tenon::plugin::gpu
