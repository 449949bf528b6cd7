#include "loader/loader.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <set>
#include <tenon/helpers/guard.hpp>

#include "loader/discovery.hpp"
#include "loader/interrupt.hpp"
#include "loader/library.hpp"
#include "loader/prober.hpp"

namespace tenon::loader {
namespace {

bool is_fault(State state) {
  return state == State::kRejected || state == State::kCrashed || state == State::kTimedOut;
}

void log_state(const Options& options, const Plugin& plugin, tenon_log_level level) {
  log_line(options, level,
           plugin.path.string() + ": " + std::string(state_name(plugin.state)) +
               (plugin.reason.empty() ? "" : ": ") + plugin.reason);
}

void log_state(const Options& options, const Plugin& plugin) {
  log_state(options, plugin, is_fault(plugin.state) ? TENON_LOG_WARN : TENON_LOG_INFO);
}

// What the user named to reach the plugin.
const std::filesystem::path& route_to(const Plugin& plugin) {
  return plugin.manifest.empty() ? plugin.path : plugin.manifest;
}

// If it throws, the verdicts that it had reached so far are taken back.
void probe_drivers(Prober prober, std::span<Plugin* const> plugins) {
  std::vector<Plugin> before;
  for (const Plugin* plugin : plugins) before.push_back(*plugin);
  try {
    prober.start(plugins);
  } catch (...) {
    for (size_t i = 0; i < plugins.size(); ++i) {
      plugins[i]->set(before[i].state, before[i].reason, before[i].advice);
      plugins[i]->notes = before[i].notes;
    }
    throw;
  }
}

tenon_status status_for(const Plugin& plugin) {
  switch (plugin.state) {
    case State::kShadowed: return TENON_ALREADY_EXISTS;
    case State::kDisabled: return TENON_INVALID_STATE;
    case State::kRejected: return file_id(plugin.path) ? TENON_INVALID_ARGUMENT : TENON_NOT_FOUND;
    default: return TENON_FAILED;
  }
}

}  // namespace

std::string_view state_name(State state) {
  static constexpr std::array<std::string_view, 8> kNames = {
      "loaded", "no_device", "rejected", "crashed", "timed_out", "shadowed", "disabled", "ignored"};
  return kNames.at(static_cast<size_t>(state));
}

void log_line(const Options& options, tenon_log_level level, const std::string& message) {
  if (options.host != nullptr && options.host->log != nullptr) {
    options.host->log(level, message.c_str());
  }
}

// Sets aside a plugin whose name is disabled or taken. True if it is still in the running.
bool Loader::eligible(Plugin& plugin) {
  if (plugin.state != State::kLoaded) return false;
  if (plugin.name.empty()) return true;
  if (std::ranges::count(options_.disabled, plugin.name) != 0) {
    plugin.set(State::kDisabled, "TENON_DISABLE names it",
               "Take \"" + plugin.name + "\" out of TENON_DISABLE to use it.");
  } else if (const auto holder = names_.find(plugin.name);
             holder != names_.end() && holder->second != &plugin) {
    plugin.set(State::kShadowed,
               holder->second->path.string() + " has the same name and came first",
               "To use this one, list it first in TENON_PLUGIN_PATH or remove the other.");
  }
  return plugin.state == State::kLoaded;
}

void Loader::release_name(const Plugin& plugin) {
  const auto holder = names_.find(plugin.name);
  if (holder != names_.end() && holder->second == &plugin) names_.erase(holder);
}

// Gives a plugin the name that it calls itself. A file name is a hint, and a manifest a promise.
bool Loader::claim(Plugin& plugin, const std::string& name) {
  release_name(plugin);
  if (!plugin.manifest.empty() && !plugin.name.empty() && plugin.name != name) {
    plugin.set(
        State::kRejected,
        "its manifest calls it \"" + plugin.name + "\", and it calls itself \"" + name + "\"",
        "Correct \"name\" or \"library\" in " + plugin.manifest.string() + ".");
    return false;
  }
  plugin.name = name;
  if (!eligible(plugin)) return false;
  names_[name] = &plugin;
  return true;
}

// Probes the candidates, and returns those that pass and hold their names. At first only one of
// each name is probed, as the others will not be needed unless it fails.
std::vector<Plugin*> Loader::choose(std::span<Plugin* const> candidates, Prober& prober) {
  std::map<const Plugin*, std::string> probed;
  std::vector<Plugin*> chosen;
  for (size_t i = 0; i < candidates.size(); ++i) {
    Plugin& plugin = *candidates[i];
    if (!eligible(plugin)) continue;
    if (!probed.contains(&plugin)) {
      std::vector<Plugin*> batch;
      std::set<std::string> hints;
      for (Plugin* next : candidates.subspan(i)) {
        if (probed.contains(next) || !eligible(*next)) continue;
        if (!probed.empty() || next->name.empty() || hints.insert(next->name).second) {
          batch.push_back(next);
        }
      }
      const std::vector<std::string> own_names = prober.open_apart(batch);
      for (size_t j = 0; j < batch.size(); ++j) probed[batch[j]] = own_names[j];
    }
    // With no helper to tell it, the name is claimed once the library is open.
    const std::string& name = probed[&plugin];
    if (plugin.state == State::kLoaded && (name.empty() || claim(plugin, name))) {
      chosen.push_back(&plugin);
    }
  }
  return chosen;
}

void Loader::open_here(Plugin& plugin) {
  if (eligible(plugin) && open_library(plugin, options_.host)) {
    entered_[file_id(plugin.path)] = &plugin;
  }
  if (plugin.accepted() && claim(plugin, plugin.descriptor.name)) {
    history_.push_back({Action::kOpen, &plugin});
    return;
  }
  release_name(plugin);
  plugin.descriptor = {};
  plugin.device_table = {};
}

void Loader::open(std::vector<Plugin*> candidates) {
  std::optional<Uninterrupted> committed;
  while (!candidates.empty()) {
    Prober prober(options_, history_);
    const std::vector<Plugin*> chosen = choose(candidates, prober);
    prober.open_together(chosen);
    for (Plugin* plugin : chosen) open_here(*plugin);
    // An entry point runs once in a process, so from here the search cannot be begun again.
    if (!committed && !entered_.empty()) committed.emplace();

    // A plugin that failed after it took a name shadows nothing.
    std::erase_if(candidates, [&](const Plugin* plugin) {
      return plugin->state != State::kShadowed || names_.contains(plugin->name) ||
             entered_.contains(file_id(plugin->path));
    });
    for (Plugin* plugin : candidates) plugin->set(State::kLoaded, "", "");
  }
}

Loader::Loader(Options options) : options_(std::move(options)) {
  if (std::getenv(kInsideProbe) != nullptr) {
    throw Error(TENON_INVALID_STATE, "a plugin cannot use Tenon's runtime while it is starting");
  }
  Discovery found = discover(options_);
  searched_ = std::move(found.searched);
  for (Plugin& plugin : found.plugins) plugins_.push_back(std::move(plugin));
  open(plugins());

  for (const Location& location : searched_) {
    log_line(
        options_, TENON_LOG_INFO,
        "searched " + location.path.string() + (location.note.empty() ? "" : ": ") + location.note);
  }
  for (const Plugin& plugin : plugins_) log_state(options_, plugin);
}

// A file that failed before it ran here gets another chance, in the same line of the report.
Plugin& Loader::open_late(Plugin found) {
  const auto earlier = std::ranges::find_if(plugins_, [&](const Plugin& other) {
    return !other.accepted() && route_to(other) == route_to(found) &&
           std::ranges::none_of(entered_, [&](const auto& ran) { return ran.second == &other; });
  });
  const bool is_new = earlier == plugins_.end();
  Plugin& plugin = is_new ? plugins_.emplace_back() : *earlier;
  Plugin before = std::exchange(plugin, std::move(found));
  try {
    open({&plugin});
  } catch (const Error&) {
    release_name(plugin);
    plugin = std::move(before);
    if (is_new) plugins_.pop_back();
    throw;
  }
  log_state(options_, plugin, TENON_LOG_INFO);
  return plugin;
}

Plugin& Loader::load(const std::filesystem::path& path) {
  Plugin found = discover_file(path);
  const std::filesystem::path file = route_to(found);
  Plugin* plugin = nullptr;
  if (const auto known = entered_.find(file_id(found.path));
      known != entered_.end() && found.state == State::kLoaded) {
    plugin = known->second;
    plugin->named_outright = true;
  } else {
    plugin = &open_late(std::move(found));
  }
  if (std::ranges::count(searched_, file, &Location::path) == 0) {
    searched_.push_back({file, "loaded"});
  }
  if (!plugin->accepted()) {
    throw Error(status_for(*plugin), "plugin " + path.string() + " (" +
                                         std::string(state_name(plugin->state)) +
                                         "): " + plugin->reason);
  }
  return *plugin;
}

void Loader::start(std::span<Plugin* const> plugins) {
  std::vector<Plugin*> waiting;
  for (Plugin* plugin : plugins) {
    if (plugin->state != State::kLoaded || plugin->started) continue;
    if (plugin->descriptor.device == nullptr) {
      plugin->started = true;
    } else if (std::ranges::count(waiting, plugin) == 0) {
      waiting.push_back(plugin);
    }
  }
  if (waiting.empty()) return;

  probe_drivers(Prober(options_, history_), waiting);
  for (Plugin* plugin : waiting) {
    plugin->started = true;
    if (plugin->state == State::kLoaded) {
      // A driver that finds no device stays in the process, and can clash like any other.
      history_.push_back({Action::kStart, plugin});
      start_driver(*plugin);
    }
    if (plugin->state != State::kLoaded) log_state(options_, *plugin);
  }
}

Plugin* Loader::find(std::string_view name) {
  if (const auto holder = names_.find(name); holder != names_.end()) {
    return holder->second;
  }
  const auto first = std::ranges::find(plugins_, name, &Plugin::name);
  return first != plugins_.end() && !name.empty() ? &*first : nullptr;
}

std::vector<Plugin*> Loader::plugins() {
  std::vector<Plugin*> all;
  all.reserve(plugins_.size());
  for (Plugin& plugin : plugins_) all.push_back(&plugin);
  return all;
}

}  // namespace tenon::loader
