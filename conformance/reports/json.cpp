// The report for scripts. docs/conformance.md has its fields, which are only ever added to.
#include "plugin_api/text/json.hpp"

#include <cmath>

#include "conformance/reports/report.hpp"

namespace tenon::conform {
namespace {

using text::Json;

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

template <class Pairs>
Json object_of(const Pairs& pairs) {
  Json object = Json::object();
  for (const auto& [key, value] : pairs) object[std::string(key)] = value;
  return object;
}

Json rules_of(const Report& report) {
  Json rules = Json::object();
  for (const Case& c : report.cases) rules[c.rule] = report.rule_text(c);
  return rules;
}

Json case_json(const Case& c) {
  Json breaches = Json::array();
  for (const auto& [what, expected, actual] : c.breaches) {
    breaches.push_back({{"what", what}, {"expected", expected}, {"actual", actual}});
  }
  return {{"rule", c.rule},
          {"name", c.name},
          {"result", name_of(result_of(c.outcome))},
          {"outcome", name_of(c.outcome)},
          {"worker", c.worker},
          {"reason", c.reason},
          {"seconds", to_milliseconds(c.seconds)},
          {"failures", breaches},
          {"output", c.output},
          {"command", c.command}};
}

Json grid_json(const Report& report) {
  Json grid = Json::object();
  for (const auto& [op, row] : report.grid) {
    for (const auto& [dtype, cell] : row) {
      grid[op][dtype] = {{"result", name_of(cell.failed ? Result::kFailed : Result::kPassed)},
                         {"worker", cell.worker()}};
    }
  }
  return grid;
}

}  // namespace

void print_json(const Report& report) {
  const auto& [name, version, path, state, reason] = report.plugin;
  const auto& [id, device_name, architecture, driver] = report.device;
  Json cases = Json::array();
  for (const Case& c : report.cases) cases.push_back(case_json(c));
  const Json device = {
      {"id", id}, {"name", device_name}, {"architecture", architecture}, {"driver", driver}};
  text::print_json({
      {"ok", report.ok()},
      {"summary",
       {{"passed", report.count(Result::kPassed)},
        {"failed", report.count(Result::kFailed)},
        {"skipped", report.count(Result::kSkipped)},
        {"passed_by", object_of(report.passed_by())}}},
      {"problems", report.problems},
      {"run",
       {{"tenon", report.tenon_version},
        {"started", report.started},
        {"seconds", to_milliseconds(report.seconds)},
        {"seed", report.seed},
        {"quick", report.quick},
        {"cases_in_suite", report.cases_in_suite}}},
      {"plugin",
       {{"name", name},
        {"version", version},
        {"path", path},
        {"state", state},
        {"reason", reason}}},
      {"device", id.empty() ? Json() : device},
      {"submodules", object_of(report.submodules)},
      {"cases", cases},
      {"rules", rules_of(report)},
      {"operators", grid_json(report)},
  });
}

void print_list_json(const Report& report) {
  Json cases = Json::array();
  for (const Case& c : report.cases) cases.push_back({{"rule", c.rule}, {"name", c.name}});
  text::print_json({{"cases", cases}, {"rules", rules_of(report)}});
}

}  // namespace tenon::conform
