#include "conformance/reports/quoting.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "plugin_api/text/printable.hpp"

namespace tenon::conform {
namespace {

bool is_plain(char c) {
  return absl::ascii_isalnum(c) || std::string_view("_-+./:,@").find(c) != std::string_view::npos;
}

}  // namespace

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines = absl::StrSplit(std::string(text), '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string& line : lines) line = text::printable(line);
  return lines;
}

std::string markup(std::string_view text) {
  // The last two are valid UTF-8, which XML forbids all the same.
  return absl::StrReplaceAll(absl::StrJoin(printable_lines(text), "\n"),
                             {{"&", "&amp;"},
                              {"<", "&lt;"},
                              {">", "&gt;"},
                              {"\"", "&quot;"},
                              {"\xef\xbf\xbe", "\\ufffe"},
                              {"\xef\xbf\xbf", "\\uffff"}});
}

std::string shell_word(std::string_view word) {
  std::string text(word);
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return text;
  if (text::printable(word) != word) return "$'" + absl::CEscape(text) + "'";
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

std::string decimal(double value, int places) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, places).ptr};
}

}  // namespace tenon::conform
