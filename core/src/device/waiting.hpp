// Long waits on a thread that can be interrupted, which must not block in a driver.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>

#include "core/src/device/device.hpp"

namespace tenon::core {

// Returns once `done` says so, or throws TENON_INTERRUPTED. On any other thread it returns at once,
// so follow it with the driver's own wait.
void poll_if_interruptible(const Device& device, absl::FunctionRef<bool()> done);

// Calls a slow slot and checks its status. `what` completes "failed to ...". If this thread is
// interrupted the call goes on by itself, so it must own all that it uses.
void call_interruptibly(Device& device, const char* what, std::function<tenon_status()> call);

}  // namespace tenon::core
