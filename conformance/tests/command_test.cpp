// The built command, with the real suite.
#include "conformance/tests/support.hpp"

namespace tenon::conform {
namespace {

class ConformCommand : public ::testing::Test {
 protected:
  Ended in_folder(const std::string& script) const {
    return run_bash("exec 2>&1; " + script, {.folder = folder_.path()});
  }

  testing::TempDir folder_;
  const std::string reference_ = conform_command("reference");
};

TEST_F(ConformCommand, WrongUseExitsWith2BeforeAnyCaseRuns) {
  const std::map<std::string, std::string> messages = {
      {conform_command(""), "needs a plugin"},
      {conform_command("") + " ./absent.so", "absent.so"},
      {conform_command("") + " no_such_plugin", "no_such_plugin"},
      {reference_ + " --device x", "--device"},
      {reference_ + " --filter MEM,EVNT", "EVNT"},
      {reference_ + " --seed -1", "--seed"},
      {reference_ + " --seed 0x10", "decimal digits"},
      {reference_ + " --seed 99999999999999999999", "--seed"},
      {reference_ + " --jobs 0", "--jobs"},
      {reference_ + " --timeout 0", "--timeout"},
      {reference_ + " --timeout nan", "--timeout"},
      {reference_ + " --list --html page", "--html"},
      {reference_ + " --expected-failures absent.txt", "absent.txt"},
      {reference_ + " --junit absent/report.xml", "absent/report.xml"},
      {reference_ + " --html .", "Is a directory"},
      {reference_ + " --html same --junit ./same", "also uses it"}};
  for (const auto& [command, message] : messages) {
    const Ended printed = in_folder(command);
    EXPECT_EQ(printed.code, 2) << command;
    EXPECT_THAT(printed.out, AllOf(::testing::StartsWith("tenon: "), HasSubstr(message)));
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

TEST_F(ConformCommand, ALeadingZeroDoesNotChangeANumber) {
  for (const auto& [text, seed] : {std::pair("010", 10), {"08", 8}, {"00", 0}}) {
    const Ended ended = run_bash(reference_ + " --filter MEM-1 --json --jobs 09 --seed " + text);
    ASSERT_EQ(ended.code, 0) << ended.err;
    EXPECT_THAT(ended.out, HasSubstr("\"seed\": " + std::to_string(seed) + ","));
  }
}

TEST_F(ConformCommand, AReportReplacesAnOldOneOnlyAfterARun) {
  const std::string old(100000, '!');
  std::ofstream(folder_.path() / "report.xml") << old;
  EXPECT_EQ(in_folder(reference_ + " --junit report.xml --filter typo").code, 2);
  EXPECT_EQ(read_text(folder_.path() / "report.xml"), old);
  EXPECT_EQ(in_folder(reference_ + " --junit report.xml --html page --filter MEM-1").code, 0);
  EXPECT_THAT(read_text(folder_.path() / "report.xml"), ::testing::EndsWith("</testsuites>\n"));
  EXPECT_THAT(read_text(folder_.path() / "page"), HasSubstr("<title>PASS: acme"));
  EXPECT_EQ(in_folder(reference_ + " --junit /dev/full --filter MEM-1").code, 1);
}

TEST_F(ConformCommand, AReportNeverReplacesAFileOfAnotherKind) {
  std::ofstream(folder_.path() / "device.c") << "int months_of_work;";
  const Ended printed = in_folder(reference_ + " --html device.c --filter MEM-1");
  EXPECT_EQ(printed.code, 2);
  EXPECT_THAT(printed.out, HasSubstr("device.c: it holds something other than a report"));
  EXPECT_EQ(read_text(folder_.path() / "device.c"), "int months_of_work;");
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(in_folder(reference_ + " --html page --filter MEM-1").code, 0);
}

TEST_F(ConformCommand, TakesAManifestAndAnInstalledName) {
  const auto library = testing::build_root() / "tests/faults/libtenon_reference.so";
  std::ofstream(folder_.path() / "acme.json") << Json{{"name", "acme"}, {"library", library}};
  for (const char* plugin : {" acme.json", " acme", " acme --device 1", " host"}) {
    const Ended printed =
        in_folder("TENON_PLUGIN_PATH=$PWD " + conform_command("") + plugin + " --filter MEM-1");
    EXPECT_EQ(printed.code, 0) << printed.out;
  }
}

TEST_F(ConformCommand, TheCommandOfAFailureRepeatsIt) {
  const auto failures = [](const std::string& command) {
    return Json::parse(run_bash(command + " --json").out)["cases"][0];
  };
  const Json first =
      failures(conform_command("copy_is_one_byte_short") + " --quick --seed 5 --filter MEM-3");
  EXPECT_THAT(first["failures"], Not(IsEmpty()));
  EXPECT_EQ(failures(first["command"])["failures"], first["failures"]);
}

// The host's streams and events are the core's, and these cases use them on the way.
TEST_F(ConformCommand, ACaseThatUsesAnEmulationIsNotTheVendors) {
  const std::string command = conform_command("") + " host --quick --filter THR-4 --json";
  const Json passed_by = Json::parse(run_bash(command).out)["summary"]["passed_by"];
  EXPECT_EQ(passed_by["vendor"], 0);
  EXPECT_GT(passed_by["emulated"], 0);
}

TEST_F(ConformCommand, ADeviceWithLittleMemoryPasses) {
  const Ended printed = in_folder("TENON_SIM=capacity=1M " + conform_command("") +
                                  " sim --quick --filter MEM,GRA-9,Shapes.sub");
  EXPECT_EQ(printed.code, 0) << printed.out;
  EXPECT_THAT(printed.out, HasSubstr("too little memory"));
}

TEST_F(ConformCommand, AMissingDriverCannotBeExcused) {
  const Ended printed = in_folder("echo DEV-1 >known; " + conform_command("driver_is_missing") +
                                  " --filter EXP-1,DEV-1 --expected-failures known");
  EXPECT_EQ(printed.code, 1);
  EXPECT_THAT(printed.out, AllOf(HasSubstr("no usable device"), HasSubstr("libacme.so.1")));
}

}  // namespace
}  // namespace tenon::conform
