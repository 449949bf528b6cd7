#include "conformance/runner/patterns.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <tenon/helpers/guard.hpp>

#include "loader/files.hpp"
#include "plugin_api/text/typed.hpp"

namespace tenon::conform {
namespace {

using text::trimmed;

constexpr size_t kMaxPatternBytes = 256;

bool is_pattern(std::string_view text) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '*' || c == '?';
  };
  return text.size() <= kMaxPatternBytes && std::ranges::all_of(text, fits);
}

std::string excerpt(std::string_view text) {
  return '"' + std::string(text.substr(0, 80)) + (text.size() > 80 ? "...\"" : "\"");
}

}  // namespace

bool matches(const std::string& pattern, const Case& c) {
  const auto names = [&](const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
  };
  return names(c.name) || names(c.name.substr(0, c.name.find('.'))) || names(c.rule) ||
         names(c.group());
}

Filter::Filter(const std::vector<std::string>& lists, std::span<const Case> all) {
  for (const std::string& list : lists) {
    std::vector<std::string_view> items = text::typed_list(list, ",; \t\n");
    if (items.empty()) items = {list};  // It names nothing, and must not select everything.
    for (const std::string_view item : items) {
      const std::string_view word = text::bare(item);
      const bool negative = word.starts_with('-');
      const std::string pattern(word.substr(negative ? 1 : 0));
      if (std::ranges::none_of(all, [&](const Case& c) { return matches(pattern, c); })) {
        throw Error(TENON_INVALID_ARGUMENT,
                    "--filter: " + excerpt(pattern) + " names no case or rule. --list shows them");
      }
      (negative ? unwanted_ : wanted_).push_back(pattern);
    }
  }
}

bool Filter::selects(const Case& c) const {
  const auto names_it = [&](const std::string& pattern) { return matches(pattern, c); };
  return (wanted_.empty() || std::ranges::any_of(wanted_, names_it)) &&
         std::ranges::none_of(unwanted_, names_it);
}

std::vector<ExpectedFailure> parse_expected_failures(std::string_view text,
                                                     const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(TENON_INVALID_ARGUMENT,
                file + ": expected UTF-8 text, given UTF-16 or binary data. Save it as UTF-8");
  }
  const std::vector<std::string> lines = absl::StrSplit(
      absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}}), absl::ByAnyChar("\r\n"));
  std::vector<ExpectedFailure> entries;
  for (size_t number = 1; number <= lines.size(); ++number) {
    const std::pair<std::string, std::string> halves =
        absl::StrSplit(lines[number - 1], absl::MaxSplits('#', 1));
    const std::string_view pattern = trimmed(halves.first);
    if (pattern.empty()) continue;
    const std::string place = file + ":" + std::to_string(number);
    if (!is_pattern(pattern)) {
      throw Error(TENON_INVALID_ARGUMENT,
                  place + ": expected one case or rule, and \"#\" before a comment; given " +
                      excerpt(pattern));
    }
    entries.push_back({std::string(pattern), std::string(trimmed(halves.second)), place});
  }
  return entries;
}

std::vector<ExpectedFailure> read_expected_failures(const std::string& file) {
  std::string text;
  try {
    text = loader::read_file(file, kMaxExpectedFailuresBytes);
  } catch (const Error& error) {
    throw Error(TENON_INVALID_ARGUMENT, file + ": " + error.what());
  }
  return parse_expected_failures(text, file);
}

void apply_expectations(std::span<const ExpectedFailure> entries, Case& c) {
  const auto entry = std::ranges::find_if(
      entries, [&](const ExpectedFailure& listed) { return matches(listed.pattern, c); });
  if (entry == entries.end() || result_of(c.outcome) == Result::kSkipped) return;
  c.reason = entry->comment;
  if (c.failed()) {
    if (c.reason.empty()) c.reason = "listed at " + entry->place;
    c.outcome = Outcome::kExpectedFailure;
    return;
  }
  c.outcome = Outcome::kUnexpectedPass;
  c.breaches = {{entry->place + " lists " + entry->pattern + " as an expected failure", "a failure",
                 "a pass. Remove the entry, or narrow it to the cases that still fail"}};
}

}  // namespace tenon::conform
