#include "core/src/base/settings.hpp"

#include <absl/strings/str_join.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "core/src/base/checks.hpp"
#include "loader/names.hpp"
#include "loader/sized.hpp"
#include "plugin_api/text/typed.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// In the order of their values.
constexpr std::array kFallbackWords = {"allow", "warn", "error"};
constexpr std::array kLogWords = {"off", "error", "warn", "info", "debug"};
constexpr std::array kSwitchWords = {"off", "on"};

// A value, and what to call it in a refusal.
struct Setting {
  std::string source;
  std::string value;

  bool blank() const { return text::bare(value).empty(); }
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

// The place of the value in `words`. Any word for a switch stands for `off` or `on`.
size_t choice(const Setting& given, std::span<const char* const> words, size_t otherwise,
              const char* off, const char* on) {
  if (given.blank()) return otherwise;
  std::string word = text::typed_word(given.value);
  if (word == "warning" || word == "warnings") word = "warn";
  if (const auto state = text::typed_switch(word)) word = *state ? on : off;
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    refuse(given.source, "one of " + absl::StrJoin(words, ", "), quoted_text(given.value));
  }
  return found - words.begin();
}

std::chrono::milliseconds probe_timeout(const Setting& given) {
  const uint64_t milliseconds = text::typed_microseconds(given.value, 1000).value_or(0) / 1000;
  if (milliseconds == 0 || milliseconds > UINT32_MAX) {
    refuse(given.source, "milliseconds from 1 to 4294967295, or a time such as 30s",
           quoted_text(given.value));
  }
  return std::chrono::milliseconds(milliseconds);
}

// A name listed twice counts once, where it first stands.
std::vector<std::string> plugin_names(const Setting& given) {
  std::vector<std::string> names;
  for (const std::string_view part : text::typed_list(given.value, ",;: \t\n")) {
    std::string name = text::typed_name(part);
    if (!loader::is_plugin_name(name)) {
      refuse(given.source, "plugin names with \",\" between them", quoted_text(given.value));
    }
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return names;
}

fs::path cache_folder(const Setting& given) {
  if (!given.blank()) return parse_path(given.value, given.source);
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

const char* word_for(FallbackPolicy policy) {
  return kFallbackWords.at(static_cast<size_t>(policy));
}

const char* log_level_word(tenon_log_level level) { return kLogWords.at(level); }

fs::path parse_path(std::string_view text, const std::string& source) {
  const auto path = text::typed_path(text);
  if (!path) refuse(source, text::kExpectedPath, quoted_text(std::string(text)));
  std::error_code ignored;  // With no working directory, a relative path leads nowhere.
  return fs::absolute(*path, ignored);
}

DeviceName parse_device_name(const std::string& id, const std::string& source) {
  const std::string_view text = text::bare(id);
  const size_t colon = text.find(':');
  const std::string plugin = text::typed_name(text.substr(0, colon));
  const auto index = colon == text.npos ? 0 : text::typed_number(text.substr(colon + 1));
  if (!loader::is_plugin_name(plugin) || !index || *index > UINT32_MAX) {
    refuse(source, "a device such as \"host:0\"", quoted_text(id));
  }
  return {plugin, static_cast<uint32_t>(*index)};
}

Settings read_settings(const tenon_options* options) {
  const tenon_options given =
      options != nullptr
          ? loader::read_checked(options, TENON_OPTIONS_NO_DEFAULT_FOLDERS, "`options`")
          : tenon_options{};

  Settings settings;
  const Setting path = setting(given.plugin_path, "plugin_path", "TENON_PLUGIN_PATH");
  for (const std::string_view entry : text::typed_search_path(path.value)) {
    settings.loader.plugin_path.push_back(parse_path(entry, path.source));
  }
  settings.loader.default_folders = (given.flags & TENON_OPTIONS_NO_DEFAULT_FOLDERS) == 0;
  settings.loader.library_dir = library_folder();
  settings.loader.disabled = plugin_names(setting(given.disable, "disable", "TENON_DISABLE"));
  settings.cache_dir = cache_folder(setting(given.cache_dir, "cache_dir", "TENON_CACHE_DIR"));
  if (!settings.cache_dir.empty()) {
    settings.loader.cache_dir = settings.cache_dir / "probes";
    settings.kernel_cache = settings.cache_dir / "kernels";
  }
  settings.patches = plugin_names(setting(given.patches, "patches", "TENON_PATCHES"));
  settings.fallback = static_cast<FallbackPolicy>(choice(
      setting(given.fallback, "fallback", "TENON_FALLBACK"), kFallbackWords, 1, "error", "allow"));
  settings.dependent_launch =
      choice(setting(given.dependent_launch, "dependent_launch", "TENON_DEPENDENT_LAUNCH"),
             kSwitchWords, 1, "off", "on") == 1;
  settings.log_level =
      choice(setting(given.log, "log", "TENON_LOG"), kLogWords, TENON_LOG_WARN, "off", "");

  const Setting device = setting(given.device, "device", "TENON_DEVICE");
  if (!device.blank()) settings.device = parse_device_name(device.value, device.source).id();
  settings.device_source = device.source;

  const std::string milliseconds = std::to_string(given.probe_timeout_ms);
  const Setting timeout = setting(given.probe_timeout_ms != 0 ? milliseconds.c_str() : nullptr,
                                  "probe_timeout_ms", "TENON_PROBE_TIMEOUT_MS");
  if (!timeout.blank()) settings.loader.probe_timeout = probe_timeout(timeout);
  return settings;
}

}  // namespace tenon::core
