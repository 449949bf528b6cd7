// `tenon conform`, through Intel's loader and over the test driver.
#include <cstdlib>

#include "plugins/level_zero/tests/rig.hpp"
#include "tests/support/process.hpp"

namespace tenon::testing {
namespace {

using ::testing::ContainsRegex;

Ended conform(std::vector<std::string> words) {
  words.insert(words.begin(), {build_root() / "bin/tenon", "conform", "level_zero", "--json"});
  return run_program(words);
}

// The two drivers have the same native code, so the second finds its kernels in the cache.
void expect_conformance() {
  const char* full = std::getenv("TENON_TEST_FULL_GRID");
  const Ended verdict =
      full != nullptr && std::string_view(full) == "1" ? conform({}) : conform({"--quick"});
  ASSERT_EQ(verdict.code, 0) << verdict.out << verdict.err;
  const std::string summary = verdict.out.substr(verdict.out.find("\"passed_by\""), 200);
  EXPECT_THAT(summary, ContainsRegex("\"vendor\": *[0-9]{3}"));
  EXPECT_THAT(summary, ContainsRegex("\"portable\": *[0-9]{3}"));
  EXPECT_THAT(summary, ContainsRegex("\"fallback\": *0"));
}

TEST(LevelZeroConformance, HoldsWithInOrderLists) {
  if (on_test_driver(kNewDriver)) expect_conformance();
}

TEST(LevelZeroConformance, HoldsWithBarriers) {
  if (on_test_driver(kOldDriver)) expect_conformance();
}

TEST(LevelZeroConformance, FailsWithoutThoseBarriers) {
  if (!on_test_driver("api=1,drop_barriers=1")) return;
  const Ended verdict = conform({"--quick", "--filter", "STR-5"});
  EXPECT_EQ(verdict.code, 1);
  EXPECT_THAT(verdict.out, ContainsRegex("\"outcome\": *\"failed\""));
}

}  // namespace
}  // namespace tenon::testing
