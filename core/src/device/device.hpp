// A device: its identity, its sealed tables and its health.
#pragma once

#include <tenon/tenon.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/base/checks.hpp"
#include "core/src/base/handles.hpp"
#include "core/src/base/log.hpp"
#include "core/src/base/plugin_lock.hpp"
#include "core/src/base/process.hpp"
#include "core/src/device/backlog.hpp"
#include "core/src/device/driver.hpp"
#include "loader/tables.hpp"

namespace tenon::core {

// The floors above that keep something for each device.
enum class Floor { kSync, kMemory, kStream, kRegistry, kCount };

struct Submodule {
  std::string name;
  tenon_submodule_state state;
  std::string reason;
};

// tenon_device_id().
const char* device_id(const tenon_device* handle) noexcept;

// It is never destroyed.
class Device {
 public:
  // Completes the tables that the plugin has given, and attaches the parts. It throws to fail.
  using Finish = void (*)(Device& device, loader::Tables& tables);

  Device(Driver& driver, uint32_t index, Finish finish);
  ~Device() = delete;

  tenon_device* handle() const { return handle_; }
  const std::string& id() const { return id_; }
  const tenon_device_info& info() const { return info_; }
  Driver& driver() const { return driver_; }
  bool is_host() const { return is_host_; }

  // Opens it if need be. Throws if that failed, it is lost, or it belongs to a parent process.
  Device& ready() {
    if (state_.load(std::memory_order_acquire) != State::kOpen || inherited()) [[unlikely]] {
      open_or_throw();
    }
    return *this;
  }
  bool try_open();
  // Makes every later call fail with `error`.
  void disable(const Error& error) { set_failure(State::kFailed, error); }

  bool opened() const { return state_ == State::kOpen || state_ == State::kLost; }
  bool failed_to_open() const { return state_ == State::kFailed; }
  // Why it failed to open or was lost, or "".
  std::string failure() const;

  // Its driver was started before a fork, or is shutting down: nothing may be given back to it.
  bool abandoned() const { return inherited() || exiting.load(std::memory_order_relaxed); }
  bool inherited() const { return depth_ != fork_depth.load(std::memory_order_relaxed); }
  // Abandoned, or lost.
  bool gone() const { return abandoned() || state_ == State::kLost; }

  // The rest is for an opened device.

  const loader::Tables& tables() const { return tables_; }
  void* native() const { return native_; }
  // Null if the plugin has none of that name and version.
  const void* vendor_table(const char* name, uint32_t version);
  const std::vector<Submodule>& submodules() const { return submodules_; }

  // Throws for a failure that a slot has just returned. `what` completes "failed to ...".
  void check(tenon_status status, const char* what) {
    if (status != TENON_OK) [[unlikely]]
      throw_failure_to(status, what);
  }
  [[noreturn, gnu::noinline]] void throw_failure(tenon_status status, const std::string& what);
  // For the answer of a query.
  bool check_ready(tenon_status status, const char* what) {
    if (status != TENON_NOT_READY) check(status, what);
    return status == TENON_OK;
  }
  // For a slot that may answer TENON_UNSUPPORTED, which gives false.
  bool check_supported(tenon_status status, const char* what);
  // For clean-up, which has nobody to throw to: logs the failure.
  bool check_or_log(tenon_status status, const char* what) noexcept;
  // Likewise: whether a query, or a wait, says that the work has finished.
  bool finished(tenon_status status) noexcept {
    return status != TENON_NOT_READY && check_or_log(status, "wait for released work");
  }

  // Held around a kernel. It is empty on a thread-safe device.
  InsidePlugin serialize() const { return InsidePlugin(serial_); }
  // Null on a thread-safe device.
  PluginLock* plugin_lock() const { return serial_; }
  // False while this thread is inside another plugin, which would have to be left for this one.
  // That is not done behind a kernel's back, so clean-up waits for a later call. It also waits
  // while the plugin is busy with a call that was interrupted.
  bool may_clean_up() const;

  // What a floor above keeps for this device, as `Part::kFloor` names it.
  template <class Part>
  Part& part() const {
    return *static_cast<Part*>(parts_[static_cast<size_t>(Part::kFloor)]);
  }
  // For Finish: makes a part, which is never destroyed.
  template <class Part, class... Args>
  Part& attach(const Args&... args) {
    parts_[static_cast<size_t>(Part::kFloor)] = new Part(*this, args...);
    return part<Part>();
  }
  // For Finish: puts the plugin's lock around the slots so far, unless the device is thread-safe.
  void serialize_slots();

  // Never polled under a lock of the core.
  Backlog& backlog() { return backlog_; }

  std::atomic<uint64_t> fallbacks{0};
  std::atomic<bool> dependent_launch{true};

 private:
  enum class State { kClosed, kOpen, kFailed, kLost };

  void open();
  [[gnu::noinline]] void open_or_throw();
  [[noreturn, gnu::cold, gnu::noinline]] void throw_failure_to(tenon_status status,
                                                               const char* what) {
    throw_failure(status, std::string("failed to ") + what);
  }
  void set_failure(State state, const Error& error);

  std::atomic<State> state_{State::kClosed};
  const uint32_t depth_;
  Driver& driver_;
  const uint32_t index_;
  const Finish finish_;
  const std::string id_;
  const tenon_device_info& info_;
  const bool is_host_;
  tenon_device* const handle_;
  PluginLock* const serial_;

  std::once_flag failure_once_;
  tenon_status failure_status_ = TENON_OK;
  std::string failure_;

  void* native_ = nullptr;
  loader::Tables tables_;
  std::vector<Submodule> submodules_;
  std::vector<std::shared_ptr<void>> layers_;  // What the slots' `self` pointers point to.
  Backlog backlog_;
  std::array<void*, static_cast<size_t>(Floor::kCount)> parts_{};
};

// The device that others fall back to, opened. The runtime sets the finder as it starts.
inline Device& (*host_finder)() = nullptr;
inline Device& host_device() { return host_finder(); }

// The opened device behind a handle.
inline Device& device_of(const tenon_device* handle, const char* argument = "device") {
  return object_of(handle, argument).ready();
}

}  // namespace tenon::core
