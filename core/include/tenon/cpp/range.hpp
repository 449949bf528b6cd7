// Named ranges in the vendor's profiler.
#pragma once

#include <tenon/cpp/check.hpp>
#include <tenon/cpp/device.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Open on this thread until it is destroyed.
class [[nodiscard]] Range {
 public:
  Range(Device device, const char* name) : device_(device) {
    check(tenon_range_push(device.get(), name));
  }
  ~Range() { tenon_range_pop(device_.get()); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

 private:
  Device device_;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
