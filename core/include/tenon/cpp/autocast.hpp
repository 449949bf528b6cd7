// Autocast scopes.
#pragma once

#include <memory>
#include <tenon/cpp/check.hpp>
#include <tenon/cpp/device.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

struct AutocastState {
  bool enabled;
  tenon_dtype dtype;
};

// This thread's state for the type of `device`.
inline AutocastState autocast_state(Device device) {
  uint32_t enabled = 0;
  tenon_dtype dtype = TENON_NO_DTYPE;
  check(tenon_autocast_get(device.get(), &enabled, &dtype));
  return {enabled != 0, dtype};
}

// Whether this thread's pointwise calls on `device` compute halves in f32.
inline bool upcasts_to_fp32(Device device) {
  return detail::fetch<uint32_t>(tenon_autocast_get_upcast, device.get()) != 0;
}

// A thread's state for all device types, to be carried to another thread or a later time.
class AutocastSnapshot {
 public:
  static AutocastSnapshot save() { return {}; }

  tenon_autocast_snapshot* get() const { return handle_.get(); }

 private:
  AutocastSnapshot()
      : handle_(detail::fetch<tenon_autocast_snapshot*>(tenon_autocast_snapshot_create),
                detail::Releaser<tenon_autocast_snapshot_release>()) {}

  std::shared_ptr<tenon_autocast_snapshot> handle_;
};

// Sets this thread's autocast state until it is destroyed. Scopes nest.
class [[nodiscard]] AutocastScope {
 public:
  // On, for the type of `device`. By default the dtype is the one in force, or the device's own.
  explicit AutocastScope(Device device, tenon_dtype dtype = TENON_NO_DTYPE)
      : AutocastScope(device, {true, dtype}) {}

  // On or off: AutocastScope scope(device, {.enabled = use_halves}).
  AutocastScope(Device device, AutocastState state) {
    check(tenon_autocast_push(device.get(), state.enabled ? 1 : 0, state.dtype));
  }

  explicit AutocastScope(const AutocastSnapshot& snapshot) {
    check(tenon_autocast_push_snapshot(snapshot.get()));
  }

  static AutocastScope off(Device device) { return {device, {false, TENON_NO_DTYPE}}; }

  ~AutocastScope() { tenon_autocast_pop(); }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
};

// Overrides whether devices of one type compute halves in f32, until it is destroyed.
class [[nodiscard]] UpcastScope {
 public:
  UpcastScope(Device device, bool to_fp32) {
    check(tenon_autocast_push_upcast(device.get(), to_fp32 ? TENON_UPCAST_ON : TENON_UPCAST_OFF));
  }

  ~UpcastScope() { tenon_autocast_pop(); }
  UpcastScope(const UpcastScope&) = delete;
  UpcastScope& operator=(const UpcastScope&) = delete;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
