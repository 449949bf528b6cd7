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
  std::filesystem::path cache_dir;     // Absolute. Empty: nothing is cached.
  std::filesystem::path kernel_cache;  // In that folder.
  std::vector<std::string> patches;
  std::string device;         // As its id is spelled. Empty: the best one.
  std::string device_source;  // The option or variable that named it.
  FallbackPolicy fallback = FallbackPolicy::kWarn;
  bool dependent_launch = true;
  tenon_log_level log_level = TENON_LOG_WARN;
};

// Those that the runtime started with. Whoever has a device may ask.
inline const Settings* settings_in_force = nullptr;
inline const Settings& settings() { return *settings_in_force; }

// `options` may be null. A bad value is refused by the name of its option or variable.
Settings read_settings(const tenon_options* options);

// The words that the manual has for them.
const char* word_for(FallbackPolicy policy);
const char* log_level_word(tenon_log_level level);

// A path as it is typed, made absolute. Empty for blank text. `source` names it in a refusal.
std::filesystem::path parse_path(std::string_view text, const std::string& source);

struct DeviceName {
  std::string plugin;
  uint32_t index = 0;

  std::string id() const { return plugin + ":" + std::to_string(index); }
};

// Reads "acme:1" or "acme", as they are typed. `source` names the argument in a refusal.
DeviceName parse_device_name(const std::string& id, const std::string& source);

}  // namespace tenon::core
