// The `tenon` command: its arguments and its exit codes.
#include <tenon/tenon.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <span>

#include "plugin_api/text/typed.hpp"
#include "tools/cli/commands.hpp"

namespace tenon::tools {

void start_runtime() {
  const tenon_status status = tenon_init(nullptr);
  if (status == TENON_INVALID_ARGUMENT) throw UsageError(tenon_last_error());
  if (status != TENON_OK) throw std::runtime_error(tenon_last_error());
}

namespace {

// CLI11 would read "010" as 8, and refuse "08" as out of range.
CLI::Validator decimal() {
  const auto normalize = [](std::string& given) {
    const auto number = text::typed_number(given);
    if (!number) return "expected decimal digits, given \"" + given + "\"";
    given = std::to_string(*number);
    return std::string();
  };
  return {normalize, ""};
}

CLI::Validator seconds() {
  const auto normalize = [](std::string& given) {
    const std::string word = text::typed_word(given);
    char* end = nullptr;
    const double plain = std::strtod(word.c_str(), &end);
    const double value =
        *end == '\0' ? plain
                     : static_cast<double>(text::typed_microseconds(word, 1).value_or(0)) / 1e6;
    const bool fits = value >= 0.001 && value <= 1e6;
    if (!fits)
      return "expected 0.001 to 1000000 seconds, or a time such as 2min, given \"" + given + "\"";
    given = std::to_string(value);
    return std::string();
  };
  return {normalize, ""};
}

// A shell leaves the "~" of --html=~/page.html.
std::string normalize_path(std::string& given) {
  const auto path = text::typed_path(given);
  if (!path) return std::string("expected ") + text::kExpectedPath + ", given \"" + given + "\"";
  given = *path;
  return given.empty() ? "is empty" : "";
}

std::string normalize_name(std::string& given) {
  given = text::typed_name(given);
  return given.empty() ? "is empty" : "";
}

std::string normalize_file_or_name(std::string& given) {
  const std::string problem = normalize_path(given);
  std::error_code ignored;
  const bool is_file =
      given.find_first_of("./") != given.npos || std::filesystem::is_regular_file(given, ignored);
  return is_file || !problem.empty() ? problem : normalize_name(given);
}

std::string normalize_device(std::string& given) {
  const std::string_view id = text::bare(given);
  const size_t colon = id.find(':');
  if (colon == id.npos) return normalize_name(given);
  given = text::typed_name(id.substr(0, colon)) + ":" + text::typed_word(id.substr(colon + 1));
  return "";
}

void add_conform_options(CLI::App& command, ConformOptions& asked) {
  conform::Options& run = asked.run;
  const auto text = [&](const char* name, const char* kind, std::string& value, const char* help,
                        std::string (*normalize)(std::string&) = normalize_path) {
    command.add_option(name, value, help)
        ->type_name(kind)
        ->transform(CLI::Validator(normalize, ""));
  };
  text("FILE_OR_NAME", "", run.plugin, "A library, a manifest, or an installed plugin's name",
       normalize_file_or_name);
  text("--device", "D", run.device, "An index or an id, such as acme:1 (default: the first)",
       normalize_device);
  command.add_option("--filter", run.filters, "Cases, rules or groups, such as 'MEM,EVT-4,-*.add'")
      ->type_name("PATTERNS")
      ->allow_extra_args(false);
  command.add_flag("--quick", run.quick, "Try fewer and smaller inputs");
  CLI::Option* list = command.add_flag("--list", asked.list, "List the cases, and run none");
  command.add_option("--seed", run.seed, "Picks the test data (default: 1)")
      ->transform(decimal())
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 53).description(""));
  command.add_option("--timeout", run.timeout, "Seconds until a case counts as hung")
      ->transform(seconds());
  command.add_option("--jobs", run.jobs, "Processes that check operators' values at one time")
      ->transform(decimal())
      ->check(CLI::Range(1, 128).description(""));
  text("--expected-failures", "FILE", run.expected_failures, "The cases that are known to fail");
  text("--junit", "FILE", asked.junit, "Also write a JUnit XML report");
  text("--html", "FILE", asked.html, "Also write a report as one web page");
  list->excludes("--junit", "--html");
}

// It begins at the first word that is no option, or after "--". CLI11 would reword some of it.
std::vector<std::string> command_in(std::span<char*> words, size_t parsed, size_t left_over) {
  const size_t first = left_over > 0 ? parsed - left_over : std::min(parsed + 1, words.size());
  if (first == words.size()) throw UsageError("run needs a command, such as python train.py");
  if (left_over > 0 && *words[first] == '-') {
    throw UsageError(std::string("run has no option ") + words[first] +
                     ". See `tenon run --help`.");
  }
  const std::span command = words.subspan(first);
  return {command.begin(), command.end()};
}

int run(int argc, char** argv) {
  CLI::App app("Lists, checks and tries the devices that Tenon's plugins offer.", "tenon");
  app.set_version_flag("--version", tenon_version());
  app.require_subcommand(0, 1);
  app.ignore_case();
  app.footer("Exit codes: 0 fine, 1 a check or the work failed, 2 wrong use.");

  bool json = false;
  const auto add = [&](const char* name, const char* description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_flag("--json", json, "Print JSON");
    return command;
  };
  const CLI::App* devices_command = add("devices", "List the usable devices, best first");
  const CLI::App* doctor_command =
      add("doctor", "Show every plugin file, what became of it, and what to do");

  std::vector<std::string> demo_devices;
  CLI::App* demo_command =
      add("demo", "Run a transformer block under autocast, and check it against the host");
  demo_command->add_option("--device", demo_devices, "A device, such as cuda:0 (default: all)");

  ExplainOptions asked;
  CLI::App* explain_command =
      add("explain", "Show which kernel runs an operator, and why no other");
  explain_command->add_option("OP", asked.op, "An operator, such as matmul")->required();
  explain_command->add_option("--device", asked.device, "A device (default: the default device)");
  explain_command->add_option("--dtype", asked.dtype, "A dtype, such as bf16 (default: f32)");

  ConformOptions conformance = {.run = {.command = argv[0]}};
  CLI::App* conform_command = add("conform", "Check a plugin against the plugin contract");
  add_conform_options(*conform_command, conformance);

  std::string new_name;
  CLI::App* new_command = add("new", "Make a working plugin project in ./NAME");
  new_command->add_option("NAME", new_name, "The plugin's name, such as acme")->required();

  RunOptions running;
  CLI::App* run_command =
      add("run", "Run `-- COMMAND` with PyTorch on Tenon, and say what ran where")
          ->prefix_command();
  run_command->add_option("--device", running.device, "A device (default: the default device)")
      ->transform(CLI::Validator(normalize_device, ""));

  const std::span words(argv, static_cast<size_t>(argc));
  size_t parsed = words.size();
  if (argc > 1 && text::typed_word(argv[1]) == "run") {
    parsed = static_cast<size_t>(std::ranges::find(words, std::string_view("--")) - words.begin());
  }
  try {
    app.parse(static_cast<int>(parsed), argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kFine;
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + ". See `tenon --help`.");
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUse;
  }

  if (new_command->parsed()) return new_plugin(new_name, json);
  if (run_command->parsed()) {
    running.command = command_in(words, parsed, run_command->remaining().size());
    return run_on_tenon(running, json);
  }
  // The runtime would load the plugin into this process.
  if (conform_command->parsed()) return check_conformance(conformance, json);
  // The report can describe a runtime that tenon_init() finds fault with.
  if (doctor_command->parsed()) return doctor(json);
  start_runtime();
  if (devices_command->parsed()) return devices(json);
  if (demo_command->parsed()) return demo(demo_devices, json);
  return explain(asked, json);
}

}  // namespace
}  // namespace tenon::tools

int main(int argc, char** argv) {
  using namespace tenon::tools;
  try {
    const int code = run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to the standard output");
    return code;
  } catch (const UsageError& error) {
    complain(error.what());
    return kWrongUse;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailed;
  }
}
