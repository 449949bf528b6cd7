#include "conformance/runner/process.hpp"

#include <absl/strings/str_split.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <tenon/helpers/guard.hpp>
#include <thread>

namespace tenon::conform {
namespace {

using loader::Descriptor;
using namespace std::chrono_literals;

// A process that is stuck inside a driver may never die. It is left to init.
constexpr auto kPatienceWithTheKilled = 5s;

int checked(int result, const char* call) {
  if (result < 0) throw Error(TENON_FAILED, call + (" failed: " + loader::error_text(errno)));
  return result;
}

// The reading end and the writing end. Neither is one of the numbers that the child's go by.
std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const auto moved_up = [](const Descriptor& end) {
    const int least = Process::kRecordDescriptor + 1;
    return Descriptor(checked(fcntl(end.get(), F_DUPFD_CLOEXEC, least), "fcntl"));
  };
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  fcntl(reading.get(), F_SETFL, O_NONBLOCK);
  return {moved_up(reading), moved_up(writing)};
}

// All that the pipe holds, and no more, so that an endless writer holds up no deadline.
std::string drain(Descriptor& pipe) {
  if (pipe.get() < 0) return "";
  std::string bytes(std::max(fcntl(pipe.get(), F_GETPIPE_SZ), 1), '\0');
  const ssize_t count = ::read(pipe.get(), bytes.data(), bytes.size());
  if (count == 0) pipe = Descriptor();
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

// Unlike posix_spawn, fork lets the child ask to die with a runner that is itself killed.
[[noreturn]] void become_child(char* const* arguments, pid_t runner, int records, int printing,
                               bool may_dump_core) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != runner) _exit(1);
  dup2(printing, STDOUT_FILENO);
  dup2(printing, STDERR_FILENO);
  dup2(records, Process::kRecordDescriptor);
  close(STDIN_FILENO);
  open("/dev/null", O_RDONLY);
  const rlimit no_core{};
  if (!may_dump_core) setrlimit(RLIMIT_CORE, &no_core);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execv(arguments[0], arguments);
  loader::write_all(STDERR_FILENO, loader::error_text(errno));
  _exit(127);
}

// False if it would not die.
bool kill_and_reap(pid_t child) {
  kill(child, SIGKILL);
  kill(-child, SIGKILL);
  const auto limit = Clock::now() + kPatienceWithTheKilled;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    if (Clock::now() > limit) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

std::set<pid_t> own_children() {
  std::ifstream list("/proc/thread-self/children");
  std::set<pid_t> children;
  for (pid_t child = 0; list >> child;) children.insert(child);
  return children;
}

}  // namespace

Process::Process(std::vector<std::string> arguments, bool may_dump_core) {
  if (access(arguments[0].c_str(), X_OK) != 0) {
    throw Error(TENON_FAILED, "cannot run " + arguments[0] + ": " + loader::error_text(errno));
  }
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  auto [records, their_records] = make_pipe();
  auto [printing, their_printing] = make_pipe();
  records_ = std::move(records);
  printing_ = std::move(printing);
  const pid_t runner = getpid();
  id_ = checked(fork(), "fork");
  if (id_ == 0) {
    become_child(pointers.data(), runner, their_records.get(), their_printing.get(), may_dump_core);
  }
}

// It has not been reaped, so its number is still its own and its group's.
Process::~Process() { kill_and_reap(id_); }

std::vector<protocol::Record> Process::read() {
  // In this order, all that it wrote before it ended is read.
  siginfo_t end{};
  if (waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) end_ = end;
  std::vector<std::string> lines = absl::StrSplit(unfinished_line_ + drain(records_), '\n');
  output_ += drain(printing_);
  output_.erase(0, output_.size() - std::min(output_.size(), kOutputBytes + 1));

  unfinished_line_ = lines.back().substr(0, protocol::kMaxLineBytes);
  lines.pop_back();
  std::vector<protocol::Record> records(lines.size());
  std::ranges::transform(lines, records.begin(), protocol::decode);
  return records;
}

std::string Process::output() const {
  return output_.size() > kOutputBytes ? "..." + output_.substr(1) : output_;
}

Supervision::Supervision() : earlier_children_(own_children()) {
  sigset_t noted;
  sigemptyset(&noted);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&noted, number);  // As under nohup.
  }
  signal(SIGCHLD, SIG_DFL);  // If it were ignored, children would leave no exit status.
  sigaddset(&noted, SIGCHLD);
  signals_ = Descriptor(checked(signalfd(-1, &noted, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
  sigprocmask(SIG_BLOCK, &noted, &old_mask_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Supervision::~Supervision() {
  // Each one that dies may leave orphans in its turn.
  for (bool found = true; found;) {
    found = false;
    for (const pid_t child : own_children()) {
      if (earlier_children_.contains(child)) continue;
      if (!kill_and_reap(child)) earlier_children_.insert(child);
      found = true;
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  wait({}, Clock::now());  // A second Ctrl-C must not cost the reports.
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Supervision::wait(std::span<const Process* const> processes, Clock::time_point limit) {
  std::vector<pollfd> sources = {{signals_.get(), POLLIN}};
  for (const Process* process : processes) {
    sources.push_back({process->records_.get(), POLLIN});
    sources.push_back({process->printing_.get(), POLLIN});
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now());
  poll(sources.data(), sources.size(), static_cast<int>(std::clamp(left, 0ms, 1000ms).count()));
  for (signalfd_siginfo noted{}; ::read(signals_.get(), &noted, sizeof(noted)) > 0;) {
    if (noted.ssi_signo != SIGCHLD) interruption_ = static_cast<int>(noted.ssi_signo);
  }
}

}  // namespace tenon::conform
