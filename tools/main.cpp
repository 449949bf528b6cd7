// The `tenon` command: its arguments and its exit codes.
#include <tenon/tenon.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "tools/commands.hpp"
#include "tools/terminal.hpp"

namespace tenon::tools {
namespace {

// A bad value in one of the TENON_* variables is wrong use, like a bad option.
void start_runtime() {
  const tenon_status status = tenon_init(nullptr);
  if (status == TENON_INVALID_ARGUMENT) throw UsageError(tenon_last_error());
  if (status != TENON_OK) throw std::runtime_error(tenon_last_error());
}

ExitCode run(int argc, char** argv) {
  CLI::App app("Lists, checks and tries the devices that Tenon's plugins offer.", "tenon");
  app.set_version_flag("--version", tenon_version());
  app.require_subcommand(0, 1);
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

  std::string new_name;
  CLI::App* new_command = add("new", "Make a working plugin project in ./NAME");
  new_command->add_option("NAME", new_name, "The plugin's name, such as acme")->required();

  try {
    app.parse(argc, argv);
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
    const ExitCode code = run(argc, argv);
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
