// Devices.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <tenon/cpp/check.hpp>
#include <vector>

namespace tenon::inline TENON_CPP_NAMESPACE {

// A plain handle, as a device lives as long as the process. Device() stands for host memory.
class Device {
 public:
  Device() = default;
  explicit Device(tenon_device* handle) : handle_(handle) {}
  // Opens "cuda:1", or "cuda" for "cuda:0".
  explicit Device(const std::string& id)
      : handle_(detail::fetch<tenon_device*>(tenon_device_get, id.c_str())) {}

  // The usable devices, best first.
  static std::vector<Device> list() { return detail::fetch_list<Device>(tenon_device_list); }

  // This thread's device: TENON_DEVICE, or else the best one, until make_current() is called.
  static Device current() { return Device(detail::fetch<tenon_device*>(tenon_device_current)); }
  void make_current() const { check(tenon_device_set_current(handle_)); }

  tenon_device* get() const { return handle_; }
  explicit operator bool() const { return handle_ != nullptr; }
  bool operator==(const Device&) const = default;

  std::string id() const { return tenon_device_id(handle_); }

  const tenon_device_info& info() const {
    return *detail::fetch<const tenon_device_info*>(tenon_device_describe, handle_);
  }

  // Whether the device's kernels can compute on `dtype`.
  bool computes(tenon_dtype dtype) const {
    const std::span dtypes(info().dtypes, info().dtype_count);
    return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end();
  }

  // Who provides a table such as "stream".
  tenon_submodule_state submodule(const char* name) const {
    return detail::fetch<tenon_submodule_state>(tenon_device_submodule, handle_, name);
  }

  void synchronize() const { check(tenon_device_synchronize(handle_)); }

  tenon_memory_stats memory_stats() const {
    auto stats = detail::sized<tenon_memory_stats>();
    check(tenon_memory_get_stats(handle_, &stats));
    return stats;
  }
  // The bytes of its memory that no process is using.
  uint64_t available_memory() const {
    return detail::fetch<uint64_t>(tenon_memory_available, handle_);
  }
  void reset_peak_memory() const { check(tenon_memory_reset_peak(handle_)); }
  void trim_memory() const { check(tenon_memory_trim(handle_)); }

  // How often any operator has run on the host in place of this device.
  uint64_t fallback_count() const {
    return detail::fetch<uint64_t>(tenon_fallback_count, handle_, nullptr);
  }

 private:
  tenon_device* handle_ = nullptr;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
