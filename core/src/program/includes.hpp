// What C-like source, and a compiler's options, say about other files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

// The names in each #include and __has_include, whatever the conditions around it. Nothing if one
// is not spelled out.
std::optional<std::vector<std::string>> included_names(std::string_view source);

struct IncludeOptions {
  std::vector<std::string> folders;  // As by -I.
  std::vector<std::string> files;    // As by -include.
  bool complete = true;              // False if another option names a file.

  // Some compilers take each option as it is.
  void add_words(std::vector<std::string> words);
  // Others join them, and split the line at blanks outside quotes.
  void add_line(std::string_view line);
};

}  // namespace tenon::core
