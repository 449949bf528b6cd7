// Runs the built `tenon` command.
#include <gmock/gmock.h>
#include <tenon/ops.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <tenon/cpp/op.hpp>

#include "tests/support/process.hpp"
#include "tools/cli/example_call.hpp"

namespace tenon::testing {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Ne;
using ::testing::Not;

constexpr const char* kSpelledOut = R"(<\x1b[2J\n\u009b)";

struct Outcome : Ended {
  Json json() const { return Json::parse(out); }
};

// Nothing but printable ASCII, line ends, and the character that stands for a bad byte.
bool is_harmless(std::string text) {
  for (size_t at = 0; (at = text.find("\ufffd")) != std::string::npos;) text.erase(at, 3);
  return std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); });
}

Json find(const Json& list, const char* key, const std::string& value) {
  for (const Json& entry : list) {
    if (entry.at(key) == value) return entry;
  }
  ADD_FAILURE() << "no " << value << " in " << list;
  return Json::object();
}

// The command sees the host and the minimal plugin, and whatever a test adds.
class Command : public ::testing::Test {
 protected:
  void add_plugin(const std::filesystem::path& path) {
    environment_["TENON_PLUGIN_PATH"] += ":" + path.string();
  }
  void add_unruly_plugin() { add_plugin(build_root() / "tests/plugins/libtenon_unruly.so"); }
  void add_broken_plugin() {
    std::ofstream(folder_.path() / "libtenon_broken.so") << "This is no library.";
    add_plugin(folder_.path() / "libtenon_broken.so");
  }

  Outcome tenon(std::vector<std::string> words) const {
    words.insert(words.begin(), build_root() / "bin/tenon");
    return {run_program(words, {environment_, "TENON_", folder_.path()})};
  }

  // The output of a command that must exit with 0.
  Outcome fine(const std::vector<std::string>& words) const {
    Outcome outcome = tenon(words);
    EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
    return outcome;
  }

  TempDir folder_;
  std::map<std::string, std::string> environment_ = {
      {"TENON_CACHE_DIR", build_root() / "test-cache"},
      {"TENON_PLUGIN_PATH", build_root() / "examples/libtenon_minimal.so"},
      {"TENON_DISABLE", "cuda,hip,level_zero,opencl"}};
};

TEST_F(Command, WrongUseExitsWith2AndSaysWhatIsWrong) {
  const std::map<std::vector<std::string>, std::string> cases = {
      {{}, "doctor"},
      {{"dance"}, "dance"},
      {{"devices", "--verbose"}, "--verbose"},
      {{"explain"}, "OP"},
      {{"run"}, "needs a command"},
      {{"run", "--device", "host", "--"}, "needs a command"},
      {{"run", "--devise", "host", "--", "true"}, "no option --devise"},
      {{"new"}, "NAME"},
      {{"new", "../up"}, "a letter first, given \"../up\""},
      {{"new", "host"}, "would hide"},
      {{"new", "Acme"}, "a-z"},
      {{"new", "_acme"}, "a letter first"},
      {{"new", "4acme"}, "a letter first"},
      {{"new", std::string(64, 'a')}, "up to 63"},
      {{"explain", "matmull"}, "matmul, "},
      {{"explain", "add", "--dtype", "float"}, "bf16, f32, f64; given \"float\""},
      {{"\x1b[2J"}, "\\x1b[2J"}};
  for (const auto& [words, message] : cases) {
    const Outcome outcome = tenon(words);
    EXPECT_EQ(outcome.code, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.out, "");
  }
  environment_["TENON_FALLBACK"] = "sometimes";
  const Outcome outcome = tenon({"devices"});
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("TENON_FALLBACK"));
}

TEST_F(Command, ArgumentsAreReadAsPeopleTypeThem) {
  environment_["HOME"] = folder_.path();
  std::filesystem::create_symlink(environment_["TENON_PLUGIN_PATH"],
                                  folder_.path() / "libtenon_minimal.so");
  environment_["TENON_PLUGIN_PATH"] = " ~\r";
  const Json explained =
      fine({"Explain", "Add ", "--device", " Minimal:0\r", "--dtype", "BFloat16", "--json"}).json();
  EXPECT_EQ(explained.at("device"), "minimal:0");
  EXPECT_THAT(explained.at("call").get<std::string>(), HasSubstr("bf16"));
  EXPECT_EQ(fine({"demo", "--device", "HOST, host:0,", "--json"}).json().at("runs").size(), 2);
  fine({"conform", "Minimal\r", "--device", "MINIMAL: 0", "--filter", "'mem-1',", "--timeout",
        "2 min", "--seed", " 7\r", "--junit=~/report.xml"});
  EXPECT_THAT(read_text(folder_.path() / "report.xml"), HasSubstr("MEM-1"));
}

TEST_F(Command, HelpAndVersionExitWith0) {
  EXPECT_THAT(fine({"--help"}).out, AllOf(HasSubstr("demo"), HasSubstr("explain")));
  EXPECT_EQ(fine({"--version"}).out, std::string(tenon_version()) + "\n");
}

TEST_F(Command, DevicesListsTheUsableOnesBesideABadPlugin) {
  add_broken_plugin();
  environment_["TENON_DEVICE"] = "host";
  const Json devices = fine({"devices", "--json"}).json().at("devices");
  EXPECT_EQ(find(devices, "id", "host:0").at("default"), true);
  EXPECT_EQ(find(devices, "id", "minimal:0").at("default"), false);
  EXPECT_THAT(fine({"devices"}).out, AllOf(ContainsRegex("minimal:0 +Minimal example"),
                                           ContainsRegex("host:0[^\n]*default\n")));
}

TEST_F(Command, DevicesStillListsWhenTheDefaultIsMissing) {
  environment_["TENON_DEVICE"] = "nowhere";
  const Outcome outcome = fine({"devices"});
  EXPECT_THAT(outcome.out, HasSubstr("host:0"));
  EXPECT_THAT(outcome.err, HasSubstr("nowhere"));
}

TEST_F(Command, WithNoDeviceDevicesPointsToDoctorAndDemoFails) {
  environment_["TENON_DISABLE"] += ",host,minimal";
  EXPECT_THAT(fine({"devices"}).out, HasSubstr("tenon doctor"));
  EXPECT_EQ(fine({"devices", "--json"}).json().at("devices"), Json::array());
  EXPECT_THAT(fine({"doctor"}).out, HasSubstr("Plugin host: disabled"));
  const Outcome outcome = tenon({"demo"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("needs the host"));
}

TEST_F(Command, DoctorShowsWhereItLookedAndWhatBecameOfEachFile) {
  add_broken_plugin();
  const Json plugins = fine({"doctor", "--json"}).json().at("plugins");
  const Json broken = find(plugins, "path", folder_.path() / "libtenon_broken.so");
  EXPECT_EQ(broken.at("state"), "rejected");
  EXPECT_EQ(find(plugins, "name", "minimal").at("submodules").at("stream"), "emulated");

  const std::string page = fine({"doctor"}).out;
  for (const char* key : {"path", "reason", "advice"}) {
    ASSERT_NE(broken.at(key), "");
    EXPECT_THAT(page, HasSubstr(broken.at(key).get<std::string>()));
  }
  EXPECT_THAT(page, AllOf(HasSubstr("lib/tenon/plugins"), HasSubstr("Plugin minimal: loaded"),
                          ContainsRegex("TENON_DISABLE +cuda,hip,level_zero,opencl"),
                          ContainsRegex("Submodules\n +minimal +host"),
                          ContainsRegex("\n  kernels +[a-z]+ +native\n"), HasSubstr("Patches\n")));
}

TEST_F(Command, DoctorExplainsEachOfTheFiveBackendsInstalledTogether) {
  // A backend with no device must name the library that it looked for, or that found none.
  const std::map<std::string, std::string> libraries = {{"host", "(always has a device)"},
                                                        {"cuda", "libcuda.so"},
                                                        {"hip", "libamdhip64.so"},
                                                        {"level_zero", "libze_loader.so"},
                                                        {"opencl", "libOpenCL.so"}};
  environment_.erase("TENON_DISABLE");
  const Outcome report = fine({"doctor", "--json"});
  EXPECT_EQ(report.err, "");
  const Json plugins = report.json().at("plugins");
  const std::string page = fine({"doctor"}).out;
  for (const auto& [name, library] : libraries) {
    if (!std::filesystem::exists(build_root() / "lib/tenon/plugins" /
                                 ("libtenon_" + name + ".so"))) {
      GTEST_SKIP() << "The " << name << " plugin was left out of the build";
    }
    const Json plugin = find(plugins, "name", name);
    if (plugin.at("state") == "loaded") {
      EXPECT_THAT(page, ContainsRegex("device +" + name + ":0"));
      continue;
    }
    EXPECT_EQ(plugin.at("state"), "no_device") << plugin;
    const std::string reason = plugin.at("reason");
    EXPECT_THAT(reason, HasSubstr(library));
    EXPECT_THAT(plugin.at("advice").get<std::string>(), HasSubstr("install its driver"));
    EXPECT_THAT(page, AllOf(HasSubstr("Plugin " + name + ": no_device"), HasSubstr(reason)));
  }
}

TEST_F(Command, DoctorListsFilesThatAreNoPluginsTogether) {
  const TempDir strays;
  std::ofstream(strays.path() / "a\x1b.txt").put('a');
  std::ofstream(strays.path() / "b.txt").put('b');
  add_plugin(strays.path());
  EXPECT_THAT(fine({"doctor"}).out,
              ContainsRegex("Ignored\n  file [^\n]*/a.x1b.txt\n  file [^\n]*/b.txt\n  why "));
}

TEST_F(Command, DoctorShowsAPatchThatNoPluginHas) {
  environment_["TENON_PATCHES"] = "absentee";
  EXPECT_THAT(fine({"doctor"}).out, ContainsRegex("Error: [^\n]*absentee"));
}

TEST_F(Command, APluginsTextNeverReachesTheTerminalRaw) {
  add_unruly_plugin();
  environment_["TENON_LOG"] = "off";
  for (std::vector<std::string> words :
       std::vector<std::vector<std::string>>{{"devices"},
                                             {"doctor"},
                                             {"demo", "--device", "unruly:1"},
                                             {"explain", "add", "--device", "unruly:1"}}) {
    const Outcome plain = tenon(words);
    EXPECT_THAT(plain.out + plain.err, HasSubstr(kSpelledOut)) << words[0];
    EXPECT_TRUE(is_harmless(plain.out + plain.err)) << words[0];
    words.emplace_back("--json");
    const Outcome json = tenon(words);
    EXPECT_TRUE(is_harmless(json.out + json.err)) << words[0];
  }
  const Json device = find(fine({"devices", "--json"}).json().at("devices"), "id", "unruly:0");
  EXPECT_THAT(device.at("name").get<std::string>(), HasSubstr("name<\x1b[2J\n\xc2\x9b\ufffd"));
  EXPECT_THAT(fine({"devices"}).out, HasSubstr("1.5 GiB"));
}

TEST_F(Command, DemoChecksEveryDeviceAndCountsItsFallbacks) {
  const Json runs = fine({"demo", "--json"}).json().at("runs");
  const Json host = find(runs, "device", "host:0");
  const Json minimal = find(runs, "device", "minimal:0");
  EXPECT_EQ(host.at("ok"), true);
  EXPECT_EQ(host.at("host_fallbacks"), 0);
  EXPECT_EQ(minimal.at("ok"), true);
  EXPECT_EQ(minimal.at("dtype"), "bf16");
  EXPECT_GT(minimal.at("host_fallbacks"), 10);
  // With f32 throughout, there would be no error at all.
  EXPECT_GT(minimal.at("relative_error"), 1e-4);
  EXPECT_THAT(fine({"demo", "--device", "host"}).out, ContainsRegex("host:0 +bf16 .* 0 +ok\n$"));
}

TEST_F(Command, DemoFailsADeviceThatIsWrongOrGivesNanAndGoesOn) {
  add_unruly_plugin();
  for (const char* byte : {"0", "0xff"}) {
    environment_["UNRULY_BYTE"] = byte;
    const Outcome outcome = tenon({"demo", "--json", "--device", "unruly", "--device", "host"});
    EXPECT_EQ(outcome.code, 1);
    const Json runs = outcome.json().at("runs");
    EXPECT_EQ(runs.at(0).at("ok"), false);
    EXPECT_THAT(runs.at(0).at("reason").get<std::string>(), HasSubstr("differs from the host's"));
    EXPECT_EQ(runs.at(1).at("ok"), true);
  }
}

TEST_F(Command, DemoNeverSwapsAMissingDeviceOrKernelForTheHost) {
  environment_["TENON_FALLBACK"] = "error";
  for (const char* device : {"nowhere:0", "minimal:0"}) {
    const Outcome outcome = tenon({"demo", "--device", device});
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.out, ContainsRegex(std::string(device) + ".*FAILED: "));
  }
}

TEST_F(Command, ExplainSaysWhereACallRuns) {
  EXPECT_THAT(fine({"explain", "matmul", "--device", "host", "--dtype", "bf16"}).out,
              AllOf(HasSubstr("matmul(out: bf16[64, 256], a: bf16[64, 128]"), HasSubstr("chosen"),
                    HasSubstr("It runs on host:0.")));
  EXPECT_THAT(fine({"explain", "bitwise_not", "--device", "minimal"}).out,
              AllOf(HasSubstr("x: i32["), HasSubstr("It falls back to host:0")));
  EXPECT_EQ(fine({"explain", "fill", "--device", "minimal", "--json"}).json().at("runs_on"),
            "host:0");
  EXPECT_THAT(fine({"explain", "add", "--device", "host"}).out,
              ContainsRegex("portable +tenon_ops"));
  environment_["TENON_FALLBACK"] = "error";
  EXPECT_THAT(fine({"explain", "add", "--device", "minimal"}).out, HasSubstr("It does not run: "));
}

TEST_F(Command, ExplainFailsWithTheSchemasReason) {
  const Outcome outcome = tenon({"explain", "layer_norm", "--device", "host", "--dtype", "i8"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("`in`: expected dtype f16, bf16, f32 or f64, given i8"));
}

TEST_F(Command, NewNamesThePluginInEveryFile) {
  // A name that holds the template's own is replaced once.
  const Json made = fine({"new", "my_acme", "--json"}).json();
  const std::filesystem::path project = folder_.path() / "my_acme";
  EXPECT_THAT(read_text(project / "plugin.c"), HasSubstr(R"(.name = "my_acme")"));
  EXPECT_THAT(read_text(project / "tenon-location.cmake"), HasSubstr(build_root().string()));
  for (const std::string file : made.at("files")) {
    if (file == "tenon-location.cmake") continue;
    EXPECT_THAT(read_text(project / file),
                AllOf(Ne(""), Not(ContainsRegex("[^_]acme|my_my|n_acme"))));
  }
}

TEST_F(Command, NewOverwritesNothing) {
  std::filesystem::create_directory(folder_.path() / "empty");
  fine({"new", "empty"});
  std::ofstream(folder_.path() / "empty/device.c") << "mine";
  std::ofstream(folder_.path() / "file") << "mine";
  for (const char* name : {"empty", "file"}) {
    const Outcome outcome = tenon({"new", name});
    EXPECT_EQ(outcome.code, 2);
    EXPECT_THAT(outcome.err, HasSubstr("exists, and is not an empty folder"));
  }
  EXPECT_EQ(read_text(folder_.path() / "empty/device.c"), "mine");
  EXPECT_EQ(read_text(folder_.path() / "file"), "mine");
}

TEST_F(Command, RunPassesOnEachWordAsItIs) {
  const std::vector<std::string> command = {"printf", "<%s>",  "--json", "",
                                            "--",     "[a,b]", "devices"};
  for (std::vector<std::string> words :
       {std::vector<std::string>{"run"}, {"run", "--"}, {"run", "--device", "host"}}) {
    words.insert(words.end(), command.begin(), command.end());
    const Outcome outcome = fine(words);
    EXPECT_EQ(outcome.out, "<--json><><--><[a,b]><devices>");
    EXPECT_THAT(outcome.err, HasSubstr("PyTorch did not use Tenon"));
  }
}

TEST_F(Command, RunSetsTheDeviceAndRedirectsUnlessAskedOnlyToRegister) {
  const std::vector<std::string> words = {"run",      "--device",     "Minimal:0",  "--",
                                          "printenv", "TENON_DEVICE", "TENON_TORCH"};
  EXPECT_EQ(fine(words).out, "minimal:0\ncuda\n");
  environment_["TENON_TORCH"] = "Yes";
  EXPECT_EQ(fine(words).out, "minimal:0\non\n");
  environment_["TENON_TORCH"] = "gpu";
  EXPECT_EQ(tenon(words).code, 2);
}

TEST_F(Command, RunStartsNothingOnADeviceThatIsAbsent) {
  const Outcome outcome = tenon({"run", "--device", "minimal:7", "--", "echo", "started"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("minimal:7"));
}

TEST_F(Command, RunEndsWithTheCodeThatAShellWouldGive) {
  EXPECT_EQ(tenon({"run", "--", "sh", "-c", "exit 7"}).code, 7);
  EXPECT_EQ(tenon({"run", "--", "./absent"}).code, 127);
  EXPECT_EQ(tenon({"run", "--", folder_.path()}).code, 126);
  // A signal to `tenon` ends the command, and the account still follows.
  const Outcome ended = tenon({"run", "--json", "--", "sh", "-c", "kill $PPID; exec sleep 100"});
  EXPECT_EQ(ended.code, 128 + SIGTERM);
  EXPECT_EQ(ended.json().at("processes"), 0);
}

TEST(ExampleCalls, EveryStandardOperatorHasOneThatTheHostRuns) {
  check(tenon_ops_register());
  const Device host("host");
  const std::vector<Op> ops = Op::list();
  ASSERT_GT(ops.size(), 60U);
  for (const Op op : ops) {
    const std::string name = op.schema().name;
    if (name.starts_with("test::")) continue;
    const bool on_bits = name.starts_with("bitwise") || name.starts_with("shift");
    const tools::ExampleCall call(op, host, on_bits ? TENON_I32 : TENON_F32);
    EXPECT_EQ(Json::parse(op.explain(host, call.args())).at("runs_on"), "host:0") << call.text();
  }
}

TEST(ExampleCalls, OneThatCannotBeReadIsNamed) {
  const tenon_param param = {"x", TENON_ARG_TENSOR, TENON_PARAM_IN, "[4,"};
  const Op op = Op::define({TENON_SIZED(tenon_schema), .name = "test::garbled", .version = 1,
                            .params = &param, .param_count = 1});
  EXPECT_THAT([&] { const tools::ExampleCall call(op, Device("host"), TENON_F32); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("the example of `x`")));
}

}  // namespace
}  // namespace tenon::testing
