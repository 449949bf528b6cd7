// The thread's current context. A call that sets it puts the caller's back before it returns.
#pragma once

#include "plugins/cuda/device.hpp"

namespace tenon::cuda {

// Makes the device's context current. If that fails, the call made in the scope reports why.
class ContextScope {
 public:
  explicit ContextScope(const Device& device) {
    CUcontext current = nullptr;
    cu().cuCtxGetCurrent(&current);
    pushed_ = current != device.context && cu().cuCtxPushCurrent(device.context) == CUDA_SUCCESS;
  }
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.cuCtxPopCurrent(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& driver_ = cu();
  bool pushed_ = false;
};

}  // namespace tenon::cuda
