// The report as one page, with no script and nothing to fetch. Words and letters carry all that
// colour does.
#include <absl/strings/str_join.h>
#include <algorithm>
#include <tenon/helpers/dtype.hpp>

#include "conformance/protocol.hpp"
#include "conformance/reports/details.hpp"
#include "conformance/reports/quoting.hpp"

namespace tenon::conform {
namespace {

constexpr const char* kStyle =
#include "page.css.inc"
    ;
constexpr size_t kFailuresUnfolded = 3;

// `inside` is markup already. `attributes` hold no text of the plugin's unless it has been escaped.
std::string element(const std::string& name, const std::string& inside,
                    const std::string& attributes = "") {
  return "<" + name + (attributes.empty() ? "" : " ") + attributes + ">" + inside + "</" + name +
         ">";
}

std::string classed(const std::string& name, std::string_view style, const std::string& inside) {
  return element(name, inside, "class=\"" + markup(style) + '"');
}

std::string table_row(const std::string& tag, const std::vector<std::string>& cells) {
  std::string row;
  for (const std::string& cell : cells) row += element(tag, cell);
  return element("tr", row) + '\n';
}

std::string section(const std::string& title, const std::string& inside) {
  return inside.empty() ? "" : element("section", element("h2", title) + inside) + '\n';
}

// The contract puts names between backquotes.
std::string rule_markup(std::string_view rule) {
  std::string result;
  bool in_code = false;
  for (const char c : markup(rule)) {
    in_code = in_code != (c == '`');
    result += c != '`' ? std::string{c} : in_code ? "<code>" : "</code>";
  }
  return in_code ? result + "</code>" : result;
}

std::string definitions(const Details& details) {
  std::string list;
  for (const auto& [label, text] : details) {
    const std::string shown = label == "rule" ? rule_markup(text) : markup(text);
    list += classed("dt", label, label) + classed("dd", label, shown) + '\n';
  }
  return element("dl", list);
}

std::string badge(Outcome outcome) {
  const Result result = result_of(outcome);
  const char* sign = std::array{"✓ ", "✗ ", "– "}.at(static_cast<size_t>(result));
  return classed("span", "badge " + std::string(name_of(result)), sign + words_for(outcome));
}

// "V" for the vendor.
std::string letter_for(std::string_view worker) {
  if (worker == protocol::kVendor) return "V";
  if (worker == protocol::kPortable) return "P";
  if (worker == protocol::kDecomposed) return "D";
  return worker == protocol::kEmulated ? "E" : "H";
}

std::string link_to(const Case& failed, const std::string& inside) {
  return element("a", inside, "href=\"#" + markup(failed.name) + '"');
}

std::string verdict(const Report& report) {
  const std::string word = classed("strong", "verdict", report.ok() ? "✓ PASS" : "✗ FAIL");
  std::string inside = classed("p", "kicker", "Tenon conformance") +
                       element("h1", word + " " + markup(report.plugin.name)) +
                       classed("p", "tally", report.summary());
  const auto [vendor, own] = report.passed_by().front();
  if (own < report.count(Result::kPassed)) {
    inside += element("p", std::to_string(own) + " passed " + markup(words_for_worker(vendor)) +
                               " alone, and the rest with Tenon's help.");
  }
  std::string problems;
  for (const std::string& problem : report.problems) problems += element("li", markup(problem));
  if (!problems.empty()) inside += element("ul", problems);
  return classed("header", report.ok() ? "passed" : "failed",
                 inside + definitions(run_details(report)));
}

std::string failures(const Report& report, Result counted_as) {
  std::string list;
  size_t shown = 0;
  for (const Case& c : report.cases) {
    if (c.breaches.empty() || result_of(c.outcome) != counted_as) continue;
    const bool unfolded = c.failed() && shown++ < kFailuresUnfolded;
    const std::string title = element("b", markup(c.rule)) + " " + element("code", markup(c.name)) +
                              " " + badge(c.outcome);
    list += element("details", element("summary", title) + definitions(failure_details(report, c)),
                    "class=\"case\" id=\"" + markup(c.name) + (unfolded ? "\" open" : "\""));
  }
  return list;
}

std::string submodule_table(const Report& report) {
  const std::map<std::string, std::string> meanings = {{"native", "the plugin's own"},
                                                       {"patched", "changed by a patch hook"},
                                                       {"emulated", "the core stands in"},
                                                       {"absent", "not offered"}};
  std::string rows;
  for (const auto& [name, state] : report.submodules) {
    const auto meaning = meanings.find(state);
    rows += table_row(
        "td", {element("code", markup(name)), classed("span", "badge " + state, markup(state)),
               meaning == meanings.end() ? "" : meaning->second});
  }
  return rows.empty() ? "" : element("table", table_row("th", {"Table", "State", ""}) + rows);
}

std::string worker_table(const Report& report) {
  std::string rows = table_row("th", {"Passed", "Cases", "Grid cells"});
  const auto cases = report.passed_by();
  const auto cells = report.cells_by();
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::string_view worker = cases[i].first;
    rows += table_row("td", {classed("span", "key " + std::string(worker), letter_for(worker)) +
                                 " " + markup(words_for_worker(worker)),
                             std::to_string(cases[i].second), std::to_string(cells[i].second)});
  }
  return classed("table", "counts", rows);
}

// The standard ones in their usual order, and then any other.
std::vector<std::string> grid_dtypes(const Report& report) {
  std::vector<std::string> dtypes(kStandardDtypeNames.begin(), kStandardDtypeNames.end());
  for (const auto& [op, row] : report.grid) {
    for (const auto& [dtype, cell] : row) {
      if (std::ranges::count(dtypes, dtype) == 0) dtypes.push_back(dtype);
    }
  }
  return dtypes;
}

std::string grid_cell(const Cell& cell) {
  const std::string letters = absl::StrJoin(
      cell.workers.rbegin(), cell.workers.rend(), "+",
      [](std::string* text, const std::string& worker) { *text += letter_for(worker); });
  return cell.failed ? classed("td", "failed", "✗ " + letters)
                     : classed("td", cell.worker(), letters);
}

std::string operator_grid(const Report& report) {
  if (report.grid.empty()) return "";
  const std::vector<std::string> dtypes = grid_dtypes(report);
  std::string head = element("th", "");
  for (const std::string& dtype : dtypes) head += element("th", markup(dtype), "scope=\"col\"");
  std::string rows;
  for (const auto& [op, row] : report.grid) {
    // A case that crashed has marked no cell, so its row says so.
    const auto failed = std::ranges::find_if(report.cases, [suffix = "." + op](const Case& c) {
      return c.failed() && c.name.ends_with(suffix);
    });
    const bool fine = failed == report.cases.end();
    std::string cells =
        element("th", fine ? markup(op) : link_to(*failed, "✗ " + markup(op)), "scope=\"row\"");
    for (const std::string& dtype : dtypes) {
      const auto cell = row.find(dtype);
      cells += cell == row.end() ? classed("td", "none", "·") : grid_cell(cell->second);
    }
    rows += element("tr", cells) + '\n';
  }
  return element("p",
                 "V: the plugin's own kernel. P: a portable kernel, built by its compiler. "
                 "D: a decomposition into other operators. "
                 "H: the host, as a fallback. ✗: a wrong result. A dot: not called.") +
         classed("div", "wide",
                 classed("table", "grid", element("thead", element("tr", head)) + rows));
}

std::string group_of_cases(const Report& report, const std::string& group) {
  Report part;
  std::string rows;
  const Case* previous = nullptr;
  std::ranges::copy_if(report.cases, std::back_inserter(part.cases),
                       [&](const Case& c) { return c.group() == group; });
  std::ranges::stable_sort(part.cases, {},
                           [](const Case& c) { return std::pair(c.rule.size(), c.rule); });
  for (const Case& c : part.cases) {
    if (previous == nullptr || previous->rule != c.rule) {
      const std::string rule =
          element("b", markup(c.rule)) + " " + rule_markup(report.rule_text(c));
      rows += element("tr", element("th", rule, "colspan=\"3\""));
    }
    previous = &c;
    const std::string name = element("code", markup(c.name));
    const bool passed = c.outcome == Outcome::kPassed;
    rows += table_row("td", {c.breaches.empty() ? name : link_to(c, name), badge(c.outcome),
                             markup(passed ? words_for_worker(c.worker) : c.reason)});
  }
  const bool failed = part.count(Result::kFailed) > 0;
  const std::string title = element("b", markup(group)) + " " + part.tally() +
                            (failed ? " " + badge(Outcome::kFailed) : "");
  return classed("details", "group", element("summary", title) + element("table", rows));
}

std::string all_cases(const Report& report) {
  std::set<std::string> seen;
  std::string groups;
  for (const Case& c : report.cases) {
    if (seen.insert(c.group()).second) groups += group_of_cases(report, c.group());
  }
  return groups;
}

}  // namespace

std::string html_page(const Report& report) {
  const std::string title =
      (report.ok() ? "PASS: " : "FAIL: ") + markup(report.plugin.name) + " · Tenon conformance";
  const std::string head =
      R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)" + element("title", title) +
      element("style", kStyle);
  const std::string body =
      verdict(report) + section("Failures", failures(report, Result::kFailed)) +
      section("Expected failures", failures(report, Result::kSkipped)) +
      classed("div", "columns",
              section("Submodules", submodule_table(report)) +
                  section("Who did the work", worker_table(report))) +
      section("Operators", operator_grid(report)) + section("All cases", all_cases(report));
  return "<!DOCTYPE html>\n" +
         element("html", element("head", head) + element("body", element("main", body)),
                 "lang=\"en\"") +
         '\n';
}

}  // namespace tenon::conform
