// When to stop paying the deadline for a plugin that keeps hanging.
#pragma once

#include <map>
#include <string>

#include "conformance/reports/report.hpp"

namespace tenon::conform {

// Only a case that comes to an end breaks a row of hangs: a skipped one has shown nothing. An
// expected failure counts as neither.
class HangLimit {
 public:
  static constexpr int kInARowForGroup = 2;
  static constexpr int kInARow = 4;
  static constexpr int kInAll = 12;

  void note(const Case& finished) {
    if (result_of(finished.outcome) == Result::kSkipped) return;
    int& in_group = in_a_row_by_group_[finished.group()];
    if (finished.outcome != Outcome::kTimedOut) {
      in_a_row_ = in_group = 0;
      return;
    }
    ++in_group, ++in_a_row_, ++in_all_;
  }

  // The plugin hung as it was opened, so one more hang says all that the rest would.
  void note_hung_start() { hung_at_start_ = true; }

  // Why the case is not to run, or "".
  std::string refusal(const Case& next) const {
    if (hung_at_start_ && in_all_ > 0) return "the plugin had hung as it was opened, and in a case";
    if (in_all_ >= kInAll) return std::to_string(kInAll) + " cases had hung";
    if (in_a_row_ >= kInARow) return std::to_string(kInARow) + " cases in a row had hung";
    const auto group = in_a_row_by_group_.find(next.group());
    if (group == in_a_row_by_group_.end() || group->second < kInARowForGroup) return "";
    return std::to_string(kInARowForGroup) + " " + next.group() + " cases in a row had hung";
  }

 private:
  std::map<std::string, int> in_a_row_by_group_;
  int in_a_row_ = 0;
  int in_all_ = 0;
  bool hung_at_start_ = false;
};

}  // namespace tenon::conform
