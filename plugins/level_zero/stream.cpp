#include "plugins/level_zero/stream.hpp"

#include <chrono>
#include <thread>

#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

// How long a signal may take to pass through a list that is idle.
constexpr std::chrono::milliseconds kSignalTime{1};

ze_command_queue_priority_t nearest_priority(int32_t priority) {
  if (priority == 0) return ZE_COMMAND_QUEUE_PRIORITY_NORMAL;
  return priority > 0 ? ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH
                      : ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW;
}

void create_stream(Device& device, int32_t priority, uint32_t flags, void** stream) {
  refuse_unknown_flags(flags, 0, "the stream");
  *stream = new_stream(device, priority);
}

void copy_on_stream(Device& device, Stream& stream, void* to, const void* from, uint64_t bytes,
                    tenon_copy_kind kind) {
  if (!is_pageable(device, to, from, kind)) return stream.copy(to, from, bytes);
  stream.synchronize();
  copy_now(device, to, from, bytes, kind);
}

void fill(Device& /*device*/, Stream& stream, void* to, uint8_t value, uint64_t bytes) {
  stream.append("zeCommandListAppendMemoryFill", [&](ze_command_list_handle_t list) {
    return ze().zeCommandListAppendMemoryFill(list, to, &value, 1, bytes, nullptr, 0, nullptr);
  });
}

tenon_status query_stream(Device& /*device*/, Stream& stream) {
  return stream.is_idle() ? TENON_OK : TENON_NOT_READY;
}

void synchronize_stream(Device& /*device*/, Stream& stream) { stream.synchronize(); }

}  // namespace

Stream::Stream(Device& device, int32_t priority) : device_(device), in_order_(device.in_order) {
  const auto create = [&] {
    const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                          .ordinal = device.compute_group,
                                          .flags = in_order_ ? kInOrder : 0,
                                          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                                          .priority = nearest_priority(priority)};
    return ze().zeCommandListCreateImmediate(device.platform.context, device.id, &desc, &list_);
  };
  ze_result_t code = create();
  // The validation layer of a loader that is older than the driver refuses the flag.
  if (code == ZE_RESULT_ERROR_INVALID_ENUMERATION && std::exchange(in_order_, false)) {
    code = create();
  }
  check(code, "zeCommandListCreateImmediate");
  owned_.reset(list_);
  can_ask_ = device.in_order && ze().zeCommandListHostSynchronize != nullptr;
}

Stream::Stream(Device& device, ze_command_list_handle_t list)
    : device_(device),
      list_(list),
      can_ask_(device.in_order && ze().zeCommandListHostSynchronize != nullptr),
      shared_(true) {}

void Stream::copy(void* to, const void* from, uint64_t bytes) {
  append("zeCommandListAppendMemoryCopy", [&](ze_command_list_handle_t list) {
    return ze().zeCommandListAppendMemoryCopy(list, to, from, bytes, nullptr, 0, nullptr);
  });
}

void Stream::append_barrier(ze_event_handle_t event) {
  check(ze().zeCommandListAppendBarrier(list_, event, 0, nullptr), "zeCommandListAppendBarrier");
}

SharedSignal Stream::append_mark(bool timed) {
  SharedSignal signal = device_.platform.signals.take();
  if (timed) {
    append_in_order("zeCommandListAppendWriteGlobalTimestamp", [&](ze_command_list_handle_t list) {
      return ze().zeCommandListAppendWriteGlobalTimestamp(list, signal->timestamp, nullptr, 0,
                                                          nullptr);
    });
  }
  append_barrier(signal->event);
  if (!can_ask_) latest_ = signal;
  unmarked_ = false;
  return signal;
}

SharedSignal Stream::mark(bool timed) {
  const std::lock_guard lock(mutex_);
  return append_mark(timed);
}

ze_command_list_handle_t Stream::share() {
  const std::lock_guard lock(mutex_);
  shared_ = true;
  return list_;
}

bool Stream::is_idle() {
  if (can_ask_) {
    return check_ready(ze().zeCommandListHostSynchronize(list_, 0), "zeCommandListHostSynchronize");
  }
  std::unique_lock lock(mutex_);
  if (latest_ != nullptr && !latest_->fired()) return false;
  if (!unmarked_ && !shared_) return true;
  // Only a new signal can tell whether the commands since the last one have finished.
  const SharedSignal signal = append_mark(false);
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + kSignalTime;
  while (!signal->fired()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

void Stream::synchronize() {
  if (can_ask_) {
    return check(ze().zeCommandListHostSynchronize(list_, kForever),
                 "zeCommandListHostSynchronize");
  }
  std::unique_lock lock(mutex_);
  const SharedSignal signal = unmarked_ || shared_ ? append_mark(false) : latest_;
  lock.unlock();
  if (signal != nullptr) signal->wait();
}

Stream* new_stream(Device& device, int32_t priority) {
  auto stream = std::make_unique<Stream>(device, priority);
  const std::lock_guard lock(device.streams_mutex);
  Device::CountedStream& entry = device.streams[stream->list()];
  entry = {std::move(stream), 1};
  return entry.stream.get();
}

Stream* stream_around(Device& device, ze_command_list_handle_t list) {
  const std::lock_guard lock(device.streams_mutex);
  Device::CountedStream& entry = device.streams[list];
  if (entry.stream == nullptr) entry.stream = std::make_unique<Stream>(device, list);
  ++entry.users;
  return entry.stream.get();
}

void release_stream(Device& device, Stream* stream) {
  std::unique_ptr<Stream> last;  // Outlives the lock.
  const std::lock_guard lock(device.streams_mutex);
  Device::CountedStream& entry = device.streams.at(stream->list());
  if (--entry.users != 0) return;
  last = std::move(entry.stream);
  device.streams.erase(last->list());
}

constexpr tenon_stream_table kStreamTable = {
    TENON_SIZED(tenon_stream_table),
    .create = slot<create_stream>,
    .destroy = slot<release_stream>,
    .copy = slot<copy_on_stream>,
    .fill = slot<fill>,
    .query = slot<query_stream>,
    .synchronize = slot<synchronize_stream>,
};

}  // namespace tenon::level_zero
