// How the machine's compiler is found, and when it is run.
#include <gmock/gmock.h>

#include <fstream>

#include "tests/support/process.hpp"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class HostCompiler : public ::testing::Test {
 protected:
  HostCompiler() { std::filesystem::create_directory(temporary_); }

  Ended run(std::vector<std::string> words, ChildOptions options) const {
    words[0] = build_root() / "bin" / words[0];
    options.variables.insert({{"TENON_DISABLE", "cuda,hip,level_zero,opencl"},
                              {"TENON_CACHE_DIR", folder_.path() / "cache"},
                              {"TMPDIR", temporary_}});
    return run_program(words, options);
  }
  Ended run_user_kernel(const std::string& setting) const {
    return run({"tenon-user-kernel"}, {{{"TENON_HOST_COMPILER", setting}}});
  }

  // A compiler that leaves a mark when it runs.
  std::string script(const std::string& line) const {
    const std::filesystem::path file = folder_.path() / "my cc";
    std::ofstream(file) << "#!/bin/sh\n: > " << mark_ << "\n" << line << "\n";
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    return file;
  }
  bool has_run() const { return std::filesystem::remove(mark_); }

  const TempDir folder_;
  const std::filesystem::path temporary_ = folder_.path() / "a $folder";
  const std::filesystem::path mark_ = folder_.path() / "ran";
};

TEST_F(HostCompiler, RunsOnlyForAUsersKernelThatItHasNotBuilt) {
  const std::string compiler = script("exec cc \"$@\"");
  EXPECT_EQ(run({"tenon", "demo"}, {{{"TENON_HOST_COMPILER", compiler}}}).code, 0);
  EXPECT_FALSE(has_run());
  EXPECT_EQ(run_user_kernel(compiler).code, 0);
  EXPECT_TRUE(has_run());
  EXPECT_EQ(run_user_kernel(" \"" + compiler + "\"\r").code, 0);
  EXPECT_FALSE(has_run());
  EXPECT_EQ(run_user_kernel(script("exec cc \"$@\" # A later release.")).code, 0);
  EXPECT_TRUE(has_run());
  EXPECT_TRUE(std::filesystem::is_empty(temporary_));
}

TEST_F(HostCompiler, OneThatFailsOrIsKilledIsReportedAndLeavesNoFile) {
  EXPECT_THAT(run_user_kernel(script("echo out of order >&2; exit 1")).err,
              HasSubstr("out of order"));
  EXPECT_THAT(run_user_kernel(script("exit 0")).err, HasSubstr("no output and no message"));
  EXPECT_THAT(run_user_kernel(script("kill -KILL $$")).err, HasSubstr("ended by signal 9"));
  EXPECT_TRUE(std::filesystem::is_empty(temporary_));
}

TEST_F(HostCompiler, WithoutOneStandardOperatorsRunAndTheRestSaysWhatToInstall) {
  const ChildOptions bare = {{{"PATH", temporary_}, {"TENON_HOST_COMPILER", ""}}};
  EXPECT_EQ(run({"tenon", "demo"}, bare).code, 0);
  EXPECT_THAT(run({"tenon", "doctor"}, bare).out, HasSubstr("Install GCC or Clang"));
  EXPECT_THAT(run({"tenon-user-kernel"}, bare).out, HasSubstr("Install GCC or Clang"));
}

TEST_F(HostCompiler, TheSettingIsReadAsPeopleTypeIt) {
  const auto doctor = [&](const char* setting) {
    return run({"tenon", "doctor"}, {{{"TENON_HOST_COMPILER", setting}}}).out;
  };
  for (const char* setting : {"On", " 'cc' ", "CC", "cc -g;", "\"env cc\"\r"}) {
    EXPECT_THAT(doctor(setting), Not(HasSubstr("host:0: compiler is absent"))) << setting;
  }
  EXPECT_THAT(doctor(" OFF\r"),
              HasSubstr("host:0: compiler is absent: TENON_HOST_COMPILER turns it off"));
  EXPECT_THAT(doctor("no-such-cc"), HasSubstr("TENON_HOST_COMPILER: expected"));
}

}  // namespace
}  // namespace tenon::testing
