#include "loader/spawn.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <thread>

#include "loader/files.hpp"
#include "loader/interrupt.hpp"

namespace tenon::loader {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// The helper keeps the deadline itself. This much longer without a word, it is stuck too.
constexpr milliseconds kGrace{3000};
// How long a helper that is no longer wanted has to clear away its worker.
constexpr milliseconds kTimeToLeave{400};
constexpr size_t kMaxReplyBytes = size_t{1} << 23;

constexpr std::array<std::string_view, 4> kLinkerVariables = {
    "LD_LIBRARY_PATH=", "LD_PRELOAD=", "LD_AUDIT=", "GLIBC_TUNABLES="};

bool steers_linker(std::string_view entry) {
  return std::ranges::any_of(kLinkerVariables, [&](auto name) { return entry.starts_with(name); });
}

std::vector<std::string> helper_environment() {
  std::vector<std::string> entries = linker_variables();
  entries.push_back(std::string(kInsideProbe) + "=1");
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!steers_linker(*entry)) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Unlike fork, posix_spawn is safe among threads and runs no driver's fork handlers.
int spawn(pid_t& process, char* const* arguments, char* const* environment, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // In a group of its own, the Ctrl-C that the user's program handles is not a plugin's crash. One
  // that comes before it has left ours stays blocked.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  const int error =
      posix_spawn(&process, arguments[0], &actions, &attributes, arguments, environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// One run of the helper.
class Helper {
 public:
  Helper(const std::string& program, const Trial& trial, milliseconds timeout,
         char* const* environment)
      : last_(trial.back().action), steps_(trial.size()), patience_(timeout + kGrace) {
    std::vector<std::string> arguments = {program, std::string(kProtocol),
                                          std::to_string(timeout.count())};
    for (const Step& step : trial) {
      arguments.emplace_back(action_word(step.action));
      arguments.push_back(step.library);
    }
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      error_ = errno;
      return;
    }
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    error_ = spawn(process_, pointers_to(arguments).data(), environment, theirs.get());
  }

  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  ~Helper() {
    if (error_ != 0) return;
    if (!answered_) {
      // Killed at once, it would leave behind what its worker has started.
      const Clock::time_point limit = ask_to_stop() + kTimeToLeave;
      while (running() && Clock::now() < limit) std::this_thread::sleep_for(milliseconds(1));
    }
    if (!running()) return;
    if (!answered_) kill(process_, SIGKILL);
    while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  // Tells it to give up. Gives the time when it was first told.
  Clock::time_point ask_to_stop() {
    shutdown(socket_.get(), SHUT_RDWR);
    return dismissed_ = std::min(dismissed_, Clock::now());
  }

  Outcome outcome() {
    if (error_ != 0) return {.reason = error_text(error_)};
    // The answer says when it is whole. The end of the stream would come late if another thread
    // had forked while the helper's end was open here.
    while (receive()) {
      const size_t greeting = reply_.find(kGreeting);
      if (greeting == std::string::npos) continue;
      const size_t begin = reply_.find_first_not_of('\n', greeting + kGreeting.size());
      if (begin == std::string::npos) continue;
      if (auto answer = decode_outcome(std::string_view(reply_).substr(begin), steps_)) {
        answered_ = true;
        return *answer;
      }
    }
    if (reply_.find(kGreeting) == std::string::npos) {
      const std::string said = reply_.substr(0, std::min<size_t>(reply_.find('\n'), 1024));
      return {.reason = said.empty() ? "it gave no answer" : said};
    }
    return {.kind = silent_ ? Outcome::kTimedOut : Outcome::kCrashed,
            .step = steps_ - 1,
            .actor = steps_ - 1,
            .action = last_,
            .reason = silent_ ? "stalled the probe's helper" : "ended the probe's helper"};
  }

 private:
  // The user's program may ignore SIGCHLD or reap every child, so waitpid may find none.
  bool running() const { return waitpid(process_, nullptr, WNOHANG) == 0; }

  // False when no more will come.
  bool receive() {
    while (reply_.size() < kMaxReplyBytes) {
      throw_if_interrupted("the probe of a plugin");
      std::array<char, 16384> buffer{};
      const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (count > 0) {
        reply_.append(buffer.data(), count);
        heard_ = Clock::now();
        return true;
      }
      if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
      const auto left = std::chrono::ceil<milliseconds>(heard_ + patience_ - Clock::now());
      silent_ = left.count() <= 0;
      if (silent_) return false;
      pollfd source = {socket_.get(), POLLIN};
      const milliseconds nap = std::min(left, interruptible() ? kInterruptPeriod : kGrace);
      poll(&source, 1, static_cast<int>(nap.count()));
    }
    return false;
  }

  Action last_;
  size_t steps_;
  milliseconds patience_;
  Clock::time_point heard_ = Clock::now();
  Clock::time_point dismissed_ = Clock::time_point::max();
  Descriptor socket_;
  pid_t process_ = 0;
  int error_ = 0;
  std::string reply_;
  bool answered_ = false;
  bool silent_ = false;
};

}  // namespace

// This process's linker read them when it began, and takes no notice of a later setenv. Some
// programs write over that first copy, so one that is not in it is taken as it is now.
std::vector<std::string> linker_variables() {
  std::array<std::string, kLinkerVariables.size()> entries;
  const auto keep = [&](std::string_view entry) {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entry.starts_with(kLinkerVariables[i])) entries[i] = entry;
    }
  };
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) keep(*entry);
  std::ifstream first("/proc/self/environ");
  for (std::string entry; std::getline(first, entry, '\0');) keep(entry);

  std::vector<std::string> set;
  std::ranges::remove_copy(entries, std::back_inserter(set), "");
  return set;
}

std::vector<Outcome> run_trials(const std::filesystem::path& helper, std::span<const Trial> trials,
                                milliseconds timeout) {
  if (trials.empty()) return {};
  std::vector<std::string> environment = helper_environment();
  const std::vector<char*> pointers = pointers_to(environment);
  std::vector<Outcome> outcomes;
  std::deque<Helper> running;
  for (size_t next = 0; outcomes.size() < trials.size(); running.pop_front()) {
    for (; next < trials.size() && running.size() < kMaxHelpers; ++next) {
      running.emplace_back(helper, trials[next], timeout, pointers.data());
    }
    try {
      outcomes.push_back(running.front().outcome());
    } catch (...) {
      for (Helper& each : running) each.ask_to_stop();  // So that they leave side by side.
      throw;
    }
  }
  return outcomes;
}

}  // namespace tenon::loader
