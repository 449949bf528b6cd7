// Decides which plugins this process would survive, and explains the ones that it would not.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "loader/loader.hpp"
#include "loader/verdicts.hpp"

namespace tenon::loader {

// Lives for one search or start. A plugin that fails gets its state, reason and advice. If the
// helper cannot be run, every plugin passes, with a note.
class Prober {
 public:
  // A helper repeats `history` to get into the state that this process is in.
  Prober(const Options& options, Moves history);

  // Opens each library in a helper of its own. Gives the name that each calls itself, or "".
  std::vector<std::string> open_apart(std::span<Plugin* const> plugins);

  // For those that have passed open_apart(): opens them all in one helper.
  void open_together(std::span<Plugin* const> plugins);

  // Starts each driver in a helper of its own, and then those that passed in one.
  void start(std::span<Plugin* const> plugins);

 private:
  struct Failure {
    Moves moves;
    Outcome outcome;
    Plugin& culprit() const { return *moves[outcome.step].plugin; }
  };

  Moves after_history(Action action, std::span<Plugin* const> plugins) const;
  Trial trial_of(const Moves& moves);
  std::vector<Outcome> run(const std::vector<Moves>& plans);
  void try_together(Action action, std::span<Plugin* const> plugins);
  void blame_clash(const Failure& failure);
  void note_no_helper(const Moves& plan, const std::string& why);
  void note_unprobed(Plugin& plugin, const std::string& why);

  const Options& options_;
  Moves history_;
  std::filesystem::path helper_;
  Verdicts verdicts_;
  std::map<const Plugin*, std::string> real_paths_;
};

}  // namespace tenon::loader
