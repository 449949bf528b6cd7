// Telling a device's observer, if a patch has added one, what the user asks of it.
#pragma once

#include <functional>
#include <vector>

#include "core/src/stream/stream.hpp"

namespace tenon::core {

// Whether any device has an observer, for calls that would have to look their device up.
inline std::atomic<bool> any_observer{false};

struct Activity {
  tenon_activity_kind kind = 0;
  const Stream* stream = nullptr;
  std::vector<tenon_access> accesses;
  const char* name = "";
  const char* detail = "";
  const void* event = nullptr;
  uint64_t graph = 0;
  void* const* allocated = nullptr;  // Where the body leaves the address of the one access.
};

tenon_status run_observed(Device& device, Activity activity,
                          const std::function<tenon_status()>& body);

// Runs `body`, which gives a status or nothing. `describe` makes the Activity, and is called only
// if the device has an observer.
template <class Describe, class Body>
tenon_status observe(Device& device, const Describe& describe, const Body& body) {
  const auto run = [&]() -> tenon_status {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return TENON_OK;
    } else {
      return body();
    }
  };
  if (device.tables().observer.begin) [[unlikely]]
    return run_observed(device, describe(), run);
  return run();
}

}  // namespace tenon::core
