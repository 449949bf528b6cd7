// What this run of the suite is about.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tenon::conform {

struct Settings {
  int descriptor = -1;            // For the runner. Without one, GoogleTest prints.
  std::filesystem::path file;     // As the core is to be given it: a library or a manifest.
  std::filesystem::path library;  // What that leads to.
  std::string device_plugin;      // The part of --device before the index, if any.
  uint32_t device_index = 0;
  uint64_t seed = 1;
  bool quick = false;
};

// Set once, before any case runs.
Settings& settings();

// Each throws std::invalid_argument, saying what is wrong with the text.
void choose_plugin(const std::string& file_or_name);
void choose_device(const std::string& text);
uint64_t parse_number(const std::string& option, const std::string& text, uint64_t most);

// The library of the plugin that a user would get by that name, or an empty path.
std::filesystem::path find_plugin(const std::string& name);

}  // namespace tenon::conform
