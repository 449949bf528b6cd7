#include "loader/prober.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "loader/files.hpp"
#include "loader/spawn.hpp"

namespace tenon::loader {
namespace {

std::string label(const Plugin& plugin) {
  return plugin.name.empty() ? plugin.path.string() : plugin.name;
}

std::string labels(std::span<Plugin* const> plugins) {
  return absl::StrJoin(plugins, ", ",
                       [](std::string* text, const Plugin* plugin) { *text += label(*plugin); });
}

// The plugins that make `moves`, but for `culprit`, once each. A driver that is running is the
// likelier party to a clash, so those come first.
std::vector<Plugin*> others_in(const Moves& moves, const Plugin& culprit, bool only_started) {
  std::vector<Plugin*> others;
  for (const Action action : {Action::kStart, Action::kOpen}) {
    for (const Move& move : moves) {
      if (move.action == action && move.plugin != &culprit &&
          std::ranges::count(others, move.plugin) == 0) {
        others.push_back(move.plugin);
      }
    }
    if (only_started) break;
  }
  return others;
}

Moves only(Moves moves, const Plugin* one, const Plugin* another = nullptr) {
  std::erase_if(moves, [&](Move move) { return move.plugin != one && move.plugin != another; });
  return moves;
}

std::vector<Plugin*> still_loaded(std::span<Plugin* const> plugins) {
  std::vector<Plugin*> loaded(plugins.begin(), plugins.end());
  std::erase_if(loaded, [](const Plugin* plugin) { return plugin->state != State::kLoaded; });
  return loaded;
}

// "acme was killed by SIGILL (Illegal instruction) while starting its driver"
std::string describe_failure(const Moves& moves, const Outcome& outcome) {
  if (outcome.kind == Outcome::kRejected) return outcome.reason;
  const char* doing = outcome.action == Action::kOpen    ? "being opened"
                      : outcome.action == Action::kStart ? "starting its driver"
                                                         : "compiling a kernel";
  std::string text = "in a probe, ";
  text += label(*moves[outcome.actor].plugin) + " " + outcome.reason + " while " + doing;
  if (const size_t last = outcome.output.find_last_not_of(" \r\n"); last != std::string::npos) {
    text.append(". Its last output: ").append(outcome.output, 0, last + 1);
  }
  return text;
}

State state_for(const Outcome& outcome) {
  if (outcome.kind == Outcome::kRejected) return State::kRejected;
  return outcome.kind == Outcome::kTimedOut ? State::kTimedOut : State::kCrashed;
}

void blame_alone(Plugin& plugin, const Moves& moves, const Outcome& outcome) {
  std::string advice = outcome.advice;
  if (outcome.kind != Outcome::kRejected) {
    advice = outcome.kind == Outcome::kTimedOut
                 ? "If it is only slow, raise TENON_PROBE_TIMEOUT_MS. Otherwise check its driver. "
                 : "Check that the plugin and its driver suit this machine, or tell its vendor. ";
    advice += plugin.name.empty()
                  ? "It is tried at every start until you take it out of TENON_PLUGIN_PATH."
                  : "It is tried at every start unless you set TENON_DISABLE=" + plugin.name + ".";
  }
  plugin.set(state_for(outcome), describe_failure(moves, outcome), advice);
}

}  // namespace

Prober::Prober(const Options& options, Moves history)
    : options_(options),
      history_(std::move(history)),
      helper_(options.library_dir.empty() ? "" : options.library_dir / "tenon/tenon-probe"),
      verdicts_(options.cache_dir, helper_) {}

Moves Prober::after_history(Action action, std::span<Plugin* const> plugins) const {
  Moves moves = history_;
  for (Plugin* plugin : plugins) moves.push_back({action, plugin});
  return moves;
}

Trial Prober::trial_of(const Moves& moves) {
  Trial trial;
  for (const Move& move : moves) {
    std::string& path = real_paths_[move.plugin];
    if (path.empty()) path = real_path(move.plugin->path);
    trial.push_back({move.action, path});
  }
  return trial;
}

std::vector<Outcome> Prober::run(const std::vector<Moves>& plans) {
  std::vector<Outcome> outcomes(plans.size());
  std::vector<size_t> unknown;
  for (size_t i = 0; i < plans.size(); ++i) {
    if (auto cached = verdicts_.find(trial_of(plans[i]))) {
      outcomes[i] = std::move(*cached);
    } else {
      unknown.push_back(i);
    }
  }
  // A trial whose files changed under it gets a second run. That is usual with a driver that loads
  // what it has just compiled, and without it the next start would not be warm.
  for (int round = 0; round < 2; ++round) {
    std::vector<Trial> trials;
    for (const size_t i : unknown) {
      const Step& last = trials.emplace_back(trial_of(plans[i])).back();
      log_line(options_, TENON_LOG_DEBUG,
               std::string("probing: ") + action_word(last.action) + " " + last.library +
                   ", step " + std::to_string(plans[i].size()));
    }
    const auto began = std::chrono::system_clock::now();
    std::vector<Outcome> fresh = run_trials(helper_, trials, options_.probe_timeout);
    std::vector<size_t> again;
    for (size_t j = 0; j < fresh.size(); ++j) {
      const size_t i = unknown[j];
      outcomes[i] = std::move(fresh[j]);
      std::string error;
      if (outcomes[i].kind == Outcome::kUnavailable) {
        note_no_helper(plans[i], outcomes[i].reason);
      } else if (!outcomes[i].failed() && !verdicts_.keep(trials[j], outcomes[i], began, error)) {
        again.push_back(i);
      }
      if (!error.empty()) log_line(options_, TENON_LOG_INFO, "a verdict was not cached: " + error);
    }
    unknown = std::move(again);
  }
  return outcomes;
}

void Prober::note_no_helper(const Moves& plan, const std::string& why) {
  for (const Move& move : plan) {
    const bool done = move.action == Action::kOpen ? move.plugin->accepted() : move.plugin->started;
    if (done) continue;
    note_unprobed(*move.plugin, "the helper " + helper_.string() + " did not run (" + why +
                                    "). If it is missing, reinstall Tenon");
  }
}

void Prober::note_unprobed(Plugin& plugin, const std::string& why) {
  const std::string note = "not fully probed, so a crash in it would end the process: " + why;
  if (std::ranges::count(plugin.notes, note) != 0) return;
  plugin.notes.push_back(note);
  log_line(options_, TENON_LOG_WARN, "plugin " + label(plugin) + " is " + note);
}

std::vector<std::string> Prober::open_apart(std::span<Plugin* const> plugins) {
  std::vector<Moves> plans;
  for (Plugin* plugin : plugins) plans.push_back({{Action::kOpen, plugin}});
  const std::vector<Outcome> outcomes = run(plans);
  std::vector<std::string> names;
  for (size_t i = 0; i < plugins.size(); ++i) {
    if (outcomes[i].failed()) blame_alone(*plugins[i], plans[i], outcomes[i]);
    names.push_back(outcomes[i].name);
  }
  return names;
}

void Prober::open_together(std::span<Plugin* const> plugins) {
  if (history_.size() + plugins.size() > 1) try_together(Action::kOpen, plugins);
}

void Prober::start(std::span<Plugin* const> plugins) {
  if (plugins.empty() || verdicts_.find(trial_of(after_history(Action::kStart, plugins)))) return;

  std::vector<Moves> plans;
  for (Plugin* const& plugin : plugins)
    plans.push_back(after_history(Action::kStart, {&plugin, 1}));
  const std::vector<Outcome> outcomes = run(plans);

  // Whether one that failed is at fault by itself takes another trial.
  std::vector<Failure> failures;
  std::vector<Moves> alone;
  for (size_t i = 0; i < plugins.size(); ++i) {
    if (!outcomes[i].failed()) continue;
    Plugin& plugin = *plugins[i];
    const bool its_step = outcomes[i].step == history_.size();
    const bool its_hang =
        its_step && outcomes[i].kind == Outcome::kTimedOut && outcomes[i].actor == outcomes[i].step;
    if (its_hang || (its_step && history_.size() == 1)) {
      // To try a hang again would cost a second deadline, so the reason names who else was there.
      blame_alone(plugin, plans[i], outcomes[i]);
      if (const auto running = others_in(history_, plugin, true); !running.empty()) {
        plugin.reason += ". Drivers that were running: " + labels(running);
      }
    } else {
      failures.push_back({plans[i], outcomes[i]});
      alone.push_back(only(plans[i], &plugin));
    }
  }
  const std::vector<Outcome> by_itself = run(alone);
  bool history_repeats = true;
  for (size_t i = 0; i < failures.size(); ++i) {
    const Failure& failure = failures[i];
    Plugin& plugin = *failure.moves.back().plugin;
    if (by_itself[i].failed()) {
      blame_alone(plugin, alone[i], by_itself[i]);
    } else if (failure.outcome.step == history_.size()) {
      blame_clash(failure);
    } else {
      // A driver that this process holds may refuse to start in a second one.
      history_repeats = false;
      note_unprobed(plugin,
                    "it passed alone, but " + describe_failure(failure.moves, failure.outcome));
    }
  }
  const std::vector<Plugin*> passed = still_loaded(plugins);
  if (passed.size() < 2) return;
  if (!history_repeats) {
    std::erase_if(history_,
                  [&](Move move) { return std::ranges::count(passed, move.plugin) == 0; });
  }
  try_together(Action::kStart, passed);
}

// Each plugin has passed without the others, so whichever joined last is party to a clash.
void Prober::try_together(Action action, std::span<Plugin* const> plugins) {
  for (auto left = still_loaded(plugins); !left.empty(); left = still_loaded(plugins)) {
    Failure failure = {after_history(action, left)};
    failure.outcome = run({failure.moves}).front();
    if (!failure.outcome.failed()) return;
    if (failure.outcome.step < history_.size()) {
      const std::string why = describe_failure(failure.moves, failure.outcome);
      for (Plugin* plugin : left) note_unprobed(*plugin, "it passed alone, but " + why);
      return;
    }
    failure.moves.resize(failure.outcome.step + 1);
    blame_clash(failure);
  }
}

// Tries the culprit with each of the others, to name the one that it cannot be with.
void Prober::blame_clash(const Failure& failure) {
  Plugin& culprit = failure.culprit();
  std::vector<Plugin*> others = others_in(failure.moves, culprit, false);
  if (others.empty()) return blame_alone(culprit, failure.moves, failure.outcome);
  if (others.size() > 1) {
    std::vector<Moves> pairs;
    pairs.reserve(others.size());
    for (const Plugin* other : others) pairs.push_back(only(failure.moves, &culprit, other));
    const std::vector<Outcome> outcomes = run(pairs);
    const auto clash = std::ranges::find_if(outcomes, &Outcome::failed);
    if (clash != outcomes.end()) others = {others[clash - outcomes.begin()]};
  }
  culprit.set(state_for(failure.outcome),
              label(culprit) + " clashes with " + labels(others) +
                  (others.size() > 1 ? " together" : "") +
                  ", though it works alone: " + describe_failure(failure.moves, failure.outcome),
              "They cannot share a process, most often because they need different builds of one "
              "library. Install matching builds, or choose " +
                  label(culprit) + " with TENON_DISABLE=" + label(*others.front()) + ".");
}

}  // namespace tenon::loader
