#include "conformance/reports/report.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "conformance/protocol.hpp"

namespace tenon::conform {
namespace {

constexpr std::array<std::string_view, 5> kWorkers = {protocol::kVendor, protocol::kPortable,
                                                      protocol::kDecomposed, protocol::kEmulated,
                                                      protocol::kFallback};

template <class Count>
std::vector<std::pair<std::string_view, size_t>> for_each_worker(const Count& count) {
  std::vector<std::pair<std::string_view, size_t>> counts;
  counts.reserve(kWorkers.size());
  for (const std::string_view worker : kWorkers) counts.emplace_back(worker, count(worker));
  return counts;
}

}  // namespace

Result result_of(Outcome outcome) {
  if (outcome == Outcome::kPassed) return Result::kPassed;
  return outcome <= Outcome::kUnexpectedPass ? Result::kFailed : Result::kSkipped;
}

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames = {"passed",    "failed",          "crashed",
                                 "timed_out", "unexpected_pass", "expected_failure",
                                 "skipped",   "not_in_flight",   "not_run"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string_view name_of(Result result) {
  return std::array{"passed", "failed", "skipped"}.at(static_cast<size_t>(result));
}

std::string words_for(Outcome outcome) {
  std::string words(name_of(outcome));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string_view words_for_worker(std::string_view worker) {
  if (worker == protocol::kVendor) return "by the plugin's own code";
  if (worker == protocol::kPortable) return "by portable kernels on its compiler";
  if (worker == protocol::kDecomposed) return "by decompositions into other operators";
  if (worker == protocol::kEmulated) return "by the core's emulation";
  return worker == protocol::kFallback ? "by the host, as a fallback" : worker;
}

std::string_view Cell::worker() const {
  for (auto worker = kWorkers.rbegin(); worker != kWorkers.rend(); ++worker) {
    if (workers.contains(std::string(*worker))) return *worker;
  }
  return "";
}

std::string_view Report::rule_text(const Case& of) const {
  const auto rule = rules.find(of.rule);
  return rule == rules.end() ? std::string_view() : rule->second;
}

size_t Report::count(Result result) const {
  return std::ranges::count(cases, result, [](const Case& c) { return result_of(c.outcome); });
}

size_t Report::count(Outcome outcome) const {
  return std::ranges::count(cases, outcome, &Case::outcome);
}

std::vector<std::pair<std::string_view, size_t>> Report::passed_by() const {
  return for_each_worker([&](std::string_view worker) {
    return std::ranges::count_if(
        cases, [&](const Case& c) { return c.outcome == Outcome::kPassed && c.worker == worker; });
  });
}

std::vector<std::pair<std::string_view, size_t>> Report::cells_by() const {
  return for_each_worker([&](std::string_view worker) {
    size_t cells = 0;
    for (const auto& [op, row] : grid) {
      for (const auto& [dtype, cell] : row) cells += !cell.failed && cell.worker() == worker;
    }
    return cells;
  });
}

std::string Report::tally() const {
  std::string text = absl::StrCat(count(Result::kPassed), " passed, ", count(Result::kFailed),
                                  " failed, ", count(Result::kSkipped), " skipped");
  if (const size_t expected = count(Outcome::kExpectedFailure); expected > 0) {
    text += " (" + std::to_string(expected) + " of them failed as expected)";
  }
  return text;
}

std::string Report::summary() const {
  std::string text = tally() + (quick ? ", in a quick run" : "");
  if (cases.size() < cases_in_suite) {
    text += (quick ? " of " : ", in a run of ") + std::to_string(cases.size()) + " of the " +
            std::to_string(cases_in_suite) + " cases";
  }
  return text;
}

}  // namespace tenon::conform
