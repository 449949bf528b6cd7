// A device's objects, each released with its owner. A call that fails is a breach.
#pragma once

#include <memory>
#include <span>

#include "conformance/suite/device.hpp"

namespace tenon::conform {

using optest::Bytes;
using ByteSpan = std::span<const uint8_t>;

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

// Seeded bytes with no short period, so that a range in the wrong place shows.
Bytes noise(uint64_t bytes);

// Names the first byte that differs, and how many do.
void expect_bytes(const std::string& what, ByteSpan expected, ByteSpan actual);

class Buffer {
 public:
  Buffer(Device& device, uint64_t bytes);
  Buffer(Device& device, ByteSpan content);
  // Nothing if the device is out of memory.
  static std::optional<Buffer> if_it_fits(Device& device, uint64_t bytes);

  // The host must not follow it.
  uint8_t* at(uint64_t offset = 0) const;
  uint64_t size() const { return bytes_; }

  // With the blocking copy.
  void write(ByteSpan content, uint64_t offset = 0) const;
  Bytes read() const { return read(0, bytes_); }
  Bytes read(uint64_t offset, uint64_t bytes) const;

 private:
  Buffer(Device& device, void* address, uint64_t bytes);

  Device* device_;
  std::shared_ptr<void> address_;
  uint64_t bytes_;
};

// Pinned memory where the device has it, so that a queued copy need not block.
class HostBuffer {
 public:
  HostBuffer(Device& device, ByteSpan content);

  uint8_t* at(uint64_t offset = 0) const { return static_cast<uint8_t*>(memory_.get()) + offset; }
  ByteSpan bytes() const { return {at(), bytes_}; }

 private:
  std::shared_ptr<void> memory_;
  uint64_t bytes_;
};

void copy_now(Device& device, void* to, const void* from, uint64_t bytes, tenon_copy_kind kind);

class Stream {
 public:
  explicit Stream(Device& device, int32_t priority = 0);
  // One that is not this object's to destroy.
  static Stream borrow(Device& device, void* handle) {
    return {device, {handle, [](void*) {}}};
  }

  Device& device() const { return *device_; }
  void* get() const { return handle_.get(); }

  void copy(void* to, const void* from, uint64_t bytes, tenon_copy_kind kind) const;
  void copy(const Buffer& to, const Buffer& from) const;
  void fill(void* to, uint8_t value, uint64_t bytes) const;
  bool idle() const;
  void synchronize() const;
  // Waits by both means, so that a fault in either fails only the cases that are about it.
  void finish() const;

 private:
  Stream(Device& device, std::shared_ptr<void> handle)
      : device_(&device), handle_(std::move(handle)) {}

  Device* device_;
  std::shared_ptr<void> handle_;
};

// A stream if the device has them.
std::optional<Stream> stream_if_any(Device& device);
inline const Stream* pointer_to(const std::optional<Stream>& stream) {
  return stream ? &*stream : nullptr;
}

class Event {
 public:
  explicit Event(Device& device, bool timed = false);

  void* get() const { return handle_.get(); }
  void record(const Stream& stream) const;
  // Makes `stream` wait.
  void hold(const Stream& stream) const;
  bool complete() const;
  void synchronize() const;

 private:
  Device* device_;
  std::shared_ptr<void> handle_;
};

class Graph {
 public:
  // Captures what `queue` puts on `stream`.
  Graph(const Stream& stream, const std::function<void()>& queue);

  void launch(const Stream& stream) const;

 private:
  std::shared_ptr<void> handle_;
};

// Gives `handle` to a slot such as stream.destroy, once the last owner is gone.
std::shared_ptr<void> owned(void* handle, const char* what,
                            const loader::Slot<tenon_status (*)(void*, void*)>& release);

}  // namespace tenon::conform
