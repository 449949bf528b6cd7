// Decompositions as `tenon conform` and `tenon explain` report them.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "ops/families/catalog.hpp"
#include "ops/tests/decompositions/devices.hpp"
#include "tests/support/process.hpp"

namespace tenon::testing {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

// Only the names, as the library does not export the functions.
constexpr auto kDecomposedOps = [] {
  std::array<const char*, std::size(ops::catalog::kDecomposition)> names{};
  std::ranges::transform(ops::catalog::kDecomposition, names.begin(),
                         [](const auto& entry) { return entry.op; });
  return names;
}();

Ended run_tenon(std::vector<std::string> words) {
  words.insert(words.begin(), build_root() / "bin/tenon");
  return run_program(words, {.variables = {{"TENON_PLUGIN_PATH", primitives_file()}}});
}

TEST(Conform, EveryDecompositionPassesOnPrimitivesAlone) {
  std::string cases = "Operators.WorkInPlace,Operators.ReplayInAGraph";
  for (const char* op : kDecomposedOps) cases += std::string(",*.") + op;
  const Ended ended = run_tenon({"conform", primitives_file(), "--json", "--filter", cases});
  const Json report = Json::parse(ended.out);
  EXPECT_EQ(ended.code, 0) << report["problems"];
  for (const Json& c : report["cases"]) EXPECT_EQ(c["result"], "passed") << c.dump(2);
  for (const char* op : kDecomposedOps) {
    EXPECT_EQ(report.at("operators").at(op).at("f32").at("worker"), "decomposed") << op;
  }
}

TEST(Conform, AFailedDecompositionNamesThePluginsKernelsUnderIt) {
  const Json report = Json::parse(run_tenon({"conform", primitives_file(), "--json", "--quick",
                                             "--device", "2", "--filter", "Values.silu"})
                                      .out);
  EXPECT_THAT(report.at("cases").at(0).at("failures").at(0).at("what").get<std::string>(),
              HasSubstr("silu, decomposed into the plugin's add, div, exp, mul:"));
}

TEST(Explain, SaysThatAKernelIsADecompositionOrWhatItLacks) {
  EXPECT_THAT(run_tenon({"explain", "softmax", "--device", "primitives:0"}).out,
              HasSubstr("It runs on primitives:0, as a decomposition into other operators."));
  EXPECT_THAT(run_tenon({"explain", "softmax", "--device", "primitives:1"}).out,
              HasSubstr("declined: the device does not take its calls of exp\n"));
}

}  // namespace
}  // namespace tenon::testing
