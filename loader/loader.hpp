// Finds plugins, opens them, starts their drivers, and remembers what became of each file.
#pragma once

#include <tenon/plugin.h>

#include <chrono>
#include <deque>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "loader/files.hpp"
#include "loader/trial.hpp"

namespace tenon::loader {

enum class State {
  kLoaded,
  kNoDevice,
  kRejected,
  kCrashed,
  kTimedOut,
  kShadowed,
  kDisabled,
  kIgnored
};

// "loaded", "no_device", ...
std::string_view state_name(State state);

struct Options {
  std::vector<std::filesystem::path> plugin_path;  // Folders and files, searched first.
  bool default_folders = true;
  std::filesystem::path library_dir;  // Holds libtenon.so, tenon/plugins and the probe helper.
  std::vector<std::string> disabled;
  std::filesystem::path cache_dir;  // Empty: nothing is cached.
  std::chrono::milliseconds probe_timeout{30000};
  const tenon_host* host = nullptr;  // Given to plugins. The loader logs through it too.
};

void log_line(const Options& options, tenon_log_level level, const std::string& message);

// One file that the loader saw.
struct Plugin {
  std::string name;
  std::filesystem::path path;      // The library.
  std::filesystem::path manifest;  // Empty if there is none.
  bool named_outright = false;     // The user gave this very file, and not its folder.
  State state = State::kIgnored;
  std::string reason;              // Why it has that state.
  std::string advice;              // What the user can do about it.
  std::vector<std::string> notes;  // What else the report should say: "not probed", for one.

  // Validated copies at this version's size. Zero unless the library was opened and accepted.
  tenon_plugin descriptor{};
  tenon_device_table device_table{};

  bool started = false;  // start() has run, for better or worse.
  // Validated, with their defaults filled in. They never move once `started`.
  std::vector<tenon_device_info> devices;

  // Whether it holds its name, as it still does if its driver fails.
  bool accepted() const { return descriptor.size != 0; }

  void set(State outcome, std::string why, std::string what_to_do) {
    state = outcome;
    reason = std::move(why);
    advice = std::move(what_to_do);
  }
};

// A place that was searched.
struct Location {
  std::filesystem::path path;
  std::string origin;  // "TENON_PLUGIN_PATH", "user", "system", "beside the library" or "loaded".
  std::string note;    // "does not exist", say. Empty if it was read.
};

// Something that this process has done, or is about to.
struct Move {
  Action action;
  Plugin* plugin;
};
using Moves = std::vector<Move>;

class Prober;

// Not thread-safe: the core calls it under one lock. A call that probes may throw
// TENON_INTERRUPTED, and has then changed nothing.
class Loader {
 public:
  // Searches, probes and opens. It starts no driver, and a bad plugin costs only itself.
  explicit Loader(Options options);
  Loader(const Loader&) = delete;

  // Adds the plugin in a library or manifest, or finds it if that file was loaded before. Throws
  // Error with the reason unless it was accepted. Either way it appears in plugins().
  Plugin& load(const std::filesystem::path& path);

  // Starts the drivers of those that are kLoaded and have not been started, and describes their
  // devices. One that fails gets another state and the reason, for good.
  void start(std::span<Plugin* const> plugins);

  // The plugin that holds `name`, or else the first file of that name, whose reason says why it
  // does not. Null if there is neither.
  Plugin* find(std::string_view name);

  // In the order found. A Plugin never moves.
  std::vector<Plugin*> plugins();
  const std::vector<Location>& searched() const { return searched_; }

 private:
  bool eligible(Plugin& plugin);
  void release_name(const Plugin& plugin);
  bool claim(Plugin& plugin, const std::string& name);
  std::vector<Plugin*> choose(std::span<Plugin* const> candidates, Prober& prober);
  void open_here(Plugin& plugin);
  void open(std::vector<Plugin*> candidates);
  Plugin& open_late(Plugin found);

  const Options options_;
  std::vector<Location> searched_;
  std::deque<Plugin> plugins_;
  std::map<FileId, Plugin*> entered_;                  // Libraries whose entry points have run.
  std::map<std::string, Plugin*, std::less<>> names_;  // Who holds each.
  Moves history_;                                      // Of the accepted plugins.
};

}  // namespace tenon::loader
