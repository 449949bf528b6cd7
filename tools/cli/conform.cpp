// `tenon conform`: runs the conformance suite on a plugin, and writes the reports.
#include <absl/strings/str_join.h>
#include <dlfcn.h>
#include <tenon/tenon.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <tenon/helpers/guard.hpp>

#include "conformance/runner/report_file.hpp"
#include "conformance/runner/runner.hpp"
#include "plugin_api/text/typed.hpp"
#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

// It lies beside the probe's helper, under the folder of libtenon.so.
std::string suite_program() {
  Dl_info library{};
  dladdr(dlsym(RTLD_DEFAULT, "tenon_version"), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path() / "tenon/tenon-conform";
}

// The suite finds a plugin by its name without the runtime, which would load it.
void expand_plugin_path() {
  const char* given = std::getenv("TENON_PLUGIN_PATH");
  if (given == nullptr) return;
  std::vector<std::string> paths;
  for (const std::string_view entry : text::typed_search_path(given)) {
    paths.push_back(text::typed_path(entry).value_or(entry));
  }
  setenv("TENON_PLUGIN_PATH", absl::StrJoin(paths, ":").c_str(), 1);
}

ExitCode run_suite(const conform::Options& options, const ConformOptions& asked, bool json) {
  conform::ReportFile junit("--junit", asked.junit, {options.plugin, options.expected_failures});
  conform::ReportFile html("--html", asked.html,
                           {options.plugin, options.expected_failures, asked.junit});
  conform::Progress progress(std::cerr, conform::terminal_columns(STDERR_FILENO));
  auto [report, interruption] = conform::run(options, progress);
  report.tenon_version = tenon_version();

  // The files first: a closed standard output ends the process.
  const std::array troubles = {junit ? junit.write(junit_xml(report)) : "",
                               html ? html.write(html_page(report)) : ""};
  json ? conform::print_json(report) : conform::print_text(report);
  std::cout.flush();
  bool ok = report.ok();
  for (const std::string& trouble : troubles) {
    if (!trouble.empty()) complain(trouble);
    ok = ok && trouble.empty();
  }
  if (interruption != 0) std::raise(interruption);
  return ok ? kFine : kFailed;
}

}  // namespace

ExitCode check_conformance(const ConformOptions& asked, bool json) try {
  conform::Options options = asked.run;
  options.suite = suite_program();
  expand_plugin_path();
  if (asked.list) {
    const conform::Report report = conform::list(options);
    json ? conform::print_list_json(report) : conform::print_list_text(report);
    return kFine;
  }
  if (options.plugin.empty()) {
    throw UsageError("conform needs a plugin: a library, a manifest, or an installed one's name");
  }
  return run_suite(options, asked, json);
} catch (const Error& error) {
  if (error.status() == TENON_INVALID_ARGUMENT) throw UsageError(error.what());
  throw;
}

}  // namespace tenon::tools
