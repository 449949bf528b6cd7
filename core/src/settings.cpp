#include "core/src/settings.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "core/src/checks.hpp"
#include "loader/names.hpp"
#include "loader/sized.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// A value, and what to call it in a refusal. An empty value counts as not given.
struct Setting {
  std::string source;
  std::string value;
};

std::string environment(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr ? value : "";
}

Setting setting(const char* option, const char* field, const char* variable) {
  if (option == nullptr) return {variable, environment(variable)};
  return {absl::StrCat("options.", field, "` for `", variable), option};
}

std::string quoted_text(const std::string& text) {
  constexpr size_t kShown = 200;
  return absl::StrCat("\"", text.substr(0, kShown), text.size() > kShown ? "...\"" : "\"");
}

std::optional<uint32_t> parse_number(const std::string& text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

size_t choice(const Setting& given, const std::vector<std::string>& words, size_t otherwise) {
  if (given.value.empty()) return otherwise;
  const auto found = std::ranges::find(words, given.value);
  if (found == words.end()) {
    refuse(given.source, "one of " + absl::StrJoin(words, ", "), quoted_text(given.value));
  }
  return found - words.begin();
}

// A name listed twice counts once, where it first stands.
std::vector<std::string> plugin_names(const Setting& given) {
  std::vector<std::string> names;
  for (const auto part : absl::StrSplit(given.value, ',', absl::SkipWhitespace())) {
    std::string name(absl::StripAsciiWhitespace(part));
    if (!loader::is_plugin_name(name)) {
      refuse(given.source, "plugin names with \",\" between them", quoted_text(given.value));
    }
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return names;
}

fs::path cache_folder(const Setting& given) {
  std::error_code ignored;  // With no working directory there is no cache.
  if (!given.value.empty()) return fs::absolute(given.value, ignored);
  if (const fs::path base = environment("XDG_CACHE_HOME"); base.is_absolute())
    return base / "tenon";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache/tenon";
  return {};
}

// Resolved at load, since the linker's name for this library may be relative to a working directory
// that is left later.
const fs::path& library_folder() {
  static const auto* const folder = [] {
    Dl_info library{};
    std::error_code ignored;
    const bool found = dladdr(reinterpret_cast<void*>(&read_settings), &library) != 0;
    return new fs::path(found ? fs::canonical(library.dli_fname, ignored).parent_path() : "");
  }();
  return *folder;
}
[[gnu::constructor]] void resolve_library_folder() { library_folder(); }

}  // namespace

DeviceName parse_device_name(const std::string& id, const std::string& source) {
  const size_t colon = id.find(':');
  const std::string plugin = id.substr(0, colon);
  const auto index = colon == std::string::npos ? 0 : parse_number(id.substr(colon + 1));
  if (!loader::is_plugin_name(plugin) || !index) {
    refuse(source, "a device such as \"host:0\"", quoted_text(id));
  }
  return {plugin, *index};
}

Settings read_settings(const tenon_options* options) {
  const tenon_options given =
      options != nullptr
          ? loader::read_checked(options, TENON_OPTIONS_NO_DEFAULT_FOLDERS, "`options`")
          : tenon_options{};

  Settings settings;
  const Setting path = setting(given.plugin_path, "plugin_path", "TENON_PLUGIN_PATH");
  for (const auto entry : absl::StrSplit(path.value, ':', absl::SkipEmpty())) {
    settings.loader.plugin_path.emplace_back(std::string(entry));
  }
  settings.loader.default_folders = (given.flags & TENON_OPTIONS_NO_DEFAULT_FOLDERS) == 0;
  settings.loader.library_dir = library_folder();
  settings.loader.disabled = plugin_names(setting(given.disable, "disable", "TENON_DISABLE"));
  const fs::path cache = cache_folder(setting(given.cache_dir, "cache_dir", "TENON_CACHE_DIR"));
  if (!cache.empty()) {
    settings.loader.cache_dir = cache / "probes";
    settings.kernel_cache = cache / "kernels";
  }
  settings.patches = plugin_names(setting(given.patches, "patches", "TENON_PATCHES"));
  settings.fallback = static_cast<FallbackPolicy>(
      choice(setting(given.fallback, "fallback", "TENON_FALLBACK"), {"allow", "warn", "error"}, 1));
  settings.dependent_launch =
      choice(setting(given.dependent_launch, "dependent_launch", "TENON_DEPENDENT_LAUNCH"),
             {"on", "off"}, 0) == 0;
  settings.log_level = choice(setting(given.log, "log", "TENON_LOG"),
                              {"off", "error", "warn", "info", "debug"}, TENON_LOG_WARN);

  const Setting device = setting(given.device, "device", "TENON_DEVICE");
  if (!device.value.empty()) parse_device_name(device.value, device.source);
  settings.device = device.value;
  settings.device_source = device.source;

  const std::string timeout = given.probe_timeout_ms != 0 ? std::to_string(given.probe_timeout_ms)
                                                          : environment("TENON_PROBE_TIMEOUT_MS");
  if (!timeout.empty()) {
    const uint32_t milliseconds = parse_number(timeout).value_or(0);
    if (milliseconds == 0) {
      refuse("TENON_PROBE_TIMEOUT_MS", "milliseconds from 1 to 4294967295", quoted_text(timeout));
    }
    settings.loader.probe_timeout = std::chrono::milliseconds(milliseconds);
  }
  return settings;
}

}  // namespace tenon::core
