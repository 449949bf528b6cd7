#include "loader/discovery.hpp"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <tenon/helpers/guard.hpp>

#include "loader/files.hpp"
#include "loader/manifest.hpp"
#include "loader/names.hpp"

namespace tenon::loader {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtenon_";
constexpr std::string_view kSuffix = ".so";

// A relative value would mean the working directory, and so counts as unset.
fs::path folder_from(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

fs::path user_data_folder() {
  if (fs::path data = folder_from("XDG_DATA_HOME"); !data.empty()) return data;
  const fs::path home = folder_from("HOME");
  return home.empty() ? home : home / ".local/share";
}

bool is_manifest(const fs::path& path) {
  return strcasecmp(path.extension().c_str(), ".json") == 0;
}

// NAME for libtenon_NAME.so, or "".
std::string name_in(const std::string& file) {
  if (!file.starts_with(kPrefix) || !file.ends_with(kSuffix)) return "";
  return file.substr(kPrefix.size(), file.size() - kPrefix.size() - kSuffix.size());
}

// Why it is no use to open `path`, or "". Opening a pipe would block.
std::string unreadable(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 ||
      faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0) {
    return "cannot be read: " + error_text(errno);
  }
  if (S_ISDIR(status.st_mode)) return "a folder, not a file";
  return S_ISREG(status.st_mode) ? "" : "not a regular file";
}

Plugin from_manifest(const fs::path& path) {
  Plugin plugin = {.name = path.stem(), .path = path, .manifest = path, .state = State::kLoaded};
  try {
    const Manifest manifest = read_manifest(path);
    plugin.name = manifest.name;
    plugin.path = manifest.library;
  } catch (const Error& error) {
    plugin.set(State::kRejected, error.what(),
               R"(Save it as UTF-8 JSON like {"name": "acme", "library": "./libacme.so"}.)");
    return plugin;
  }
  if (const std::string why = unreadable(plugin.path); !why.empty()) {
    plugin.set(State::kRejected, "its library " + plugin.path.string() + ": " + why,
               "Correct \"library\" in " + path.string() + ". It is relative to the manifest.");
  }
  return plugin;
}

Plugin from_file(const fs::path& path, bool named_outright) {
  const std::string name = is_manifest(path) ? path.stem().string() : name_in(path.filename());
  Plugin plugin = {.name = is_plugin_name(name) ? name : "", .path = path, .state = State::kLoaded};
  if (!named_outright && (name.empty() || name.front() == '.')) {
    plugin.set(State::kIgnored, "not named libtenon_NAME.so or NAME.json",
               "If it is a plugin, rename it, write a manifest for it, or list the file itself in "
               "TENON_PLUGIN_PATH.");
  } else if (const std::string why = unreadable(path); !why.empty()) {
    plugin.set(named_outright ? State::kRejected : State::kIgnored, why,
               "Check the path, its permissions, and where it leads if it is a link.");
  } else if (is_manifest(path)) {
    plugin = from_manifest(path);
  }
  plugin.named_outright = named_outright;
  return plugin;
}

// The working directory may change before a plugin is opened.
fs::path made_absolute(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute;
}

std::vector<Location> search_locations(const Options& options) {
  std::vector<Location> locations;
  for (const fs::path& path : options.plugin_path) {
    if (!path.empty()) locations.push_back({made_absolute(path), "TENON_PLUGIN_PATH"});
  }
  if (!options.default_folders) return locations;
  const auto add = [&](const fs::path& root, const char* origin) {
    if (!root.empty()) locations.push_back({made_absolute(root / "tenon/plugins"), origin});
  };
  add(user_data_folder(), "user");
  // The system's folders may hold another Tenon's plugins, which must not shadow this one's.
  const std::array<fs::path, 2> system = {"/usr/local/lib", "/usr/lib"};
  if (std::ranges::find(system, options.library_dir) == system.end()) {
    add(options.library_dir, "beside the library");
  }
  for (const fs::path& root : system) add(root, "system");
  return locations;
}

// What is at `location`, whose note says why if that is nothing.
std::vector<Plugin> list(Location& location) {
  std::error_code error;
  std::vector<fs::path> files = list_folder(location.path, error);
  if (error) {
    const bool missing = error == std::errc::no_such_file_or_directory;
    const bool is_file = error == std::errc::not_a_directory && file_id(location.path);
    location.note = missing ? "does not exist" : "cannot be read: " + error.message();
    const bool meant_as_file = is_manifest(location.path) || location.path.extension() == kSuffix;
    if (location.origin == "TENON_PLUGIN_PATH" && (is_file || meant_as_file)) {
      if (is_file) location.note.clear();
      return {from_file(location.path, true)};
    }
  }

  // A manifest says more about a library than its file name does, so it goes first.
  std::ranges::sort(files);
  std::ranges::stable_partition(files, is_manifest);
  std::vector<Plugin> found;
  found.reserve(files.size());
  for (const fs::path& file : files) found.push_back(from_file(file, false));
  return found;
}

}  // namespace

Plugin discover_file(const fs::path& path) { return from_file(made_absolute(path), true); }

Discovery discover(const Options& options) {
  Discovery result = {.searched = search_locations(options)};
  std::map<FileId, fs::path> places;
  std::map<FileId, size_t> libraries;  // Indices in result.plugins.
  for (Location& location : result.searched) {
    if (const FileId id = file_id(location.path); id && !places.emplace(id, location.path).second) {
      location.note = "already searched as " + places[id].string();
      continue;
    }
    for (Plugin& plugin : list(location)) {
      const FileId id = file_id(plugin.path);
      const auto known = libraries.find(id);
      if (known == libraries.end() || plugin.state == State::kRejected) {
        if (plugin.state == State::kLoaded) libraries[id] = result.plugins.size();
        result.plugins.push_back(std::move(plugin));
        continue;
      }
      Plugin& first = result.plugins[known->second];
      first.named_outright = first.named_outright || plugin.named_outright;
      const fs::path& route = plugin.manifest.empty() ? plugin.path : plugin.manifest;
      if (route != first.path && route != first.manifest) {
        first.notes.push_back("also found as " + route.string());
      }
    }
  }
  // A library that is ignored for its name may be reached by a later manifest or link.
  std::erase_if(result.plugins, [&](const Plugin& plugin) {
    return plugin.state == State::kIgnored && libraries.contains(file_id(plugin.path));
  });
  return result;
}

}  // namespace tenon::loader
