#include "conformance/runner/runner.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <list>
#include <tenon/helpers/guard.hpp>

#include "conformance/reports/quoting.hpp"
#include "conformance/runner/batch.hpp"
#include "conformance/runner/hangs.hpp"
#include "conformance/runner/patterns.hpp"

namespace tenon::conform {
namespace {

using protocol::Record;

constexpr std::chrono::seconds kQuestionDeadline{120};
constexpr size_t kMaxAnswerRecords = 100000;

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

// Tenon's variables decide which plugin a name means, and how it behaves.
std::string repeat_command(const Options& options, const Case& c) {
  std::string command;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (!name.starts_with("TENON_") || name == "TENON_CACHE_DIR") continue;
    if (name == text || shell_word(name) != name) continue;
    command.append(name).append("=" + shell_word(text.substr(name.size() + 1)) + " ");
  }
  const std::string plugin = (options.plugin.starts_with('-') ? "./" : "") + options.plugin;
  command += shell_word(options.command) + " conform " + shell_word(plugin);
  if (!options.device.empty()) command += " --device " + shell_word(options.device);
  command += " --filter " + shell_word(c.name) + " --seed " + std::to_string(options.seed);
  if (options.quick) command += " --quick";
  if (options.timeout > 0) command += " --timeout " + decimal(options.timeout, 3);
  return command;
}

class Runner {
 public:
  explicit Runner(const Options& options) : options_(options) {
    if (!options.expected_failures.empty()) {
      expected_ = read_expected_failures(options.expected_failures);
    }
    report_ = {.started = utc_now(), .seed = options.seed, .quick = options.quick};
    select();
  }

  const Report& report() const { return report_; }

  Run run(Progress& progress) {
    progress.begin(report_.cases.size());
    describe();
    // A case that watches order, time or memory has the device to itself.
    std::vector<Task> overlapping;
    if (options_.jobs > 1) {
      std::ranges::copy_if(tasks_, std::back_inserter(overlapping), &Task::may_overlap);
      std::erase_if(tasks_, [](const Task& task) { return task.may_overlap; });
    }
    run_tasks(tasks_, 1, progress);
    run_tasks(overlapping, options_.jobs, progress);
    progress.end();
    conclude();
    return {report_, supervision_.interruption()};
  }

 private:
  struct Answer {
    std::vector<Record> records;
    std::string trouble;  // Empty if the process ended well.
    bool hung = false;
  };

  std::vector<std::string> suite_command(bool quick) const {
    std::vector<std::string> command = {options_.suite, "--fd",
                                        std::to_string(Process::kRecordDescriptor), "--seed",
                                        std::to_string(options_.seed)};
    if (!options_.plugin.empty()) command.insert(command.end(), {"--plugin", options_.plugin});
    if (!options_.device.empty()) command.insert(command.end(), {"--device", options_.device});
    if (quick) command.emplace_back("--quick");
    return command;
  }

  Answer ask(const char* mode, bool quick, Clock::duration deadline) {
    std::vector<std::string> command = suite_command(quick);
    command.emplace_back(mode);
    Process process(std::move(command), false);
    Answer answer;
    const auto limit = Clock::now() + deadline;
    while (!process.end() && Clock::now() < limit && supervision_.interruption() == 0) {
      supervision_.wait(std::array<const Process*, 1>{&process}, limit);
      for (Record& record : process.read()) {
        if (record[0] == protocol::kError) throw Error(TENON_INVALID_ARGUMENT, field(record, 1));
        if (answer.records.size() < kMaxAnswerRecords) answer.records.push_back(std::move(record));
      }
    }
    if (process.ended_well()) return answer;
    answer.hung = !process.end();
    answer.trouble =
        supervision_.interruption() != 0 ? "was interrupted" : describe_ending(process, deadline);
    if (!process.output().empty()) answer.trouble += ". It printed:\n" + process.output();
    return answer;
  }

  // The `case` records. It also notes the rules.
  std::vector<Record> ask_for_cases(bool quick) {
    Answer answer = ask("--list", quick, kQuestionDeadline);
    if (!answer.trouble.empty()) throw Error(TENON_FAILED, options_.suite + " " + answer.trouble);
    for (const Record& record : answer.records) {
      if (record[0] == protocol::kRule) report_.rules[field(record, 1)] = field(record, 2);
    }
    std::erase_if(answer.records, [](const Record& r) { return r[0] != protocol::kCase; });
    return answer.records;
  }

  // Patterns are held against the whole suite, so that one file serves every kind of run.
  void select() {
    const auto case_of = [](const Record& r) { return Case{field(r, 1), field(r, 2)}; };
    std::vector<Record> listed = ask_for_cases(false);
    std::vector<Case> all;
    std::ranges::transform(listed, std::back_inserter(all), case_of);
    report_.cases_in_suite = all.size();
    for (const ExpectedFailure& entry : expected_) {
      if (std::ranges::none_of(all, [&](const Case& c) { return matches(entry.pattern, c); })) {
        report_.problems.push_back(entry.place + ": " + entry.pattern + " names no case or rule");
      }
    }

    const Filter filter(options_.filters, all);
    if (options_.quick) listed = ask_for_cases(true);
    report_.cases.reserve(listed.size());  // Tasks point into it.
    for (const Record& record : listed) {
      if (!filter.selects(case_of(record))) continue;
      Case& c = report_.cases.emplace_back(case_of(record));
      c.command = repeat_command(options_, c);
      const std::chrono::milliseconds deadline(std::atoll(field(record, 3).c_str()));
      tasks_.push_back({&c, options_.deadline(deadline), field(record, 4) == "1"});
    }
    if (tasks_.empty()) {
      throw Error(TENON_INVALID_ARGUMENT, options_.quick ? "--filter leaves no case of a quick run"
                                                         : "--filter leaves no case");
    }
  }

  void describe() {
    const Answer answer = ask("--describe", options_.quick, options_.deadline(kQuestionDeadline));
    for (const Record& r : answer.records) {
      if (r[0] == protocol::kPlugin) {
        report_.plugin = {field(r, 1), field(r, 2), field(r, 3), field(r, 4), field(r, 5)};
      } else if (r[0] == protocol::kDevice) {
        report_.device = {field(r, 1), field(r, 2), field(r, 3), field(r, 4)};
      } else if (r[0] == protocol::kSubmodule) {
        report_.submodules.emplace_back(field(r, 1), field(r, 2));
      }
    }
    if (report_.plugin.name.empty()) report_.plugin.name = options_.plugin;
    if (supervision_.interruption() != 0) return;
    if (answer.hung) hangs_.note_hung_start();
    if (!answer.trouble.empty()) {
      report_.problems.push_back("as it was opened and described, the plugin " + answer.trouble);
    } else if (report_.device.id.empty()) {
      const std::string& reason = report_.plugin.reason;
      report_.problems.push_back("there is no usable device" +
                                 (reason.empty() ? "" : ": " + reason));
    }
  }

  void run_tasks(std::vector<Task> waiting, size_t jobs, Progress& progress) {
    const Batch::Listener listener = {.started = [&](const Case& c) { progress.started(c); },
                                      .finished =
                                          [&](Case& c) {
                                            apply_expectations(expected_, c);
                                            hangs_.note(c);
                                            progress.finished(c);
                                          }};
    std::list<Batch> batches;
    while (supervision_.interruption() == 0) {
      std::erase_if(waiting, [&](const Task& task) {
        return !(task.result->reason = hangs_.refusal(*task.result)).empty();
      });
      while (!waiting.empty() && batches.size() < jobs) {
        // Shares shrink as the work runs out, so that the processes end together.
        const ptrdiff_t share = jobs == 1
                                    ? std::ssize(waiting)
                                    : std::ssize(waiting) / static_cast<ptrdiff_t>(2 * jobs) + 1;
        batches.emplace_back(suite_command(options_.quick),
                             std::vector(waiting.begin(), waiting.begin() + share), report_,
                             listener);
        waiting.erase(waiting.begin(), waiting.begin() + share);
      }
      if (batches.empty()) return;

      std::vector<const Process*> processes;
      for (const Batch& batch : batches) processes.push_back(&batch.process());
      supervision_.wait(processes, std::ranges::min_element(batches, {}, &Batch::limit)->limit());
      batches.remove_if([&](Batch& batch) {
        if (batch.advance()) return false;
        waiting.insert(waiting.begin(), batch.unstarted().begin(), batch.unstarted().end());
        return true;
      });
    }
  }

  void conclude() {
    report_.seconds = std::chrono::duration<double>(Clock::now() - began_).count();
    for (Case& c : report_.cases) {
      if (c.outcome == Outcome::kNotRun && c.reason.empty()) c.reason = "the run was interrupted";
    }
    const size_t not_run = report_.count(Outcome::kNotRun);
    const size_t silent = report_.count(Outcome::kSkipped) + report_.count(Outcome::kNotInFlight);
    if (supervision_.interruption() != 0) {
      report_.problems.push_back(std::string("the run was interrupted by SIG") +
                                 sigabbrev_np(supervision_.interruption()));
    } else if (not_run > 0) {
      report_.problems.push_back(std::to_string(not_run) +
                                 " cases were not run, as the plugin kept hanging. "
                                 "Leave the hanging ones out with --filter to reach them");
    } else if (silent == report_.cases.size() && report_.problems.empty()) {
      report_.problems.emplace_back("every case was skipped, so nothing was checked");
    }
  }

  const Options& options_;
  Clock::time_point began_ = Clock::now();
  Supervision supervision_;
  std::vector<ExpectedFailure> expected_;
  Report report_;
  std::vector<Task> tasks_;
  HangLimit hangs_;
};

}  // namespace

Report list(const Options& options) { return Runner(options).report(); }

Run run(const Options& options, Progress& progress) { return Runner(options).run(progress); }

}  // namespace tenon::conform
