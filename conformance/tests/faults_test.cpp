// The suite can fail: it catches each plugin of conformance/faults under the rule that it breaks.
//
// The Nth round of --gtest_repeat has the seed N.
#include <map>

#include "conformance/tests/support.hpp"

namespace tenon::conform {
namespace {

struct Fault {
  std::string name;
  std::string rule;
  std::string options;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.rule; }

std::vector<Fault> planted_faults() {
  std::ifstream list(testing::build_root() / "tests/faults/faults.txt");
  std::vector<Fault> faults;
  for (Fault fault; list >> fault.name >> fault.rule && std::getline(list, fault.options);) {
    if (fault.options == "\t") fault.options = "--quick --filter " + fault.rule;
    faults.push_back(fault);
  }
  return faults;
}

Ended check_next_seed(const std::string& name, const std::string& options) {
  static std::map<std::string, int> rounds;
  const std::string seed = std::to_string(++rounds[name]);
  return run_bash(conform_command(name) + " --json --seed " + seed + " " + options);
}

TEST(Reference, Passes) {
  const Ended printed = check_next_seed("reference", "--quick");
  const Json report = Json::parse(printed.out);
  EXPECT_EQ(printed.code, 0) << report["problems"];
  for (const Json& c : report["cases"]) EXPECT_NE(c["result"], "failed") << c.dump(2);
}

// Cases about versions and loading copy data too, and so fail as well.
TEST(Faults, TheFirstFailureNamesTheCause) {
  const Ended printed =
      check_next_seed("queued_copy_drops_an_odd_byte", "--quick --filter EXP,VER-1,DEV,STR-3");
  const Json cases = Json::parse(printed.out)["cases"];
  const auto place_of = [&](const char* rule) {
    return std::find_if(cases.begin(), cases.end(),
                        [&](const Json& c) { return c["rule"] == rule; });
  };
  for (const char* broad : {"EXP-5", "VER-1", "DEV-3"})
    EXPECT_TRUE(place_of("STR-3") < place_of(broad)) << broad;
}

TEST(Faults, CoverEveryGroupOfRules) {
  const auto group = [](const std::string& rule) { return rule.substr(0, rule.find('-')); };
  std::set<std::string> covered;
  for (const Fault& fault : planted_faults()) covered.insert(group(fault.rule));
  const Json listed = Json::parse(run_bash(conform_command("reference") + " --list --json").out);
  ASSERT_THAT(listed["cases"], Not(IsEmpty()));
  for (const Json& c : listed["cases"]) ASSERT_THAT(covered, Contains(group(c["rule"])));
}

class PlantedFault : public ::testing::TestWithParam<Fault> {};

TEST_P(PlantedFault, IsCaughtUnderItsRule) {
  const auto& [name, rule, options] = GetParam();
  const Ended printed = check_next_seed(name, options);
  EXPECT_EQ(printed.code, 1);
  // A slow machine must not pass for a fault that was found.
  const bool may_hang = options.find("--timeout") != std::string::npos;
  const Json cases = Json::parse(printed.out)["cases"];
  bool caught = false;
  for (const Json& c : cases) {
    if (c["outcome"] == "timed_out" && !may_hang) continue;
    caught = caught || (c["rule"] == rule && c["result"] == "failed");
  }
  EXPECT_TRUE(caught) << cases.dump(2);
}

INSTANTIATE_TEST_SUITE_P(, PlantedFault, ::testing::ValuesIn(planted_faults()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace tenon::conform
