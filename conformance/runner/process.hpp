// Child processes that cannot outlast the runner, stall it or fill its memory.
#pragma once

#include <csignal>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "conformance/protocol.hpp"
#include "conformance/runner/options.hpp"
#include "loader/files.hpp"

namespace tenon::conform {

// One run of the suite, in a process group of its own. The group is killed with this object.
class Process {
 public:
  // Where the child finds the pipe for its records.
  static constexpr int kRecordDescriptor = 3;
  static constexpr size_t kOutputBytes = 2048;

  // Throws Error if the program cannot be run.
  Process(std::vector<std::string> arguments, bool may_dump_core);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Never blocks. Gives the records that have come since the last call.
  std::vector<protocol::Record> read();

  // Set by the read() that gave the last records, whoever still holds the pipes.
  const std::optional<siginfo_t>& end() const { return end_; }
  bool ended_well() const { return end_ && end_->si_code == CLD_EXITED && end_->si_status == 0; }

  // The end of what it has printed.
  std::string output() const;

 private:
  friend class Supervision;

  pid_t id_ = 0;
  loader::Descriptor records_;
  loader::Descriptor printing_;
  std::string unfinished_line_;
  std::string output_;
  std::optional<siginfo_t> end_;
};

// While one exists, a signal that would end this process is only noted, and the orphans of its
// children become its own. They are killed with this object. For a process with one thread.
class Supervision {
 public:
  Supervision();
  ~Supervision();
  Supervision(const Supervision&) = delete;
  Supervision& operator=(const Supervision&) = delete;

  // Until one of the processes may have news, a signal comes, or the time is reached.
  void wait(std::span<const Process* const> processes, Clock::time_point limit);

  // SIGINT or the like, or 0.
  int interruption() const { return interruption_; }

 private:
  sigset_t old_mask_{};
  loader::Descriptor signals_;
  std::set<pid_t> earlier_children_;
  int interruption_ = 0;
};

}  // namespace tenon::conform
