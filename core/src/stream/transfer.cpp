#include "core/src/stream/transfer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/src/base/thread_state.hpp"
#include "core/src/memory/addresses.hpp"
#include "core/src/memory/allocator.hpp"
#include "core/src/stream/capture.hpp"
#include "core/src/stream/host_copy.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Large enough to reach the bus's speed, and small enough to overlap with the next memcpy.
constexpr uint64_t kChunkBytes = uint64_t{4} << 20;
constexpr uint64_t kMaxStagedBytes = uint64_t{64} << 20;

bool in_host_memory(Place place) { return place.device == nullptr || place.device->is_host(); }

std::string name_of(Place place) {
  return place.device != nullptr ? place.device->id() : "host memory";
}

void* writable(const void* address) { return const_cast<void*>(address); }

void* chunk_at(const void* address, uint64_t done) {
  return offset_by(address, static_cast<int64_t>(done));
}

// Holds a range against what is known of its address, and gives its pool if it has one.
Pool* check_range(const char* argument, Place place, uint64_t bytes) {
  const uintptr_t start = number_of(place.address);
  if (start == 0) refuse(argument, "an address", "null");
  if (bytes > kMaxBytes || start + bytes < start) {
    refuse("bytes", absl::StrCat("a size that fits after `", argument, "`"), bytes);
  }
  const Region region = region_around(place.address);
  if (region.device == nullptr) return nullptr;
  const bool pinned = region.pool != nullptr && region.pool->pinned();
  const bool host = pinned || region.device->is_host();
  if (host ? !in_host_memory(place) : place.device != region.device) {
    refuse(argument,
           place.device != nullptr ? "an address on " + place.device->id() : "host memory",
           pinned ? "pinned host memory" : "one on " + region.device->id());
  }
  // A parent's pool may have been locked at the fork. Its host memory is ordinary memory here.
  if (region.device->abandoned()) return nullptr;
  const Span span =
      region.pool != nullptr ? region.pool->find(start) : Span{region.address, region.bytes};
  if (span.address == 0) {
    refuse(argument, "a live allocation", hex(place.address) + ", which is freed or past its end");
  }
  if (const uint64_t room = span.bytes - (start - span.address); bytes > room) {
    refuse("bytes",
           absl::StrCat("at most the ", room, " left in the allocation of `", argument, "`"),
           bytes);
  }
  return region.pool;
}

void track(Pool* pool, const void* address, const Stream& stream) {
  if (pool != nullptr) stream.use(*pool, address);
}

using Buffers = std::array<Allocation, 3>;

// None if pending uploads hold their share of pinned memory already, or there is none to be had.
Buffers take_buffers(const Stream& stream, uint64_t bytes) {
  Pool& staging = stream.device().part<Allocator>().staging_pool();
  if (staging.used_bytes() >= kMaxStagedBytes) stream.device().backlog().poll();
  if (staging.used_bytes() >= kMaxStagedBytes) return {};
  Buffers buffers;
  try {
    for (uint64_t i = 0; i < buffers.size() && i * kChunkBytes < bytes; ++i) {
      buffers[i] = allocate_from(staging, std::min(kChunkBytes, bytes - i * kChunkBytes));
      stream.use(staging, buffers[i].get());
    }
  } catch (const Error& error) {
    if (error.status() != TENON_OUT_OF_MEMORY) throw;
    return {};
  }
  return buffers;
}

// Has read `from` when it returns, and waits for the stream only when it runs out of buffers.
void upload_pageable(Stream& stream, const void* to, const void* from, uint64_t bytes) {
  if (stream.queue()->immediate()) return queue_copy(stream, to, from, bytes, TENON_HOST_TO_DEVICE);
  stream.queue()->refuse_if_capturing("copy from unpinned host memory");
  const Buffers buffers = take_buffers(stream, bytes);
  if (buffers[0] == nullptr) {
    wait_for(stream.queue());
    return copy_now(stream.device(), to, from, bytes, TENON_HOST_TO_DEVICE);
  }
  std::array<std::shared_ptr<Mark>, std::tuple_size_v<Buffers>> read;
  for (uint64_t done = 0; done < bytes; done += kChunkBytes) {
    const uint64_t turn = done / kChunkBytes % buffers.size();
    const uint64_t size = std::min(kChunkBytes, bytes - done);
    if (read[turn] != nullptr) read[turn]->synchronize();
    copy_on_host(buffers[turn].get(), chunk_at(from, done), size);
    queue_copy(stream, chunk_at(to, done), buffers[turn].get(), size, TENON_HOST_TO_DEVICE);
    if (done + buffers.size() * kChunkBytes < bytes) read[turn] = Mark::on(stream.queue());
  }
}

bool try_peer_copy(Stream& stream, Place to, Place from, uint64_t bytes) {
  if (in_host_memory(to) || in_host_memory(from)) return false;
  if (&to.device->driver() != &from.device->driver()) return false;
  Device& device = stream.device();
  const tenon_status status =
      device.tables().peer.copy(stream.native(), to.device->native(), writable(to.address),
                                from.device->native(), from.address, bytes);
  return device.check_supported(status, "copy between devices");
}

// For every pair of places that the stream's plugin cannot reach by itself.
void copy_indirectly(Stream& stream, Place to, Place from, uint64_t bytes) {
  if (try_peer_copy(stream, to, from, bytes)) return;
  wait_for(stream.queue());
  if (in_host_memory(to) && in_host_memory(from)) {
    std::memcpy(writable(to.address), from.address, bytes);
  } else if (in_host_memory(to)) {
    copy_now(from.device->ready(), to.address, from.address, bytes, TENON_DEVICE_TO_HOST);
  } else if (in_host_memory(from)) {
    copy_now(to.device->ready(), to.address, from.address, bytes, TENON_HOST_TO_DEVICE);
  } else {
    const auto buffer = std::make_unique_for_overwrite<char[]>(std::min(kChunkBytes, bytes));
    for (uint64_t done = 0; done < bytes; done += kChunkBytes) {
      const uint64_t size = std::min(kChunkBytes, bytes - done);
      copy_now(from.device->ready(), buffer.get(), chunk_at(from.address, done), size,
               TENON_DEVICE_TO_HOST);
      copy_now(to.device->ready(), chunk_at(to.address, done), buffer.get(), size,
               TENON_HOST_TO_DEVICE);
    }
  }
}

// The caller can read the bytes at once, so this is where it must learn that they may be wrong.
void download(Stream& stream, Place to, Place from, uint64_t bytes) {
  // A kernel's own download is no wait of its caller's.
  const FaultWatches watches = call_depth == 0 ? stream.faults().snapshot() : FaultWatches();
  copy_indirectly(stream, to, from, bytes);
  report_faults(watches);
}

// The plugin's own kind of copy, or 0 if this one is not.
tenon_copy_kind direct_kind(const Device& device, Place to, Place from) {
  if (to.device == &device && from.device == &device) return TENON_DEVICE_TO_DEVICE;
  if (to.device == &device && in_host_memory(from)) return TENON_HOST_TO_DEVICE;
  return from.device == &device && in_host_memory(to) ? TENON_DEVICE_TO_HOST : 0;
}

// Replaces unpinned host memory with a pinned copy of it, which the graph owns.
Place freeze(Capture& capture, Device& device, Place from, uint64_t bytes) {
  const Allocation frozen = allocate_from(device.part<Allocator>().pinned_pool(), bytes);
  std::memcpy(frozen.get(), from.address, bytes);
  capture.keep_alive(frozen.get());
  return {nullptr, frozen.get()};
}

}  // namespace

void queue_copy(Stream& stream, const void* to, const void* from, uint64_t bytes,
                tenon_copy_kind kind) {
  Device& device = stream.device();
  device.check(device.tables().stream.copy(stream.native(), writable(to), from, bytes, kind),
               "copy");
}

void copy_now(Device& device, const void* to, const void* from, uint64_t bytes,
              tenon_copy_kind kind) {
  device.check(device.tables().device.copy(writable(to), from, bytes, kind), "copy");
}

void copy(Stream& stream, Place to, Place from, uint64_t bytes) {
  Device& device = stream.device();
  const bool within_host = in_host_memory(to) && in_host_memory(from);
  if (to.device != &device && from.device != &device && !within_host) {
    refuse("stream",
           absl::StrCat("one on the device of `to` (", name_of(to), ") or of `from` (",
                        name_of(from), ")"),
           "one on " + device.id());
  }
  if (bytes == 0) return;
  Pool* to_pool = check_range("to", to, bytes);
  Pool* from_pool = check_range("from", from, bytes);
  const uintptr_t target = number_of(to.address);
  const uintptr_t source = number_of(from.address);
  if ((within_host || to.device == from.device) && target < source + bytes &&
      source < target + bytes) {
    refuse("to", "a range that does not overlap `from`",
           absl::StrCat(bytes, " bytes at ", hex(to.address), " and at ", hex(from.address)));
  }
  const auto pinned = [](const Pool* pool) { return pool != nullptr && pool->pinned(); };
  const bool pageable_source = from.device != &device && in_host_memory(from) && !pinned(from_pool);
  // A later copy out of unpinned memory reads it at once, so the bytes must have arrived by then.
  const bool pageable_target = to.device != &device && in_host_memory(to) && !pinned(to_pool);
  const tenon_copy_kind kind = pageable_target ? 0 : direct_kind(device, to, from);

  if (const auto capture = stream.capture()) {
    if (pageable_source) from = freeze(*capture, device, from, bytes);
    capture->keep_alive(to.address);
    capture->keep_alive(from.address);
    // Another device's pinned memory is pageable to this one's driver.
    const auto reachable = [&](Place place, const Pool* pool) {
      return place.device == &device || (pinned(pool) && &pool->device() == &device);
    };
    const bool native =
        kind != 0 && reachable(to, to_pool) && (pageable_source || reachable(from, from_pool));
    return capture->add(native, [=](Stream& replay) {
      if (kind == 0) return copy_indirectly(replay, to, from, bytes);
      queue_copy(replay, to.address, from.address, bytes, kind);
    });
  }
  track(to_pool, to.address, stream);
  if (!pageable_source) track(from_pool, from.address, stream);
  if (pageable_target) return download(stream, to, from, bytes);
  if (kind == 0) return copy_indirectly(stream, to, from, bytes);
  if (pageable_source) return upload_pageable(stream, to.address, from.address, bytes);

  queue_copy(stream, to.address, from.address, bytes, kind);
}

void fill(Stream& stream, void* to, uint8_t value, uint64_t bytes) {
  if (bytes == 0) return;
  Device& device = stream.device();
  Pool* pool = check_range("to", {&device, to}, bytes);
  const auto step = [=, &device](Stream& on) {
    device.check(device.tables().stream.fill(on.native(), to, value, bytes), "fill memory");
  };
  if (const auto capture = stream.capture()) {
    capture->keep_alive(to);
    return capture->add(true, step);
  }
  track(pool, to, stream);
  step(stream);
}

}  // namespace tenon::core
