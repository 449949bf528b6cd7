#include "conformance/suite/case.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <system_error>

#include "conformance/protocol.hpp"
#include "conformance/suite/settings.hpp"

namespace tenon::conform {
namespace {

constexpr int kBreachesShown = 4;
// With this a child says that it has sent the result of the case.
constexpr int kConcluded = 117;
constexpr std::array kWorkerNames = {protocol::kVendor, protocol::kPortable, protocol::kDecomposed,
                                     protocol::kEmulated, protocol::kFallback};

// Thrown to end a case that has neither passed nor failed.
struct Undecided {
  const char* outcome;
  std::string reason;
};

struct Running {
  const Case* which = nullptr;
  optest::Samples samples;
  Worker worker = Worker::kVendor;
  int breaches = 0;
  std::string step;
  int long_steps = 0;
};

struct Process {
  std::recursive_mutex mutex;
  Running running;
  Route route = kDirect;
  bool is_child = false;
};

// Never destroyed: some cases go on while the process exits.
Process& process() {
  static auto* const only = new Process;
  return *only;
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) _exit(1);  // Nobody is listening any more.
    if (written > 0) bytes.remove_prefix(written);
  }
}

[[noreturn]] void end_process(bool failed) {
  std::fflush(nullptr);
  _exit(process().is_child ? kConcluded : failed && settings().descriptor < 0 ? 1 : 0);
}

// It does not return from a failure, or in a child.
void conclude(const char* outcome, const std::string& reason = "") {
  const std::lock_guard lock(process().mutex);
  const Running& running = process().running;
  const bool failed = running.breaches > 0;
  send({protocol::kResult, running.which->name, failed ? protocol::kFailed : outcome,
        kWorkerNames[static_cast<size_t>(running.worker)], failed ? "" : reason});
  if (failed || process().is_child) end_process(failed);
}

// Gives what ended `body` early, if that was no failure.
Undecided run_body(const std::function<void()>& body) {
  try {
    body();
  } catch (const Undecided& undecided) {
    return undecided;
  } catch (const std::exception& error) {
    breach("a call of this case", "success", error.what());
  }
  return {};
}

uint64_t seed_for(const std::string& name) {
  uint64_t seed = settings().seed;
  for (const char c : name) seed = (seed ^ static_cast<uint8_t>(c)) * 0x100000001b3U;
  return seed;
}

class CaseTest : public ::testing::Test {
 public:
  explicit CaseTest(const Case* which) : which_(which) {}

 private:
  void TestBody() override {
    process().running = {which_, optest::Samples(seed_for(which_->name))};
    send({protocol::kStart, which_->name});
    const auto [outcome, reason] = run_body(which_->body);
    conclude(outcome != nullptr ? outcome : protocol::kPassed, reason);
    if (outcome != nullptr) GTEST_SKIP() << reason;
  }

  const Case* which_;
};

}  // namespace

std::vector<Case>& all_cases() {
  static auto* const cases = new std::vector<Case>;
  return *cases;
}

bool declare_case(const char* name, const CaseOptions& options, void (*body)()) noexcept {
  all_cases().push_back({name, options.rule, options.route, body, options.parallel, options.broad});
  if (options.core_rule != nullptr) {
    all_cases().push_back({std::string("Core") + name, options.core_rule, kCore, body});
  }
  return true;
}

void run_cases(const std::vector<const Case*>& cases) {
  process().route = cases[0]->route;
  for (const Case* which : cases) {
    if (which != cases[0] && (which->route != cases[0]->route || which->route == kAlone)) continue;
    const size_t dot = which->name.find('.');
    ::testing::RegisterTest(which->name.substr(0, dot).c_str(), which->name.c_str() + dot + 1,
                            nullptr, which->rule.c_str(), __FILE__, __LINE__,
                            [which] { return new CaseTest(which); });
  }
  if (settings().descriptor >= 0) {
    ::testing::TestEventListeners& listeners = ::testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
  }
  end_process(RUN_ALL_TESTS() != 0);
}

Route route() { return process().route; }

void take_core_route() { process().route = kCore; }

optest::Samples& samples() { return process().running.samples; }

void note_breach(const std::string& what, const std::string& expected, const std::string& actual) {
  const std::lock_guard lock(process().mutex);
  Running& running = process().running;
  if (++running.breaches > kBreachesShown) return;
  send({protocol::kFailure, what, expected, actual});
  ADD_FAILURE() << running.which->rule << ": " << what << "\nexpected: " << expected
                << "\n  actual: " << actual;
}

void breach(const std::string& what, const std::string& expected, const std::string& actual) {
  const std::lock_guard lock(process().mutex);
  note_breach(what, expected, actual);
  conclude(protocol::kFailed);
  end_process(true);
}

void skip(const std::string& reason) { throw Undecided{protocol::kSkipped, reason}; }

void not_in_flight(const std::string& reason) { throw Undecided{protocol::kNotInFlight, reason}; }

void abandon(const std::string& reason) {
  const std::lock_guard lock(process().mutex);
  conclude(protocol::kSkipped, reason);
  end_process(false);
}

void credit(Worker worker) {
  const std::lock_guard lock(process().mutex);
  process().running.worker = std::max(process().running.worker, worker);
}

void fill_cell(const std::string& op, optest::Dtype dtype, Worker worker, bool passed) {
  send({protocol::kWork, op, optest::name_of(dtype), kWorkerNames[static_cast<size_t>(worker)],
        passed ? protocol::kPassed : protocol::kFailed});
}

// A step that repeats is sent once, so a loop that never ends still meets its deadline.
void step(const char* text) {
  const std::lock_guard lock(process().mutex);
  Running& running = process().running;
  if (running.which == nullptr || running.long_steps > 0 || running.step == text) return;
  running.step = text;
  send({protocol::kStep, text});
}

LongStep::LongStep(const std::string& text) {
  const std::lock_guard lock(process().mutex);
  step(text.c_str());
  ++process().running.long_steps;
}

LongStep::~LongStep() {
  const std::lock_guard lock(process().mutex);
  --process().running.long_steps;
}

void send(const std::vector<std::string>& record) {
  const std::lock_guard lock(process().mutex);
  if (settings().descriptor >= 0) write_all(settings().descriptor, protocol::encode(record));
}

std::string ChildOutcome::ending() const {
  if (WIFEXITED(wait_status)) return absl::StrCat("exit status ", WEXITSTATUS(wait_status));
  return absl::StrCat("signal ", WTERMSIG(wait_status), " (", strsignal(WTERMSIG(wait_status)),
                      ")");
}

ChildOutcome in_child(const std::function<std::string()>& body) {
  // A file, where a pipe would stay open in any process that the plugin starts.
  const std::unique_ptr<FILE, int (*)(FILE*)> output(
      fdopen(memfd_create("output", MFD_CLOEXEC), "r+"), std::fclose);
  std::fflush(nullptr);
  const pid_t child = output != nullptr ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a process");
  if (child == 0) {
    process().is_child = true;
    const auto [outcome, reason] = run_body([&] { write_all(fileno(output.get()), body()); });
    if (outcome != nullptr || process().running.breaches > 0) conclude(outcome, reason);
    _exit(0);
  }
  ChildOutcome outcome;
  while (waitpid(child, &outcome.wait_status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(outcome.wait_status) && WEXITSTATUS(outcome.wait_status) == kConcluded) {
    end_process(true);
  }
  outcome.output.resize(lseek(fileno(output.get()), 0, SEEK_END));
  if (pread(fileno(output.get()), outcome.output.data(), outcome.output.size(), 0) < 0) {
    throw std::system_error(errno, std::generic_category(), "reading from a process");
  }
  return outcome;
}

}  // namespace tenon::conform
