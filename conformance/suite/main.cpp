// The conformance suite's program. conformance/protocol.hpp says how the runner uses it. With no
// --fd it prints as GoogleTest does, which suits a debugger:
//
//   gdb --args lib/tenon/tenon-conform --plugin ./libtenon_acme.so --run Event.WaitHoldsTheStream
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "conformance/protocol.hpp"
#include "conformance/suite/core.hpp"
#include "conformance/suite/settings.hpp"

namespace tenon::conform {
namespace {

// For each step. It allows for a compiler that starts cold on a loaded machine.
constexpr int kDeadlineMs = 90000;

constexpr const char* kContract =
#include "plugin-contract.md.inc"
    ;

struct Rule {
  std::string id;
  std::string text;
};

// The rows of the contract's tables that begin with an id: | `EVT-3` | The text. |
std::vector<Rule> contract_rules() {
  std::vector<Rule> rules;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(kContract, '\n'))) {
    const size_t id_end = line.find("` | ");
    if (!line.starts_with("| `") || id_end == std::string::npos) continue;
    const std::string id = line.substr(3, id_end - 3);
    if (id.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789") != std::string::npos)
      continue;
    rules.push_back({id, line.substr(id_end + 4, line.size() - id_end - 6)});
  }
  return rules;
}

// The cases that say most about a fault come first: the narrow direct ones, then the broad, and
// then those through the core. Among equals, the contract decides.
void list_cases() {
  const std::vector<Rule> rules = contract_rules();
  for (const Rule& rule : rules) send({protocol::kRule, rule.id, rule.text});
  std::vector<Case> cases = all_cases();
  std::ranges::stable_sort(cases, {}, [&](const Case& which) {
    return std::tuple(which.route == kCore, which.broad,
                      std::ranges::find(rules, which.rule, &Rule::id));
  });
  for (const Case& which : cases) {
    send({protocol::kCase, which.name, which.rule, std::to_string(kDeadlineMs),
          which.parallel ? "1" : "0"});
  }
}

std::vector<const Case*> cases_named(std::span<char* const> names) {
  std::vector<const Case*> cases;
  for (const std::string name : names) {
    const auto found = std::ranges::find(all_cases(), name, &Case::name);
    if (found == all_cases().end())
      throw std::invalid_argument("there is no case \"" + name + "\"");
    if (std::ranges::count(cases, &*found) == 0) cases.push_back(&*found);
  }
  if (cases.empty()) throw std::invalid_argument("--run: expected the names of cases");
  return cases;
}

// The user's own settings for GoogleTest would leave cases out, or repeat them.
void start_googletest(char* program) {
  for (const char* variable : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) unsetenv(variable);
  int count = 1;
  ::testing::InitGoogleTest(&count, &program);
  GTEST_FLAG_SET(filter, "*");
  GTEST_FLAG_SET(repeat, 1);
  GTEST_FLAG_SET(shuffle, false);
  GTEST_FLAG_SET(break_on_failure, false);
  GTEST_FLAG_SET(throw_on_failure, false);
}

void run_program(std::span<char* const> args) {
  size_t at = 1;
  const auto value = [&](const std::string& option) {
    if (++at == args.size()) throw std::invalid_argument(option + ": expected a value");
    return std::string(args[at]);
  };
  std::string plugin;
  std::string mode;
  for (; at < args.size() && mode != "--run"; ++at) {
    const std::string option = args[at];
    if (option == "--fd") {
      settings().descriptor = static_cast<int>(parse_number(option, value(option), INT_MAX));
      fcntl(settings().descriptor, F_SETFD, FD_CLOEXEC);
    } else if (option == "--plugin") {
      plugin = value(option);
    } else if (option == "--device") {
      choose_device(value(option));
    } else if (option == "--seed") {
      settings().seed = parse_number(option, value(option), UINT64_MAX);
    } else if (option == "--quick") {
      settings().quick = true;
    } else if (option == "--list" || option == "--describe" || option == "--run") {
      mode = option;
    } else {
      throw std::invalid_argument("unknown option \"" + option + "\"");
    }
  }
  if (mode.empty()) throw std::invalid_argument("this program is run by `tenon conform`");
  if (mode != "--run" && settings().descriptor < 0) settings().descriptor = STDOUT_FILENO;
  declare_operator_cases();
  if (mode == "--list") return list_cases();
  choose_plugin(plugin);
  if (mode == "--describe") return describe_plugin();
  const std::vector<const Case*> cases = cases_named(args.subspan(at));
  start_googletest(args[0]);
  run_cases(cases);
}

int report_error(const char* message) {
  send({protocol::kError, message});
  if (settings().descriptor <= STDOUT_FILENO) std::fprintf(stderr, "error: %s\n", message);
  return 2;
}

int run_and_report(std::span<char* const> args) {
  try {
    run_program(args);
    return 0;
  } catch (const std::exception& error) {
    return report_error(error.what());
  }
}

}  // namespace
}  // namespace tenon::conform

// Like a run of cases, it ends with none of the plugin's destructors.
int main(int argc, char** argv) {
  try {
    _exit(tenon::conform::run_and_report({argv, static_cast<size_t>(argc)}));
  } catch (...) {
    _exit(1);
  }
}
