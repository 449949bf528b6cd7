// What a run of the suite found. Every text in it may come from the plugin, and may be any bytes.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::conform {

enum class Outcome {
  kPassed,
  kFailed,
  kCrashed,
  kTimedOut,
  kUnexpectedPass,
  kExpectedFailure,
  kSkipped,
  kNotInFlight,  // The work was over too soon for the case to show anything.
  kNotRun,
};

// What an outcome counts as.
enum class Result { kPassed, kFailed, kSkipped };
Result result_of(Outcome outcome);

// As JSON has them: "timed_out".
std::string_view name_of(Outcome outcome);
std::string_view name_of(Result result);
// For people: "timed out".
std::string words_for(Outcome outcome);
// "on the host, as a fallback", for one of the protocol's workers.
std::string_view words_for_worker(std::string_view worker);

struct Breach {
  std::string what;
  std::string expected;
  std::string actual;
};

struct Case {
  std::string name;  // "Event.WaitHoldsTheStream"
  std::string rule;  // "EVT-4"
  Outcome outcome = Outcome::kNotRun;
  std::string worker;  // Who did the work: one of the protocol's workers, or empty.
  std::string reason;  // Why it was skipped, or was expected to fail.
  std::vector<Breach> breaches;
  size_t breaches_left_out = 0;
  std::string output;   // The end of what its process printed, if it failed.
  std::string command;  // Runs it again.
  double seconds = 0;

  // "EVT"
  std::string group() const { return rule.substr(0, rule.find('-')); }
  bool failed() const { return result_of(outcome) == Result::kFailed; }
};

// The calls of one operator on one dtype.
struct Cell {
  std::set<std::string> workers;
  bool failed = false;

  // The one who is furthest from the vendor, so that shared work is not counted as the vendor's.
  std::string_view worker() const;
};

struct Report {
  struct Plugin {
    std::string name, version, path, state, reason;
  } plugin;
  struct Device {
    std::string id, name, architecture, driver;
  } device;                                                     // No `id`: there is no usable one.
  std::vector<std::pair<std::string, std::string>> submodules;  // Name and state.

  std::string tenon_version;
  std::string started;  // "2026-01-31T12:00:00Z"
  double seconds = 0;
  uint64_t seed = 0;
  bool quick = false;
  size_t cases_in_suite = 0;  // Before the filter and --quick.

  std::map<std::string, std::string> rules;  // Their texts.
  std::vector<Case> cases;
  std::map<std::string, std::map<std::string, Cell>> grid;  // By operator, and then by dtype.
  std::vector<std::string> problems;  // What keeps the run from passing, besides its cases.

  std::string_view rule_text(const Case& of) const;
  // Of the cases with that result.
  size_t count(Result result) const;
  size_t count(Outcome outcome) const;
  // By each of the protocol's workers, the vendor first.
  std::vector<std::pair<std::string_view, size_t>> passed_by() const;
  std::vector<std::pair<std::string_view, size_t>> cells_by() const;

  bool ok() const { return problems.empty() && count(Result::kFailed) == 0; }
  // "210 passed, 2 failed, 14 skipped"
  std::string tally() const;
  // The tally, and how this run is less than a whole one.
  std::string summary() const;
};

// For the standard output, where plugin_api/text/text.hpp and plugin_api/text/json.hpp write.
void print_text(const Report& report);
void print_json(const Report& report);
// The cases alone, before they have run.
void print_list_text(const Report& report);
void print_list_json(const Report& report);

std::string junit_xml(const Report& report);
std::string html_page(const Report& report);

}  // namespace tenon::conform
