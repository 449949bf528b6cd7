// The runtime's options, from the caller and the environment.
#pragma once

#include <tenon/core/runtime.h>

#include <string>
#include <vector>

#include "loader/loader.hpp"

namespace tenon::core {

enum class FallbackPolicy { kAllow, kWarn, kError };

struct Settings {
  loader::Options loader;              // All but `host`.
  std::filesystem::path kernel_cache;  // Empty: nothing is cached.
  std::vector<std::string> patches;
  std::string device;         // Empty: the best one.
  std::string device_source;  // The option or variable that named it.
  FallbackPolicy fallback = FallbackPolicy::kWarn;
  bool dependent_launch = true;
  tenon_log_level log_level = TENON_LOG_WARN;
};

// `options` may be null. A bad value is refused by the name of its option or variable.
Settings read_settings(const tenon_options* options);

struct DeviceName {
  std::string plugin;
  uint32_t index = 0;
};

// Reads "acme:1" or "acme". `source` names the argument in a refusal.
DeviceName parse_device_name(const std::string& id, const std::string& source);

}  // namespace tenon::core
