// The log of a build that failed.
#pragma once

#include <charconv>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::opencl {

inline std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(text, '\n'))
    lines.emplace_back(line.begin(), line.end());
  return lines;
}

// NVIDIA's compiler ignores the "#line 1" between the prelude and a user's source, and so counts
// the prelude's lines too. This takes them off again, where the log quotes the very line that it
// names.
inline std::string honour_line_resets(std::string_view log, std::string_view source) {
  constexpr std::string_view kFile = "<kernel>:";
  const std::vector<std::string_view> code = lines_of(source);
  const std::vector<std::string_view> entries = lines_of(log);
  std::string result;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i > 0) result += '\n';
    std::string_view entry = entries[i];
    if (entry.starts_with(kFile) && i + 1 < entries.size()) {
      size_t line = 0;
      const char* rest = std::from_chars(entry.begin() + kFile.size(), entry.end(), line).ptr;
      if (line >= 1 && line <= code.size() && code[line - 1] == entries[i + 1]) {
        size_t reset = line - 1;
        while (reset > 0 && code[reset - 1] != "#line 1") --reset;
        result.append(kFile).append(std::to_string(line - reset));
        entry = {rest, entry.end()};
      }
    }
    result += entry;
  }
  return result;
}

}  // namespace tenon::opencl
