// The report for CI servers. They look only at test cases, so each problem of the run is one too.
#include "conformance/reports/details.hpp"
#include "conformance/reports/quoting.hpp"

namespace tenon::conform {
namespace {

std::string attribute(const char* name, std::string_view value) {
  return std::string(" ") + name + "=\"" + markup(value) + '"';
}

std::string property(const std::string& name, std::string_view value) {
  return "      <property" + attribute("name", name) + attribute("value", value) + "/>\n";
}

std::string test_case(const std::string& group, const std::string& name, double seconds,
                      const std::string& inside) {
  const std::string head = "    <testcase" + attribute("classname", group) +
                           attribute("name", name) + attribute("time", decimal(seconds, 3));
  return inside.empty() ? head + "/>\n" : head + ">\n      " + inside + "\n    </testcase>\n";
}

std::string case_element(const Report& report, const Case& c) {
  std::string inside;
  if (c.failed()) {
    inside = "<failure" + attribute("type", name_of(c.outcome)) +
             attribute("message", c.rule + ": " + std::string(report.rule_text(c))) + ">" +
             markup(aligned(failure_details(report, c))) + "</failure>";
  } else if (c.outcome == Outcome::kPassed) {
    inside = "<system-out>passed " + markup(words_for_worker(c.worker)) + "</system-out>";
  } else {
    inside = "<skipped" + attribute("message", words_for(c.outcome) + ": " + c.reason) + "/>";
  }
  return test_case(c.rule, c.name, c.seconds, inside);
}

}  // namespace

std::string junit_xml(const Report& report) {
  const std::string totals =
      attribute("tests", std::to_string(report.cases.size() + report.problems.size())) +
      attribute("failures", std::to_string(report.count(Result::kFailed))) +
      attribute("errors", std::to_string(report.problems.size())) +
      attribute("time", decimal(report.seconds, 3));
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + totals + ">\n";
  xml += "  <testsuite" + attribute("name", "tenon conform " + report.plugin.name) + totals +
         attribute("skipped", std::to_string(report.count(Result::kSkipped))) +
         attribute("timestamp", report.started) + ">\n    <properties>\n";
  for (const auto& [label, text] : run_details(report)) xml += property(label, text);
  for (const auto& [name, state] : report.submodules) xml += property("submodule." + name, state);
  xml += "    </properties>\n";
  for (size_t i = 0; i < report.problems.size(); ++i) {
    xml += test_case("run", "Problem." + std::to_string(i + 1), 0,
                     "<error" + attribute("message", report.problems[i]) + "/>");
  }
  for (const Case& c : report.cases) xml += case_element(report, c);
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace tenon::conform
