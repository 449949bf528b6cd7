// The thread's current device. A call that sets it puts the caller's back before it returns.
#pragma once

#include "plugins/hip/device.hpp"

namespace tenon::hip {

// Makes the device current. If that fails, the call made in the scope reports why.
class ContextScope {
 public:
  explicit ContextScope(const Device& device) : ours_(device.id) {
    if (driver_.hipGetDevice(&callers_) != hipSuccess) callers_ = ours_;
    if (callers_ != ours_ || !platform::kThreadsStartOnADevice) set(ours_);
  }
  ~ContextScope() {
    if (callers_ != ours_) set(callers_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  void set(int device) const { static_cast<void>(driver_.hipSetDevice(device)); }

  const Driver& driver_ = driver();
  int ours_;
  int callers_ = 0;
};

}  // namespace tenon::hip
