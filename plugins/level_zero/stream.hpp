// A stream is an asynchronous immediate command list. Where the driver does not keep such a list in
// order, a barrier follows each command.
#pragma once

#include <mutex>

#include "plugins/level_zero/signal.hpp"

namespace tenon::level_zero {

struct Device;

// Any thread may call.
class Stream {
 public:
  // A list of its own.
  Stream(Device& device, int32_t priority);
  // Another framework's list, which need not be in order.
  Stream(Device& device, ze_command_list_handle_t list);

  // Queues one command, after all earlier ones. `command` takes the list and returns the result.
  template <class Command>
  void append(const char* call, const Command& command) {
    const std::lock_guard lock(mutex_);
    append_in_order(call, command);
  }

  // The device must be able to reach both ranges.
  void copy(void* to, const void* from, uint64_t bytes);

  // A signal that fires once the work now queued has finished, with its timestamp if `timed`.
  SharedSignal mark(bool timed = false);

  // Gives the list to another framework, whose commands this stream does not see.
  ze_command_list_handle_t share();
  ze_command_list_handle_t list() const { return list_; }

  bool is_idle();
  void synchronize();

 private:
  template <class Command>
  void append_in_order(const char* call, const Command& command) {
    if (shared_ && !in_order_) append_barrier();
    check(command(list_), call);
    unmarked_ = true;
    if (!in_order_) append_barrier();
  }
  void append_barrier(ze_event_handle_t event = nullptr);
  SharedSignal append_mark(bool timed);

  Device& device_;
  Owned<ze_command_list_handle_t> owned_;
  ze_command_list_handle_t list_ = nullptr;
  bool in_order_ = false;
  bool can_ask_ = false;  // The driver can tell whether the list is idle, with no signal.

  std::mutex mutex_;  // Only one thread at a time may append to a list.
  bool shared_ = false;
  SharedSignal latest_;
  bool unmarked_ = false;  // Commands follow `latest_`.
};

// A list may be wrapped several times, and be one of our own as well. As appends must take turns,
// it has one Stream all the same. Each of these two is undone by one `release_stream`.
Stream* new_stream(Device& device, int32_t priority);
Stream* stream_around(Device& device, ze_command_list_handle_t list);
void release_stream(Device& device, Stream* stream);

}  // namespace tenon::level_zero
