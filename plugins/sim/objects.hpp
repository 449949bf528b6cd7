// What the simulated driver is made of. The machine's mutex guards all of it.
#pragma once

#include <tenon/plugin/autocast.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/event.h>
#include <tenon/sim.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "options.hpp"

namespace tenon::sim {

struct Device;
struct Stream;

enum class Kind { kBuffer, kPinned, kStream, kEvent, kGraph, kModule, kFunction };

// Work shares ownership of the objects that it uses, so a breach is reported and corrupts nothing.
struct Object {
  virtual ~Object() = default;

  Kind kind{};
  Device* device = nullptr;
  uint64_t pending = 0;  // Queued work that uses it.
  bool destroyed = false;
};

// A place in a stream: reached when so many pieces of work have run.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t ticket = 0;

  bool reached() const;
};

struct Work {
  std::function<void()> run;
  std::vector<std::shared_ptr<Object>> uses;
  Point after;
};

struct Buffer : Object {
  static constexpr Kind kKind = Kind::kBuffer;
  ~Buffer() override { std::free(data); }

  std::byte* data = nullptr;
  uint64_t bytes = 0;
  void* address = nullptr;  // As `allocate` gave it.
};

struct Stream : Object {
  static constexpr Kind kKind = Kind::kStream;

  std::deque<Work> queue;
  uint64_t finished = 0;
  uint64_t wanted = 0;  // The furthest ticket that the host has asked about.
  int32_t priority = 0;
  tenon_sim_stall stall = TENON_SIM_RUNNING;
  uint64_t wraps = 0;
  bool capturing = false;
  uint64_t capture_id = 0;
  std::vector<Work> captured;
  std::vector<std::shared_ptr<void>> watchers;  // Each calls its `done` as it goes.
};

inline bool Point::reached() const { return stream == nullptr || stream->finished >= ticket; }

inline Point end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->queue.size()};
}

struct Device {
  DeviceOptions options;
  uint32_t index = 0;
  bool opened = false;
  bool lost = false;
  tenon_sim_stall stall = TENON_SIM_RUNNING;
  uint64_t memory_bytes = 0;
  uint64_t queues = 0;
  uint64_t wrapped = 0;
  std::map<std::string_view, uint64_t> calls;
  std::map<std::thread::id, uint64_t> open_ranges;
  void* default_stream = nullptr;  // The driver's, made when it is first wrapped.

  // What the core was handed, which differs from device to device.
  tenon_device_info info{};
  tenon_event_table event_table{};
  tenon_compiler_table compiler_table{};
  std::string compiler_identity;
};

}  // namespace tenon::sim
