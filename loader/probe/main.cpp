// tenon-probe: runs one trial (loader/trial.hpp) and says what became of it.
//
// This process only supervises: a child of its own, the worker, runs the plugins. So the exit
// status is known however the user's program treats SIGCHLD, and the worker is cleared away even if
// that program dies first.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <system_error>

#include "loader/ending.hpp"
#include "loader/files.hpp"
#include "loader/probe/worker.hpp"

namespace tenon::loader {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr size_t kOutputBytes = 1024;
constexpr milliseconds kHeartbeat{1000};

int check(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// Every descriptor but the first three. Kernels before 5.9 leave them open, which does no harm.
void close_inherited() {
#ifdef SYS_close_range
  syscall(SYS_close_range, 3U, ~0U, 0U);
#endif
}

void isolate_worker(pid_t supervisor, int output) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  close_inherited();
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // A sanitizer's handlers would turn these into an exit code.
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) signal(number, SIG_DFL);
  // Some programs pass a Ctrl-C on to every descendant. The loader decides whether to go on.
  signal(SIGINT, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

class Supervisor {
 public:
  Supervisor(const Trial& trial, milliseconds timeout) : steps_(trial.size()), timeout_(timeout) {
    void* shared =
        mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) check(-1, "mmap");
    progress_ = new (shared) Progress;
    progress_->since = Clock::now();

    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    signals_ = Descriptor(check(signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "pipe");
    output_ = Descriptor(ends[0]);
    const Descriptor input(ends[1]);
    fcntl(output_.get(), F_SETFL, O_NONBLOCK);

    const pid_t supervisor = getpid();
    worker_ = check(fork(), "fork");
    if (worker_ == 0) {
      isolate_worker(supervisor, input.get());
      run_worker(trial, *progress_);
    }
  }

  Outcome watch() {
    auto next_heartbeat = Clock::now() + kHeartbeat;
    while (!ended() && !abandoned_ && Clock::now() < deadline()) {
      wait(std::min(deadline(), next_heartbeat));
      if (Clock::now() < next_heartbeat) continue;
      write_all(STDOUT_FILENO, "\n");
      next_heartbeat = Clock::now() + kHeartbeat;
    }
    Outcome outcome = conclude();

    // The worker has not been reaped, so its number is still its own and its group's.
    kill(worker_, SIGKILL);
    kill(-worker_, SIGKILL);
    // One that is stuck inside the kernel is left to init.
    const auto patience = Clock::now() + kHeartbeat;
    while (waitpid(worker_, nullptr, WNOHANG) == 0 && Clock::now() < patience) wait(patience);
    return outcome;
  }

 private:
  Clock::time_point deadline() const { return progress_->since.load() + timeout_; }

  bool ended() {
    return waitid(P_PID, worker_, &end_, WEXITED | WNOHANG | WNOWAIT) == 0 && end_.si_pid != 0;
  }

  // Until `limit`, or until the worker prints or ends, or the loader hangs up.
  void wait(Clock::time_point limit) {
    std::array<pollfd, 3> sources = {{{signals_.get(), POLLIN},
                                      {output_.get(), POLLIN},
                                      {abandoned_ ? -1 : STDOUT_FILENO, POLLRDHUP}}};
    const auto left = std::chrono::ceil<milliseconds>(limit - Clock::now()).count();
    poll(sources.data(), sources.size(), static_cast<int>(std::max<int64_t>(left, 0)));
    signalfd_siginfo signal{};
    if (sources[0].revents != 0 && read(signals_.get(), &signal, sizeof(signal)) < 0) return;
    if (sources[1].revents != 0) read_output();
    abandoned_ = abandoned_ || sources[2].revents != 0;
  }

  // One read empties a pipe, and a plugin that prints for ever must not hold up the deadline.
  void read_output() {
    static std::array<char, 65536> buffer;
    const ssize_t count = read(output_.get(), buffer.data(), buffer.size());
    if (count == 0) output_ = Descriptor();
    if (count <= 0) return;
    printed_.append(buffer.data(), count);
    printed_.erase(0, printed_.size() - std::min(printed_.size(), kOutputBytes));
  }

  Outcome conclude() {
    const size_t bytes = std::min(progress_->outcome_bytes.load(), progress_->outcome.size());
    if (auto outcome = decode_outcome({progress_->outcome.data(), bytes}, steps_)) return *outcome;
    const bool crashed = ended();
    read_output();
    return {.kind = crashed ? Outcome::kCrashed : Outcome::kTimedOut,
            .step = progress_->step,
            .actor = progress_->actor,
            .action = progress_->action,
            .reason = crashed
                          ? describe_end(end_)
                          : "passed the deadline of " + std::to_string(timeout_.count()) + " ms",
            .output = printed_};
  }

  size_t steps_;
  milliseconds timeout_;
  Progress* progress_ = nullptr;
  Descriptor signals_;
  Descriptor output_;
  pid_t worker_ = 0;
  siginfo_t end_{};
  std::string printed_;
  bool abandoned_ = false;
};

// Empty unless the arguments are those of loader/trial.hpp.
Trial parse_trial(int count, char** arguments) {
  if (count % 2 == 0 || count < 5 || arguments[1] != kProtocol) return {};
  Trial trial;
  for (int i = 3; i < count; i += 2) {
    const std::string_view word = arguments[i];
    const Action action = word == action_word(Action::kOpen) ? Action::kOpen : Action::kStart;
    if (word != action_word(action)) return {};
    trial.push_back({action, arguments[i + 1]});
  }
  return trial;
}

}  // namespace
}  // namespace tenon::loader

int main(int count, char** arguments) {
  using namespace tenon::loader;
  const Trial trial = parse_trial(count, arguments);
  if (trial.empty()) {
    std::fputs(
        "tenon-probe is run by the libtenon.so that it was built with. Try `tenon doctor`.\n",
        stderr);
    return 2;
  }
  close_inherited();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);

  write_all(STDOUT_FILENO, kGreeting);
  Outcome outcome;
  try {
    outcome = Supervisor(trial, milliseconds(std::strtoll(arguments[2], nullptr, 10))).watch();
  } catch (const std::system_error& error) {
    outcome.reason = error.what();
  }
  _exit(write_all(STDOUT_FILENO, encode(outcome)) ? 0 : 1);
}
