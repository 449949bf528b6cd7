// The report for a terminal or a log. It ends with the verdict, which is what stays on the screen.
#include <absl/strings/str_join.h>
#include <iostream>

#include "conformance/reports/details.hpp"
#include "conformance/reports/quoting.hpp"
#include "plugin_api/text/text.hpp"

namespace tenon::conform {
namespace {

constexpr size_t kBreachesPrinted = 3;
constexpr size_t kAlikePrinted = 5;

void print_section(const char* title, const std::vector<text::Row>& rows) {
  if (rows.empty()) return;
  std::cout << '\n' << title << '\n';
  text::print_table(rows, "  ");
}

// One row for each state.
std::vector<text::Row> submodule_rows(const Report& report) {
  std::vector<text::Row> rows;
  for (const char* wanted : {"native", "patched", "emulated", "absent"}) {
    std::vector<std::string> names;
    for (const auto& [name, state] : report.submodules) {
      if (state == wanted) names.push_back(name);
    }
    if (!names.empty()) rows.push_back({wanted, absl::StrJoin(names, ", ")});
  }
  return rows;
}

std::vector<text::Row> worker_rows(const Report& report) {
  std::vector<text::Row> rows;
  const auto cases = report.passed_by();
  const auto cells = report.cells_by();
  for (size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].second + cells[i].second == 0) continue;
    if (rows.empty()) rows.push_back({"", "cases", "operator-dtype pairs"});
    rows.push_back({std::string(words_for_worker(cases[i].first)), std::to_string(cases[i].second),
                    std::to_string(cells[i].second)});
  }
  return rows;
}

// One row for each reason.
std::vector<text::Row> reason_rows(const Report& report, Outcome outcome) {
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const Case& c : report.cases) {
    if (c.outcome == outcome) names_by_reason[c.reason].push_back(c.name);
  }
  std::vector<text::Row> rows;
  rows.reserve(names_by_reason.size());
  for (const auto& [reason, names] : names_by_reason) {
    rows.push_back(
        {names.size() == 1 ? names[0] : std::to_string(names.size()) + " cases", reason});
  }
  return rows;
}

// A plugin that dies as it loads fails every case alike, which must not bury the first of them.
void print_failures(const Report& report) {
  std::map<std::string, std::vector<const Case*>> by_cause;
  for (const Case& c : report.cases) {
    if (!c.failed()) continue;
    const std::string cause = c.breaches.empty() ? "" : c.breaches[0].what + c.breaches[0].actual;
    by_cause[cause].push_back(&c);
    if (by_cause[cause].size() > kAlikePrinted) continue;
    std::cout << '\n'
              << text::printable(c.rule + " " + c.name + ": " + words_for(c.outcome)) << '\n'
              << aligned(failure_details(report, c, kBreachesPrinted), "  ");
  }
  for (const auto& [cause, cases] : by_cause) {
    if (cases.size() <= kAlikePrinted) continue;
    std::cout << '\n'
              << cases.size() - kAlikePrinted << " more failed just as "
              << text::printable(cases[0]->name) << " did. --json lists them.\n";
  }
}

}  // namespace

void print_text(const Report& report) {
  std::cout << aligned(run_details(report));
  print_section("Submodules", submodule_rows(report));
  print_section("Passed", worker_rows(report));
  print_section("Skipped", reason_rows(report, Outcome::kSkipped));
  print_section("Not shown, as the work could not be kept in flight",
                reason_rows(report, Outcome::kNotInFlight));
  print_section("Failed as expected", reason_rows(report, Outcome::kExpectedFailure));
  print_section("Not run", reason_rows(report, Outcome::kNotRun));

  print_failures(report);
  std::cout << '\n';
  for (const std::string& problem : report.problems) std::cout << aligned({{"problem", problem}});
  std::cout << (report.ok() ? "PASS: " : "FAIL: ") << report.summary() << '\n';
}

void print_list_text(const Report& report) {
  std::vector<text::Row> rows;
  rows.reserve(report.cases.size());
  for (const Case& c : report.cases) rows.push_back({c.rule, c.name});
  text::print_table(rows);
}

}  // namespace tenon::conform
