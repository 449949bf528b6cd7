// The probe: deadlines, clashes, awkward plugins and programs, and cached verdicts.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <tenon/helpers/guard.hpp>
#include <thread>

#include "loader/interrupt.hpp"
#include "loader/spawn.hpp"
#include "loader/tests/sandbox.hpp"

namespace tenon::loader {
namespace {

class Probe : public Sandbox {
 protected:
  std::string driver_ = "driver=" + write_driver(root_ / "driver/libshared.so").string();
};

class Interrupt : public Probe {
 protected:
  // Interrupts `call` once a plugin has reached `event`.
  void interrupt_at(const std::string& event, const std::function<void()>& call) {
    std::function<bool()> reached = [&] {
      return read_text(root_ / "events").find(event) != event.npos;
    };
    exchange_interrupt_check(
        {[](void* ask) -> uint32_t { return (*static_cast<decltype(reached)*>(ask))(); },
         &reached});
    EXPECT_THAT(call,
                ::testing::Throws<Error>(::testing::Property(&Error::status, TENON_INTERRUPTED)));
    exchange_interrupt_check({});
  }

  // The phase goes on only once open_gate() has been called.
  std::string gated(const std::string& phase) const {
    return phase + ":meet party=100 room=" + (root_ / "gate").string();
  }
  void open_gate() const { write_text(root_ / "gate", std::string(100, '.')); }
};

using Clash = Probe;
using Verdict = Probe;

TEST_F(Probe, APluginThatHangsWhenOpenedMeetsTheDeadline) {
  add("good");
  search();  // Its verdict is cached, so a busy machine cannot make it late.
  for (const char* action : {"babble", "deaf", "hang", "stop"}) {
    add(action, std::string("load:") + action);
  }
  options_.probe_timeout = std::chrono::milliseconds(300);
  search();
  EXPECT_THAT(states(), ElementsAre("babble timed_out", "deaf timed_out", "good loaded",
                                    "hang timed_out", "stop timed_out"));
  EXPECT_THAT(plugin("hang").reason, HasSubstr("hang passed the deadline of 300 ms"));
  EXPECT_THAT(plugin("hang").advice, HasSubstr("TENON_PROBE_TIMEOUT_MS"));
}

TEST_F(Probe, ADriverThatHangsIsTriedOnce) {
  add("good");
  add("hang", "count:hang");
  search();
  start("good");
  options_.probe_timeout = std::chrono::milliseconds(2000);
  search();
  start("good");
  take_events();
  start("hang");
  EXPECT_THAT(states(), ElementsAre("good loaded", "hang timed_out"));
  EXPECT_THAT(plugin("hang").reason,
              HasSubstr("2000 ms while starting its driver. Drivers that were running: good"));
  const std::string events = take_events();
  EXPECT_EQ(events.find("probe hang count"), events.rfind("probe hang count"));
}

// Each waits for the other four, so one after another they would all be late.
TEST_F(Probe, ProbesRunSideBySide) {
  for (const char* phase : {"load", "count"}) {
    fs::remove_all(folder_);
    for (const char* name : {"a", "b", "c", "d", "e"}) {
      write_plugin(folder_ / ("libtenon_" + std::string(name) + phase + ".so"),
                   std::string("name=") + name + " " + phase +
                       ":meet party=5 room=" + (root_ / phase).string());
    }
    search_and_start();
    EXPECT_THAT(states(), ElementsAre("a loaded", "b loaded", "c loaded", "d loaded", "e loaded"));
  }
}

TEST_F(Probe, TrialsPastTheLimitOfHelpersWaitTheirTurn) {
  std::vector<Trial> trials(kMaxHelpers + 2, {{Action::kOpen, add("good")}});
  trials.back() = {{Action::kOpen, add("last")}};
  const auto outcomes =
      run_trials(options_.library_dir / "tenon/tenon-probe", trials, options_.probe_timeout);
  EXPECT_EQ(std::ranges::count(outcomes, "good", &Outcome::name), kMaxHelpers + 1);
  EXPECT_EQ(outcomes.back().name, "last");
}

TEST_F(Probe, PrintingForkingAndClosingDescriptorsConfuseNothing) {
  for (const std::string action : {"close", "daemon", "fork", "print"}) {
    add(action, std::string("entry:").append(action).append(" count:").append(action));
  }
  add("twin", "load:fork entry:fault");
  add("weak", "compile_status=3");
  search_and_start();
  EXPECT_THAT(states(), ElementsAre("close loaded", "daemon loaded", "fork loaded", "print loaded",
                                    "twin crashed", "weak loaded"));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("twin")));
}

// Orphans come to this process, so one that had been left alive would block the wait.
TEST_F(Probe, NoProcessIsLeftBehind) {
  add("acme", "entry:daemon");
  search();
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);

  options_.cache_dir.clear();
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  search();
  int status = 0;
  EXPECT_GT(wait(&status), 0);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_EQ(wait(nullptr), -1);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

TEST_F(Interrupt, LeavesNoProcessAndNoVerdict) {
  add("acme", "load:daemon " + gated("entry"));
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  interrupt_at("probe acme entry", [&] { search(); });
  EXPECT_GT(wait(nullptr), 0) << "the plugin's own child, which would block this if it were alive";
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  EXPECT_FALSE(fs::exists(options_.cache_dir));
  open_gate();
  search();
  EXPECT_THAT(states(), ElementsAre("acme loaded"));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Interrupt, GivesBackTheNameThatALoadHadTaken) {
  add("first", gated("entry"));
  open_gate();
  search();
  fs::remove(root_ / "gate");
  // It passes alone, and then waits in the probe that it shares with the first.
  const fs::path file = write_plugin(root_ / "late.so", "name=late");
  take_events();
  interrupt_at("probe first load", [&] { loader().load(file); });
  EXPECT_THAT(states(), ElementsAre("first loaded"));
  EXPECT_EQ(loader().find("late"), nullptr);
  open_gate();
  EXPECT_TRUE(loader().load(file).accepted());
}

TEST_F(Interrupt, MarksNoDriverAsStartedOrFailed) {
  add("bad", "count:fault");
  add("slow", gated("count"));
  search();
  interrupt_at("probe slow count", [&] { loader().start(loader().plugins()); });
  EXPECT_THAT(states(), ElementsAre("bad loaded", "slow loaded"));
  EXPECT_FALSE(plugin("bad").started || plugin("slow").started);
  open_gate();
  loader().start(loader().plugins());
  EXPECT_THAT(states(), ElementsAre("bad crashed", "slow loaded"));
}

TEST_F(Interrupt, OneThatReachesTheHelperIsNoCrash) {
  add("acme", "entry:ctrl_c count:ctrl_c");
  search_and_start();
  EXPECT_THAT(states(), ElementsAre("acme loaded"));
}

TEST_F(Probe, TheSignalIsKnownHoweverTheProgramTreatsItsChildren) {
  add("bad", "load:illegal");
  add("good");
  options_.cache_dir.clear();
  const auto reap = [](int) {
    const int saved = errno;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    errno = saved;
  };
  for (const auto handler : {SIG_IGN, +reap}) {
    struct sigaction action{};
    struct sigaction before{};
    action.sa_handler = handler;
    sigaction(SIGCHLD, &action, &before);
    search_and_start();
    sigaction(SIGCHLD, &before, nullptr);
    EXPECT_THAT(states(), ElementsAre("bad crashed", "good loaded"));
    EXPECT_THAT(plugin("bad").reason, HasSubstr("SIGILL"));
    EXPECT_THAT(plugin("good").notes, IsEmpty());
  }
}

TEST_F(Probe, ThreadsWithBlockedSignalsCanProbeAtOnce) {
  std::vector<std::jthread> threads;
  for (const char* name : {"a", "b", "c", "d"}) {
    Options options = options_;
    options.plugin_path = {add(name), add(std::string(name) + "_bad", "count:fault")};
    threads.emplace_back([options] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      Loader own(options);
      own.start(own.plugins());
      EXPECT_EQ(own.plugins().at(0)->devices.size(), 1U);
      EXPECT_THAT(own.plugins().at(1)->reason, HasSubstr("SIGSEGV"));
    });
  }
}

TEST_F(Probe, AProgramNeedsNoStandardStreams) {
  add("bad", "load:illegal");
  add("good");
  EXPECT_EQ(run_client("", "<&- >&- 2>&-"), "bad crashed\ngood loaded\n");
}

TEST_F(Probe, AChildForkedAfterTheSearchCanStartADriver) {
  add("acme");
  search();
  EXPECT_EXIT((start("acme"), _exit(static_cast<int>(plugin("acme").devices.size()) + 6)),
              ::testing::ExitedWithCode(7), "");
}

TEST_F(Probe, TheHelperIsFoundInAMovedInstall) {
  const fs::path helper = root_ / "moved here/lib/tenon/tenon-probe";
  fs::create_directories(helper.parent_path());
  fs::copy_file(options_.library_dir / "tenon/tenon-probe", helper);
  for (const auto& library : fs::directory_iterator(options_.library_dir)) {
    std::error_code exists;
    fs::create_symlink(library, root_ / "moved here/lib" / library.path().filename(), exists);
  }
  options_.library_dir = root_ / "moved here/lib";
  add("bad", "load:illegal");
  search();
  EXPECT_THAT(states(), ElementsAre("bad crashed"));
}

TEST_F(Probe, WithoutItsHelperTheLoaderWorksAndSaysSo) {
  add("acme");
  write_plugin(folder_ / "libtenon_copy.so", "name=acme");
  add("newer", "major=99");
  options_.library_dir = root_ / "lib";
  const auto expect_note = [&](const char* cause) {
    warnings_.clear();
    search_and_start();
    EXPECT_THAT(states(), ElementsAre("acme loaded", "acme shadowed", "newer rejected"));
    EXPECT_EQ(plugin("acme").devices.size(), 1U);
    EXPECT_THAT(
        plugin("acme").notes,
        ElementsAre(AllOf(HasSubstr("lib/tenon/tenon-probe did not run"), HasSubstr(cause))));
    EXPECT_THAT(warnings_, Contains(HasSubstr(cause)));
    EXPECT_FALSE(fs::exists(options_.cache_dir));
  };
  expect_note("No such file");
  const fs::path helper =
      write_text(root_ / "lib/tenon/tenon-probe", "#!/bin/sh\necho no libfoo\n");
  expect_note("Permission denied");
  fs::permissions(helper, fs::perms::owner_all);
  expect_note("no libfoo");
}

TEST_F(Probe, NoLoaderStartsInsideTheHelper) {
  const ScopedVariable inside(kInsideProbe, "1");
  EXPECT_THROW(search(), Error);
}

TEST_F(Probe, ADriverThatWillNotStartTwiceCostsNoOtherPlugin) {
  add("bad", "count:fault");
  add("first", "count:exclusive lock=" + (root_ / "lock").string());
  add("second");
  search();
  start("first");
  loader().start(loader().plugins());
  EXPECT_THAT(states(), ElementsAre("bad crashed", "first loaded", "second loaded"));
  EXPECT_THAT(plugin("second").notes, ElementsAre(HasSubstr("first was killed by SIGABRT")));
}

TEST_F(Clash, TwoLibrariesThatCannotBothBeOpenAreNamed) {
  add("a");
  add("b", "load:driver " + driver_);
  add("c");
  add("d", "load:driver " + driver_);
  add("e");
  options_.plugin_path.push_back(write_plugin(root_ / "more/libtenon_d.so", "name=d"));
  search();
  EXPECT_THAT(states(),
              ElementsAre("a loaded", "b loaded", "c loaded", "d crashed", "e loaded", "d loaded"));
  EXPECT_THAT(loader().plugins().at(3)->reason,
              AllOf(HasSubstr("d clashes with b,"), HasSubstr("registered more than once")));
  EXPECT_THAT(loader().plugins().at(3)->advice, HasSubstr("TENON_DISABLE=b"));
}

TEST_F(Clash, TwoCompilersStartedTogetherAreNamed) {
  add("a");
  add("b", "compile:driver " + driver_);
  add("c", "compile:driver " + driver_);
  add("d");
  search_and_start();
  EXPECT_THAT(states(), ElementsAre("a loaded", "b loaded", "c crashed", "d loaded"));
  EXPECT_THAT(plugin("c").reason,
              AllOf(HasSubstr("c clashes with b,"), HasSubstr("while compiling a kernel")));
}

TEST_F(Clash, TheDriverThatIsRunningStaysWhateverIsCached) {
  add("a", "count:driver " + driver_);
  add("b", "count:driver devices=0 " + driver_);
  search();
  start("b");
  start("a");
  EXPECT_THAT(states(), ElementsAre("a crashed", "b no_device"));
  EXPECT_THAT(plugin("a").reason, HasSubstr("a clashes with b,"));
}

TEST_F(Clash, APluginLoadedLaterIsTriedWithWhatIsRunning) {
  add("early", "compile:driver " + driver_);
  const fs::path late = write_plugin(root_ / "late.so", "name=late entry:driver " + driver_);
  search_and_start();
  EXPECT_THROW(loader().load(late), Error);
  EXPECT_THAT(plugin("late").reason, HasSubstr("late clashes with early,"));
}

TEST_F(Verdict, AWarmStartSpawnsNothingAndStillCountsTheDevices) {
  add("acme", "count_file=" + write_text(root_ / "devices", "..").string());
  add("none", "count_status=5");
  EXPECT_TRUE(probes());
  write_text(root_ / "devices", "...");
  const ScopedVariable unread("NOBODY_READS_THIS", "1");
  EXPECT_FALSE(probes());
  EXPECT_EQ(plugin("acme").devices.size(), 3U);
}

TEST_F(Verdict, AFailureIsNeverCached) {
  add("acme", "count:fault");
  EXPECT_TRUE(probes());
  EXPECT_TRUE(probes());
}

TEST_F(Verdict, IsDroppedWhenThePluginChangesEvenWithItsSizeAndTime) {
  const fs::path path = add("acme", "load:nothing");
  EXPECT_EQ(run_client(""), "acme loaded\n");
  const auto time = fs::last_write_time(path);
  std::fstream(path).seekp(static_cast<int64_t>(read_text(path).find("load:nothing")))
      << "load:illegal";
  fs::last_write_time(path, time);
  EXPECT_EQ(run_client(""), "acme crashed\n");
}

TEST_F(Verdict, IsDroppedWhenALibraryThatTheDriverLoadedChanges) {
  add("acme", "count:driver put_away " + driver_);
  EXPECT_TRUE(probes());
  EXPECT_FALSE(probes());
  write_driver(root_ / "driver/libshared.so");
  EXPECT_TRUE(probes());
}

TEST_F(Verdict, IsNotKeptIfALibraryChangedDuringTheProbe) {
  add("acme", "count:driver count:touch " + driver_);
  EXPECT_TRUE(probes());
  EXPECT_TRUE(probes());
}

TEST_F(Verdict, ADriverThatBuildsALibraryTheFirstTimeIsWarmTheSecond) {
  const fs::path built = write_driver(root_ / "built.so");
  add("acme", "compile:install compile:driver new=" + built.string() + " " + driver_);
  EXPECT_TRUE(probes());
  EXPECT_FALSE(probes());
}

TEST_F(Verdict, IsDroppedWhenTheLinkerWouldFindAnotherLibrary) {
  write_plugin(folder_ / "libtenon_acme.so", "name=acme", "dependent.so");
  write_driver(root_ / "second/libfixture_driver.so");
  const std::string path = "LD_LIBRARY_PATH=" + (root_ / "extra").string();
  const auto probed = [&](const std::string& variables, const std::string& report) {
    EXPECT_EQ(run_client(variables), report);
    return take_events().find("probe ") != std::string::npos;
  };
  EXPECT_TRUE(probed("", "acme loaded\n"));
  EXPECT_TRUE(probed(path, "acme loaded\n"));
  EXPECT_FALSE(probed(path, "acme loaded\n"));
  write_driver(root_ / "extra/libfixture_driver.so");
  EXPECT_TRUE(probed(path, "acme loaded\n"));
  EXPECT_FALSE(probed("", "acme loaded\n"));
  write_driver(root_ / "first/libfixture_driver.so");
  EXPECT_TRUE(probed("", "acme loaded\n"));
}

TEST_F(Verdict, EachValueOfAVariableThatTheDriverReadsHasItsOwn) {
  add("acme", "count:driver driver_from=ACME_DRIVER");
  EXPECT_TRUE(probes());
  {
    const ScopedVariable chosen("ACME_DRIVER", (root_ / "driver/libshared.so").c_str());
    EXPECT_TRUE(probes());
    EXPECT_FALSE(probes());
  }
  EXPECT_FALSE(probes());
}

TEST_F(Verdict, IsDroppedWhenAListOfDriversChanges) {
  const ScopedVariable vendors("ACME_VENDORS", (root_ / "vendors").c_str());
  const fs::path entry = write_text(root_ / "vendors/a.icd", "liba.so");
  add("acme", "count:list list_from=ACME_VENDORS");
  EXPECT_TRUE(probes());
  EXPECT_FALSE(probes());
  std::ofstream(entry, std::ios::app) << ".1";
  EXPECT_TRUE(probes());
  write_text(root_ / "vendors/b.icd", "libb.so");
  EXPECT_TRUE(probes());
}

TEST_F(Verdict, TroubleWithTheCacheCostsOnlyAProbe) {
  add("acme");
  EXPECT_TRUE(probes());
  for (const auto& entry : fs::directory_iterator(options_.cache_dir)) {
    fs::resize_file(entry, entry.file_size() - 1);
  }
  EXPECT_TRUE(probes());
  EXPECT_FALSE(probes());
  options_.cache_dir = write_text(root_ / "file", "") / "cache";
  EXPECT_TRUE(probes());
  EXPECT_THAT(states(), ElementsAre("acme loaded"));
  EXPECT_THAT(warnings_, IsEmpty());
}

}  // namespace
}  // namespace tenon::loader
