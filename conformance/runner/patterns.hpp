// Naming cases, in a filter and in a file of expected failures.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/reports/report.hpp"

namespace tenon::conform {

// Whether `pattern` names the case ("Event.Wait"), its family ("Event"), its rule ("EVT-4") or its
// rule's group ("EVT"), in capitals or not. "*" and "?" are wildcards.
bool matches(const std::string& pattern, const Case& c);

// Patterns with commas between them. One that begins with "-" leaves its cases out.
class Filter {
 public:
  // Throws Error for a pattern that names none of `all`.
  Filter(const std::vector<std::string>& lists, std::span<const Case> all);

  bool selects(const Case& c) const;

 private:
  std::vector<std::string> wanted_;
  std::vector<std::string> unwanted_;
};

inline constexpr size_t kMaxExpectedFailuresBytes = size_t{1} << 20;

struct ExpectedFailure {
  std::string pattern;
  std::string comment;
  std::string place;  // "FILE:LINE"
};

// One pattern on a line, and "#" before a comment. Throws Error("FILE:LINE: cause").
std::vector<ExpectedFailure> parse_expected_failures(std::string_view text,
                                                     const std::string& file);
std::vector<ExpectedFailure> read_expected_failures(const std::string& file);

// Makes a listed failure an expected one, and a listed pass a failure.
void apply_expectations(std::span<const ExpectedFailure> entries, Case& c);

}  // namespace tenon::conform
