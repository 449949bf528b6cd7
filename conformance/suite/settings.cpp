#include "conformance/suite/settings.hpp"

#include <absl/strings/numbers.h>

#include <absl/strings/str_split.h>

#include <cstdlib>
#include <stdexcept>

#include "loader/discovery.hpp"
#include "loader/names.hpp"

namespace tenon::conform {

Settings& settings() {
  static auto* const only = new Settings;
  return *only;
}

uint64_t parse_number(const std::string& option, const std::string& text, uint64_t most) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number > most) {
    throw std::invalid_argument(option + ": expected a whole number up to " + std::to_string(most) +
                                ", given \"" + text + "\"");
  }
  return number;
}

std::filesystem::path find_plugin(const std::string& name) {
  loader::Options options;
  // This program is in the folder "tenon" beside libtenon.so.
  options.library_dir = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const char* search = std::getenv("TENON_PLUGIN_PATH");
  for (const auto entry : absl::StrSplit(search != nullptr ? search : "", ':')) {
    options.plugin_path.emplace_back(std::string(entry));
  }
  for (const loader::Plugin& plugin : loader::discover(options).plugins) {
    if (plugin.name == name && plugin.state == loader::State::kLoaded) return plugin.path;
  }
  return {};
}

void choose_plugin(const std::string& file_or_name) {
  std::filesystem::path file;
  if (loader::is_plugin_name(file_or_name)) file = find_plugin(file_or_name);
  if (file.empty()) file = file_or_name;
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) {
    throw std::invalid_argument("\"" + file_or_name +
                                "\" is neither a file nor the name of a plugin that Tenon finds");
  }
  const loader::Plugin plugin = loader::discover_file(file);
  if (plugin.state != loader::State::kLoaded && !plugin.manifest.empty()) {
    throw std::invalid_argument(file.string() + ": " + plugin.reason);
  }
  settings().file = std::filesystem::absolute(file);
  settings().library = plugin.path;
}

void choose_device(const std::string& text) {
  const size_t colon = text.find(':');
  const bool named = colon != std::string::npos || loader::is_plugin_name(text);
  if (named) settings().device_plugin = text.substr(0, colon);
  if (named && !loader::is_plugin_name(settings().device_plugin)) {
    throw std::invalid_argument("--device: " + loader::bad_name(settings().device_plugin));
  }
  if (named && colon == std::string::npos) return;
  const std::string index = named ? text.substr(colon + 1) : text;
  settings().device_index = static_cast<uint32_t>(parse_number("--device", index, UINT32_MAX));
}

}  // namespace tenon::conform
