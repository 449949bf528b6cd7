// The subcommands of `tenon`. Each prints its result and returns the exit code.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "conformance/runner/options.hpp"
#include "plugin_api/text/json.hpp"
#include "plugin_api/text/text.hpp"

namespace tenon::tools {

using text::complain;
using text::Json;
using text::print_json;
using text::print_table;
using text::printable;
using text::Row;

enum ExitCode { kFine = 0, kFailed = 1, kWrongUse = 2 };

// Ends the command with kWrongUse. Any other exception ends it with kFailed.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws a UsageError for a bad value in one of the TENON_* variables.
void start_runtime();

// Such as "12 MiB" or "1.5 GiB".
std::string memory_text(uint64_t bytes);

ExitCode devices(bool json);

ExitCode doctor(bool json);

// On every usable device, if `ids` is empty.
ExitCode demo(const std::vector<std::string>& ids, bool json);

struct ExplainOptions {
  std::string op;
  std::string device;  // Empty: the default device.
  std::string dtype;   // Empty: f32, or i32 for an operator that takes no floats.
};
ExitCode explain(const ExplainOptions& options, bool json);

struct ConformOptions {
  conform::Options run;  // All but `suite`.
  bool list = false;
  std::string junit;  // Empty: no such report.
  std::string html;
};
ExitCode check_conformance(const ConformOptions& asked, bool json);

struct RunOptions {
  std::string device;  // Empty: the default device.
  std::vector<std::string> command;
};
// Returns the command's exit code, as a shell would give it.
int run_on_tenon(const RunOptions& options, bool json);

// Makes a plugin project in ./name.
ExitCode new_plugin(const std::string& name, bool json);

}  // namespace tenon::tools
