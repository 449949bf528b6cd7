#include "conformance/reports/quoting.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "plugin_api/text/printable.hpp"

namespace tenon::conform {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t begin = 0;
  for (size_t at = 0; (at = text.find(from, begin)) != std::string::npos;) {
    result.append(text, begin, at - begin).append(to);
    begin = at + from.size();
  }
  if (begin > 0) text = result.append(text, begin);
}

bool is_plain(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-+./:,@").find(c) != std::string_view::npos;
}

}  // namespace

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    lines.push_back(text::printable(line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::string markup(std::string_view text) {
  std::string result;
  for (const std::string& line : printable_lines(text)) result += line + '\n';
  if (!result.empty()) result.pop_back();
  replace_all(result, "&", "&amp;");
  replace_all(result, "<", "&lt;");
  replace_all(result, ">", "&gt;");
  replace_all(result, "\"", "&quot;");
  // Valid UTF-8, which XML forbids all the same.
  replace_all(result, "\xef\xbf\xbe", "\\ufffe");
  replace_all(result, "\xef\xbf\xbf", "\\uffff");
  return result;
}

std::string shell_word(std::string_view word) {
  std::string text(word);
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return text;
  if (text::printable(word) == word) {
    replace_all(text, "'", "'\\''");
    return "'" + text + "'";
  }
  text = "$'";
  for (const char c : word) {
    const auto byte = static_cast<unsigned char>(c);
    constexpr std::string_view kDigits = "0123456789abcdef";
    text += is_plain(c) ? std::string{c}
                        : std::string{'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
  }
  return text + "'";
}

std::string decimal(double value, int places) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, places).ptr};
}

}  // namespace tenon::conform
