#include "conformance/reports/details.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>

#include "conformance/reports/quoting.hpp"

namespace tenon::conform {
namespace {

std::string join_nonblank(std::vector<std::string> parts, const char* between = ", ") {
  std::erase(parts, "");
  return absl::StrJoin(parts, between);
}

Details without_blanks(Details details) {
  std::erase_if(details, [](const auto& entry) { return entry.second.empty(); });
  return details;
}

}  // namespace

Details failure_details(const Report& report, const Case& failed, size_t most) {
  Details details = {{"rule", std::string(report.rule_text(failed))}};
  const size_t shown = std::min(most, failed.breaches.size());
  for (const Breach& breach : std::span(failed.breaches).first(shown)) {
    details.emplace_back("what", breach.what);
    details.emplace_back("expected", breach.expected);
    details.emplace_back("actual", breach.actual);
  }
  if (const size_t more = failed.breaches.size() - shown + failed.breaches_left_out; more > 0) {
    details.emplace_back("and", std::to_string(more) + " more");
  }
  details.emplace_back("note", failed.reason);
  details.emplace_back("output", failed.output);
  details.emplace_back("repeat", failed.command);
  return without_blanks(std::move(details));
}

Details run_details(const Report& report) {
  const auto& [id, name, architecture, driver] = report.device;
  return without_blanks({
      {"plugin", join_nonblank({report.plugin.name, report.plugin.version}, " ")},
      {"file", report.plugin.path},
      {"device", join_nonblank({id, name, architecture, driver.empty() ? "" : "driver " + driver})},
      {"run", join_nonblank({"Tenon " + report.tenon_version, "seed " + std::to_string(report.seed),
                             report.started, decimal(report.seconds, 1) + " s"})},
  });
}

std::string aligned(const Details& details, const std::string& indent) {
  size_t width = 0;
  for (const auto& [label, text] : details) width = std::max(width, label.size());
  std::string result;
  for (auto [label, text] : details) {
    for (const std::string& line : printable_lines(text)) {
      label.resize(width + 2, ' ');
      result.append(indent).append(label).append(line) += '\n';
      label.clear();
    }
  }
  return result;
}

}  // namespace tenon::conform
