#include "conformance/runner/batch.hpp"

#include <algorithm>

#include "conformance/reports/quoting.hpp"
#include "loader/ending.hpp"

namespace tenon::conform {
namespace {

constexpr size_t kMaxTextBytes = 4096;
constexpr size_t kMaxBreaches = 10;

std::vector<std::string> run_command(std::vector<std::string> command,
                                     const std::vector<Task>& tasks) {
  command.emplace_back("--run");
  for (const Task& task : tasks) command.push_back(task.result->name);
  return command;
}

Outcome outcome_named(const std::string& word) {
  if (word == protocol::kPassed) return Outcome::kPassed;
  if (word == protocol::kSkipped) return Outcome::kSkipped;
  return word == protocol::kNotInFlight ? Outcome::kNotInFlight : Outcome::kFailed;
}

}  // namespace

std::string field(const protocol::Record& record, size_t index) {
  if (index >= record.size()) return "";
  const std::string& text = record[index];
  return text.size() > kMaxTextBytes ? text.substr(0, kMaxTextBytes) + "..." : text;
}

std::string describe_ending(const Process& process, Clock::duration deadline) {
  if (const auto& end = process.end()) return loader::describe_end(*end);
  return "hung, and was stopped after " +
         decimal(std::chrono::duration<double>(deadline).count(), 1) + " s";
}

// Core files are left only by a case that runs alone, and not by the hundred.
Batch::Batch(std::vector<std::string> command, std::vector<Task> tasks, Report& report,
             Listener listener)
    : report_(report),
      listener_(std::move(listener)),
      waiting_(std::move(tasks)),
      process_(run_command(std::move(command), waiting_), report.cases.size() == 1),
      current_(waiting_.front()),
      found_(*current_.result) {}

bool Batch::advance() {
  for (const protocol::Record& record : process_.read()) take(record);
  if (!process_.end() && Clock::now() < limit()) return true;
  if (stage_ == Stage::kBefore) waiting_.erase(waiting_.begin());
  if (stage_ != Stage::kAfter || !process_.ended_well()) record_crash_or_hang();
  finish();
  return false;
}

void Batch::take(const protocol::Record& record) {
  const std::string& kind = record[0];
  if (kind == protocol::kStart) return start(field(record, 1));
  if (kind == protocol::kError) found_.reason = field(record, 1);
  if (stage_ != Stage::kRunning) return;

  if (kind == protocol::kStep) {
    step_ = field(record, 1);
    heard_ = Clock::now();
  } else if (kind == protocol::kWork && field(record, 4) != protocol::kSkipped) {
    Cell& cell = report_.grid[field(record, 1)][field(record, 2)];
    cell.workers.insert(field(record, 3));
    cell.failed = cell.failed || field(record, 4) != protocol::kPassed;
  } else if (kind == protocol::kFailure && found_.breaches.size() == kMaxBreaches) {
    ++found_.breaches_left_out;
  } else if (kind == protocol::kFailure) {
    found_.breaches.push_back({field(record, 1), field(record, 2), field(record, 3)});
  } else if (kind == protocol::kResult && field(record, 1) == found_.name) {
    found_.outcome = found_.breaches.empty() ? outcome_named(field(record, 2)) : Outcome::kFailed;
    found_.worker = field(record, 3);
    found_.reason = field(record, 4);
    if (found_.failed() && found_.breaches.empty()) found_.breaches = {{"the case failed"}};
    stage_ = Stage::kAfter;
    heard_ = Clock::now();
  }
}

void Batch::start(const std::string& name) {
  const auto task =
      std::ranges::find(waiting_, name, [](const Task& waiting) { return waiting.result->name; });
  if (task == waiting_.end() || stage_ == Stage::kRunning) return;
  if (stage_ == Stage::kAfter) finish();
  current_ = *task;
  waiting_.erase(task);
  found_ = *current_.result;
  stage_ = Stage::kRunning;
  step_.clear();
  began_ = heard_ = Clock::now();
  listener_.started(found_);
}

void Batch::record_crash_or_hang() {
  std::string when = step_.empty() ? "during the case" : step_;
  if (stage_ == Stage::kBefore) when = "before the case began";
  if (stage_ == Stage::kAfter) when = "after the case, as the process was to exit";
  found_.outcome = process_.end() ? Outcome::kCrashed : Outcome::kTimedOut;
  const Breach breach = {when, stage_ == Stage::kAfter ? "exit code 0" : "the case runs to its end",
                         "the plugin " + describe_ending(process_, current_.deadline)};
  found_.breaches.insert(found_.breaches.begin(), breach);
}

void Batch::finish() {
  found_.seconds = std::chrono::duration<double>(Clock::now() - began_).count();
  if (found_.failed()) found_.output = process_.output();
  *current_.result = found_;
  listener_.finished(*current_.result);
}

}  // namespace tenon::conform
