// The runner, against a shell script that speaks the suite's protocol and misbehaves to order.
#include "conformance/runner/runner.hpp"

#include <csignal>
#include <tenon/helpers/guard.hpp>

#include "conformance/runner/hangs.hpp"
#include "conformance/tests/support.hpp"

namespace tenon::conform {
namespace {

// A case's body runs between its `start` and its `result`.
constexpr const char* kScript = R"sh(
cd "${0%/*}"
say() { local IFS=$'\t'; printf '%s\n' "$*" >&3; }
hang() { exec sleep 1000; }
while [[ $1 != --list && $1 != --describe && $1 != --run ]]; do shift; done
case $1 in
  --list) list ;;
  --describe) describe ;;
  --run)
    shift
    before
    for name; do
      outcome=passed worker=vendor
      say start "$name"
      "$name"
      say result "$name" $outcome $worker
      [[ $outcome != failed ]] || break
    done
    after ;;
esac
)sh";

class ScriptedRun : public ::testing::Test {
 protected:
  // Only a case that is meant to hang should have a short deadline.
  void add(const std::string& name, const std::string& rule, const std::string& body = ":",
           const std::string& deadline_and_overlap = "60000") {
    functions_ += name + "() { " + body + "; }\n";
    listing_ += "say case " + name + " " + rule + " " + deadline_and_overlap + "; ";
  }
  void add_hang(const std::string& name, const std::string& rule) { add(name, rule, "hang", "50"); }
  void define(const std::string& function, const std::string& body) {
    functions_ += function + "() { " + body + "; }\n";
  }
  void expect_failures(const std::string& text) {
    options_.expected_failures = folder_.path() / "known.txt";
    std::ofstream(options_.expected_failures) << text;
  }

  conform::Run go() {
    options_.suite = folder_.path() / "suite";
    std::ofstream(options_.suite) << "#!/bin/bash\n"
                                  << functions_ << "list() { " << listing_ << "}\n"
                                  << kScript;
    std::filesystem::permissions(options_.suite, std::filesystem::perms::owner_all);
    Progress progress(progress_, columns_);
    return run(options_, progress);
  }

  static std::vector<std::string> outcomes(const Report& report) {
    std::vector<std::string> names;
    names.reserve(report.cases.size());
    for (const Case& c : report.cases) names.emplace_back(name_of(c.outcome));
    return names;
  }

  // Of the processes whose numbers the script has put in the file "children".
  void expect_all_gone(int count) const {
    std::ifstream children(folder_.path() / "children");
    for (pid_t child = 0; children >> child; --count) EXPECT_NE(kill(child, 0), 0) << child;
    EXPECT_EQ(count, 0);
  }

  testing::TempDir folder_;
  Options options_ = {.plugin = "acme"};
  std::ostringstream progress_;
  size_t columns_ = 0;
  std::string listing_ = "say rule A-1 'The first rule'; ";
  std::string functions_ =
      "describe() { say plugin acme; say device acme:0; }; before() { :; }; after() { :; }\n";
};

TEST_F(ScriptedRun, ACrashOrAnExitFailsOneCaseAndTheRunGoesOn) {
  add("A.crash", "A-1", "say step 'copying 3 bytes'; echo last words; kill -SEGV $$");
  add("A.fine", "A-1");
  add("A.exit", "A-1", "exit 0");
  add("A.wrong", "A-1", "say failure 'byte 3' 7 8; outcome=failed");
  add("A.last", "A-1");
  const Report report = go().report;
  EXPECT_THAT(outcomes(report), ElementsAre("crashed", "passed", "crashed", "failed", "passed"));
  EXPECT_EQ(report.cases[0].breaches.at(0).what, "copying 3 bytes");
  EXPECT_THAT(report.cases[0].breaches.at(0).actual, HasSubstr("SIGSEGV"));
  EXPECT_EQ(report.cases[0].output, "last words\n");
  EXPECT_THAT(report.cases[2].breaches.at(0).actual, HasSubstr("exit code 0"));
  EXPECT_EQ(report.cases[3].breaches.at(0).expected, "7");
  EXPECT_FALSE(report.ok());
}

TEST_F(ScriptedRun, AProcessThatDiesBeforeAnyCaseFailsTheFirst) {
  define("before", "kill -ILL $$");
  add("A.one", "A-1");
  add("A.two", "A-1");
  EXPECT_THAT(outcomes(go().report), ElementsAre("crashed", "crashed"));
}

TEST_F(ScriptedRun, ACrashOrAHangAtExitFailsTheLastCase) {
  define("after", "kill -ABRT $$");
  add("A.one", "A-1");
  add("A.two", "A-1");
  EXPECT_THAT(outcomes(go().report), ElementsAre("passed", "crashed"));
  define("after", "hang");
  add("A.three", "A-1", ":", "200");
  EXPECT_THAT(outcomes(go().report), ElementsAre("passed", "passed", "timed_out"));
}

TEST_F(ScriptedRun, EndlessOutputNeitherFillsMemoryNorHoldsUpTheDeadline) {
  add("A.lines", "A-1", "exec yes", "200");
  add("B.records", "B-1", "exec yes $'failure\\tagain' >&3", "200");
  add("C.one_line", "C-1", "exec cat /dev/zero >&3", "200");
  const Report report = go().report;
  EXPECT_THAT(outcomes(report), ElementsAre("timed_out", "timed_out", "timed_out"));
  EXPECT_LT(report.cases[0].output.size(), 3000);
  EXPECT_LT(report.cases[1].breaches.size(), 20);
}

TEST_F(ScriptedRun, GrandchildrenThatHoldThePipesAreNotWaitedForAndDoNotSurvive) {
  add("A.child", "A-1", "sleep 1000 & echo $! >>children");
  add("A.daemon", "A-1", "setsid sleep 1000 & echo $! >>children");
  EXPECT_TRUE(go().report.ok());
  expect_all_gone(2);
}

TEST_F(ScriptedRun, AnInterruptionLeavesNoChildAndNoPass) {
  add("A.one", "A-1");
  add("A.two", "A-1", "sleep 1000 & echo $! $$ >>children; kill -TERM $PPID; hang");
  const auto [report, interruption] = go();
  EXPECT_EQ(interruption, SIGTERM);
  EXPECT_THAT(outcomes(report), ElementsAre("passed", "not_run"));
  EXPECT_THAT(report.problems, ElementsAre(HasSubstr("SIGTERM")));
  expect_all_gone(2);
}

TEST_F(ScriptedRun, APluginThatAlwaysHangsCostsAFewDeadlines) {
  for (int i = 0; i < 300; ++i) {
    add_hang("A.n" + std::to_string(i), "G" + std::to_string(i / 10) + "-1");
  }
  const Report report = go().report;
  EXPECT_EQ(report.count(Outcome::kTimedOut), HangLimit::kInARow);
  EXPECT_EQ(report.count(Outcome::kNotRun), 300 - HangLimit::kInARow);
  EXPECT_THAT(report.problems, ElementsAre(HasSubstr("296 cases were not run")));

  define("describe", "hang");
  options_.timeout = 0.05;
  EXPECT_EQ(go().report.count(Outcome::kTimedOut), 1);
}

TEST_F(ScriptedRun, HangsInOneGroupSpareTheOthersAndExpectedOnesDoNotCount) {
  for (const char* name : {"A.one", "A.two", "A.three"}) add_hang(name, "A-1");
  add("B.fine", "B-1");
  EXPECT_THAT(outcomes(go().report), ElementsAre("timed_out", "timed_out", "not_run", "passed"));
  expect_failures("A-1");
  const Report report = go().report;
  EXPECT_EQ(report.count(Outcome::kExpectedFailure), 3);
  EXPECT_TRUE(report.ok());
}

TEST_F(ScriptedRun, NoDeviceIsNeverAPass) {
  define("describe", "say plugin acme 1.0 /x no_device 'driver not found'");
  add("A.loads", "A-1");
  EXPECT_THAT(go().report.problems, ElementsAre("there is no usable device: driver not found"));
  define("describe", "say device acme:0; kill -BUS $$");
  EXPECT_THAT(go().report.problems, ElementsAre(HasSubstr("SIGBUS")));
}

TEST_F(ScriptedRun, ARunThatChecksNothingIsNeverAPass) {
  add("A.absent", "A-1", "outcome=skipped");
  add("A.quick", "A-1", "outcome=not_in_flight");
  EXPECT_THAT(go().report.problems, ElementsAre(HasSubstr("nothing was checked")));
  for (const char* filter : {"B", "A,B", "-A", "A,-A-1", ""}) {
    options_.filters = {filter};
    EXPECT_THROW(go(), Error) << filter;
  }
}

TEST_F(ScriptedRun, AnUnexpectedPassAndAnEntryThatNamesNothingAreFlagged) {
  add("A.broken", "A-1", "outcome=failed");
  add("A.mended", "A-1");
  add("A.absent", "A-1", "outcome=skipped");
  add("B.filtered", "B-1");
  options_.filters = {"A"};
  expect_failures("A.broken # ACME-1\nA.mended\nA.absent\nB.filtered\nA.typo\n");
  const Report report = go().report;
  EXPECT_THAT(outcomes(report), ElementsAre("expected_failure", "unexpected_pass", "skipped"));
  EXPECT_EQ(report.cases[0].reason, "ACME-1");
  EXPECT_THAT(report.problems, ElementsAre(HasSubstr("known.txt:5: A.typo names no case")));
}

TEST_F(ScriptedRun, WorkThatWasEmulatedOrFellBackIsNotTheVendors) {
  add("A.own", "A-1", "say work add f32 vendor passed; say work add f16 vendor passed");
  add("A.host", "A-1", "say work add f16 fallback passed; worker=fallback");
  add("A.core", "A-1", "worker=emulated");
  const Report report = go().report;
  using ::testing::Pair;
  EXPECT_THAT(report.passed_by(),
              ElementsAre(Pair("vendor", 1), Pair("portable", 0), Pair("decomposed", 0),
                          Pair("emulated", 1), Pair("fallback", 1)));
  EXPECT_EQ(report.grid.at("add").at("f32").worker(), "vendor");
  EXPECT_EQ(report.grid.at("add").at("f16").worker(), "fallback");
}

TEST_F(ScriptedRun, JobsOverlapOnlyTheCasesThatAllowIt) {
  // Each of the two waits for the other, and the third sees neither begun.
  add("A.left", "A-1", ": >left; until [[ -e right ]]; do sleep 0.01; done", "60000 1");
  add("A.alone", "A-1", "sleep 0.1; [[ ! -e left && ! -e right ]] || outcome=failed");
  add("A.right", "A-1", ": >right; until [[ -e left ]]; do sleep 0.01; done", "60000 1");
  options_.jobs = 3;
  EXPECT_THAT(outcomes(go().report), ElementsAre("passed", "passed", "passed"));
}

TEST_F(ScriptedRun, TheCommandOfACaseGivesBackItsArguments) {
  add("A.one", "A-1");
  options_ = {.command = "printargs", .plugin = "a b'$(c)\n\xff.so", .seed = 7, .quick = true};
  const std::string command = go().report.cases.at(0).command;
  EXPECT_EQ(run_bash("printargs() { printf '%s|' \"$@\"; }; " + command).out,
            "conform|" + options_.plugin + "|--filter|A.one|--seed|7|--quick|");
}

TEST_F(ScriptedRun, ProgressRedrawsOnlyOnATerminal) {
  add("A.one", "A-1", "outcome=failed");
  add("A.two", "A-1");
  go();
  EXPECT_THAT(progress_.str(), ::testing::StartsWith("[0/2] A-1 A.one\n[1/2] A-1 A.one: failed\n"));
  EXPECT_THAT(progress_.str(), Not(HasSubstr("\r")));
  columns_ = 12;
  go();
  EXPECT_THAT(progress_.str(), HasSubstr("\r\x1b[K[1/2] A-1 A\r\x1b[K"));
}

}  // namespace
}  // namespace tenon::conform
