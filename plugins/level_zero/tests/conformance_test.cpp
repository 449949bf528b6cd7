// `tenon conform`, through Intel's loader and over the test driver.
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "plugins/level_zero/tests/rig.hpp"
#include "testing/paths.hpp"

namespace tenon::testing {
namespace {

using ::testing::ContainsRegex;

struct Verdict {
  int exit_code = -1;
  std::string json;
};

Verdict conform(const std::string& options) {
  setenv("TENON_COMMAND", (build_root() / "bin/tenon").c_str(), 1);
  const std::string command = "\"$TENON_COMMAND\" conform level_zero --json " + options;
  Verdict verdict;
  FILE* output = popen(command.c_str(), "r");
  if (output == nullptr) return verdict;
  std::array<char, 4096> block{};
  while (const size_t bytes = std::fread(block.data(), 1, block.size(), output)) {
    verdict.json.append(block.data(), bytes);
  }
  if (const int status = pclose(output); WIFEXITED(status)) verdict.exit_code = WEXITSTATUS(status);
  return verdict;
}

// The two drivers have the same native code, so the second finds its kernels in the cache.
void expect_conformance() {
  const char* full = std::getenv("TENON_TEST_FULL_GRID");
  const Verdict verdict =
      conform(full != nullptr && std::string_view(full) == "1" ? "" : "--quick");
  ASSERT_EQ(verdict.exit_code, 0) << verdict.json;
  const std::string summary = verdict.json.substr(verdict.json.find("\"passed_by\""), 200);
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
  const Verdict verdict = conform("--quick --filter STR-5");
  EXPECT_EQ(verdict.exit_code, 1);
  EXPECT_THAT(verdict.json, ContainsRegex("\"outcome\": *\"failed\""));
}

}  // namespace
}  // namespace tenon::testing
