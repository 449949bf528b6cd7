// Tenon's devices and streams under PyTorch's names for them.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Stream.h>
#include <tenon/tenon.h>

#include <span>
#include <string>
#include <utility>

namespace tenon::bridge {

inline constexpr c10::DeviceType kTenon = c10::DeviceType::PrivateUse1;
inline constexpr int kMaxDevices = 120;  // PyTorch's index is a signed byte.

// Throws the cause as PyTorch's exception for that kind of failure, or as KeyboardInterrupt.
[[noreturn, gnu::cold]] void throw_status(tenon_status status);

inline void check(tenon_status status) {
  if (status != TENON_OK) [[unlikely]] {
    throw_status(status);
  }
}

// Calls a C function whose last parameter receives its result.
template <class Result, class Function, class... Args>
Result fetch(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

// The index of a device. One that has none yet gets the next.
c10::DeviceIndex add_device(tenon_device* device);
c10::DeviceIndex device_count();

// Gives the indices out afresh, to these devices. Once one is in use it does nothing, and is false.
bool renumber_devices(std::span<tenon_device* const> devices);

// -1 is the current device. An index that no device has is an error.
c10::DeviceIndex checked_index(c10::DeviceIndex index);
tenon_device* device_at(c10::DeviceIndex index = -1);

// Whether anything has asked for a stream of the device, and so opened it.
bool device_in_use(c10::DeviceIndex index);
int devices_in_use();

// False for a device that is lost, cannot be opened, or is a forked child's from its parent.
bool is_usable(c10::DeviceIndex index);

// It is the one that tenon_stream_current() gives, so an extension in C can queue on it too.
tenon_stream* current_stream(c10::DeviceIndex index = -1);
tenon_stream* stream_of(const c10::Stream& stream);

// Makes a device this thread's current one, for a scope.
class DeviceScope {
 public:
  explicit DeviceScope(c10::Device device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  c10::DeviceIndex previous_;
};

// While they are hidden, PyTorch counts no devices on this thread.
void hide_devices(bool hidden);

void install_device_guard();

}  // namespace tenon::bridge
