// Cases in one process of the suite, and what that process's fate means for them.
#pragma once

#include <functional>

#include "conformance/reports/report.hpp"
#include "conformance/runner/process.hpp"

namespace tenon::conform {

// A case as the suite lists it.
struct Task {
  Case* result;
  Clock::duration deadline;
  bool may_overlap;  // Other processes on the device do not disturb it.
};

// A field that a record lacks is empty.
std::string field(const protocol::Record& record, size_t index);

// "was killed by SIGSEGV (Segmentation fault)", or that it passed its deadline if it has not ended.
std::string describe_ending(const Process& process, Clock::duration deadline);

class Batch {
 public:
  struct Listener {
    std::function<void(const Case&)> started;
    std::function<void(Case&)> finished;
  };

  // `command` runs the suite, and lacks only its mode.
  Batch(std::vector<std::string> command, std::vector<Task> tasks, Report& report,
        Listener listener);

  // Takes in what the process has said. False when it has ended or passed its deadline. By then one
  // case at least has finished, so a run always comes to an end.
  bool advance();

  const Process& process() const { return process_; }
  Clock::time_point limit() const { return heard_ + current_.deadline; }
  const std::vector<Task>& unstarted() const { return waiting_; }

 private:
  void take(const protocol::Record& record);
  void start(const std::string& name);
  void record_crash_or_hang();
  void finish();

  Report& report_;
  Listener listener_;
  std::vector<Task> waiting_;
  Process process_;

  // A case stays current until the next one starts or the process has ended well, since it may
  // still bring the process down. Before any has started, the first stands to be blamed.
  Task current_;
  enum class Stage { kBefore, kRunning, kAfter } stage_ = Stage::kBefore;
  Case found_;
  std::string step_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point heard_ = began_;
};

}  // namespace tenon::conform
