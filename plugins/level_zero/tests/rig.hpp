// Puts a test in a process where Intel's loader finds the test driver.
#pragma once

#include <map>
#include <string>

#include "plugins/common/tests/support.hpp"
#include "plugins/level_zero/driver.hpp"

namespace tenon::testing {

// Options of driver/control.hpp. The new driver has in-order lists, and the old one has none.
constexpr const char* kOldDriver = "api=1";
constexpr const char* kNewDriver = "api=9";

using Variables = std::map<std::string, std::string>;

// Like in_child(), with the validation layer on. `more` has the last word. If the loader, PoCL or
// ocloc is not installed, it skips the test and is false.
bool on_test_driver(const std::string& options, Variables more = {});

// Skips the test and is false, unless `library` is installed.
bool has_library(const char* library);

// The driver's own functions, from driver/control.hpp.
uint64_t driver_count(const char* what);
void lose_devices();

// What the tests call and the plugin does not.
struct MoreFunctions {
  const plugin::DriverLibrary& library = level_zero::ze().library;
  TENON_SYMBOL(zeCommandListCreate);
  TENON_SYMBOL(zeEventDestroy);
  TENON_SYMBOL(zeEventHostSignal);
};

// A framework that calls Level Zero itself. It frees nothing.
struct Framework : MoreFunctions {
  // Works on the first device, in a new context unless it is given one.
  explicit Framework(void* shared_context = nullptr);

  ze_command_list_handle_t list(ze_command_queue_flags_t flags = 0) const;
  ze_event_handle_t event() const;
  uint8_t* pinned(size_t bytes) const;
  uint8_t* memory(size_t bytes) const;

  // Appends setting one byte.
  static void set(ze_command_list_handle_t list, uint8_t* byte, uint8_t value);
  // Waits for a list, by a barrier.
  void finish(ze_command_list_handle_t list) const;

  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
};

}  // namespace tenon::testing
