#include "core/src/program/includes.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <span>

#include "loader/files.hpp"
#include "plugin_api/text/typed.hpp"

namespace tenon::core {
namespace {

constexpr std::string_view kLineBlanks = " \t\f\v";

// Each without its dashes, and before any that it begins with.
constexpr std::array<std::string_view, 9> kFolderOptions = {"include-path",
                                                            "include-directory-after",
                                                            "include-directory",
                                                            "isystem-after",
                                                            "isystem",
                                                            "cxx-isystem",
                                                            "idirafter",
                                                            "iquote",
                                                            "I"};
constexpr std::array<std::string_view, 3> kFileOptions = {"pre-include", "include", "imacros"};

// Joins the lines that a backslash continues.
std::string spliced(std::string_view source) {
  std::string text;
  text.reserve(source.size());
  for (size_t at = 0; (at = source.find('\\')) != source.npos;) {
    const size_t end = source.find_first_not_of(kLineBlanks, at + 1);
    const bool continues = end != source.npos && (source[end] == '\n' || source[end] == '\r');
    text += source.substr(0, continues ? at : at + 1);
    source.remove_prefix(continues ? end + (source.substr(end, 2) == "\r\n" ? 2 : 1) : at + 1);
  }
  return text.append(source);
}

std::string_view after_blanks(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kLineBlanks), text.size()));
    const size_t end = text.starts_with("/*") ? text.find("*/", 2) : text.npos;
    if (end == text.npos) return text;
    text.remove_prefix(end + 2);
  }
}

std::string_view take_identifier(std::string_view& text) {
  const auto is_part = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const std::string_view identifier(text.begin(), std::ranges::find_if_not(text, is_part));
  text = after_blanks(text.substr(identifier.size()));
  return identifier;
}

// Whether a directive may begin after `before`.
bool is_line_start(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(kLineBlanks) + 1);
  return before.empty() || before.ends_with('\n') || before.ends_with('\r') ||
         before.ends_with("*/") || before == "\ufeff";
}

// False unless `text` begins with "name" or <name>.
bool add_name(std::string_view text, std::vector<std::string>& names) {
  if (!text.starts_with('"') && !text.starts_with('<')) return false;
  const size_t end = text.find_first_of(text[0] == '<' ? ">\n" : "\"\n", 1);
  names.emplace_back(text.substr(1, end - 1));
  return true;
}

bool add_directives(std::string_view text, std::vector<std::string>& names) {
  for (const std::string_view hash : {"#", "%:", "?\?="}) {
    for (size_t at = 0; (at = text.find(hash, at)) != text.npos; ++at) {
      if (!is_line_start(text.substr(0, at))) continue;
      std::string_view rest = after_blanks(text.substr(at + hash.size()));
      const std::string_view word = take_identifier(rest);
      const bool reads =
          word == "include" || word == "include_next" || word == "import" || word == "embed";
      if (reads && !add_name(rest, names)) return false;
    }
  }
  return true;
}

bool add_tests_for_files(std::string_view text, std::vector<std::string>& names) {
  for (size_t at = 0; (at = text.find("__has_", at)) != text.npos; ++at) {
    std::string_view rest = text.substr(at);
    const std::string_view word = take_identifier(rest);
    const bool tests = word.starts_with("__has_include") || word == "__has_embed";
    if (!tests || !rest.starts_with('(') || text.substr(0, at).ends_with("define ")) continue;
    if (!add_name(after_blanks(rest.substr(1)), names)) return false;
  }
  return true;
}

// If words[i] is one of `options`, adds its value, which may be the next word.
bool take_value(std::span<const std::string> words, size_t& i,
                std::span<const std::string_view> options, std::vector<std::string>& values) {
  std::string_view word = words[i];
  if (!word.starts_with('-')) return false;
  word.remove_prefix(word.starts_with("--") ? 2 : 1);
  const auto option =
      std::ranges::find_if(options, [&](auto name) { return word.starts_with(name); });
  if (option == options.end()) return false;
  word.remove_prefix(option->size());
  if (word.starts_with('-') && *option == "include") return false;  // As -include-pch is.
  if (word.empty() && i + 1 < words.size()) word = words[++i];
  word = text::trimmed(word);
  if (word.starts_with('=')) word.remove_prefix(1);
  values.emplace_back(word);
  // To some compilers it is a list, or may have quotes.
  for (const std::string_view part : text::typed_list(word, ",")) {
    if (text::bare(part) != word) values.emplace_back(text::bare(part));
  }
  return true;
}

bool names_a_file(const std::string& word) {
  if (word.starts_with('@')) return true;
  const size_t equals = word.find('=');
  const size_t slash = word.find('/');
  return loader::file_id(word) ||
         (equals != word.npos && loader::file_id(word.substr(equals + 1))) ||
         (slash != word.npos && word.starts_with('-') && loader::file_id(word.substr(slash)));
}

}  // namespace

std::optional<std::vector<std::string>> included_names(std::string_view source) {
  const std::string text = spliced(source);
  std::vector<std::string> names;
  const bool assembler_reads = text.find(".incbin") != text.npos;
  if (assembler_reads || !add_directives(text, names) || !add_tests_for_files(text, names)) {
    return std::nullopt;
  }
  return names;
}

void IncludeOptions::add_words(std::vector<std::string> words) {
  // Options that a compiler's driver passes on count like the others.
  std::vector<std::string> plain;
  for (std::string& word : words) {
    if (word.starts_with("-Wp,")) {
      for (const auto part : absl::StrSplit(word.substr(4), ',')) plain.emplace_back(part);
    } else if (word != "-Xclang" && word != "-Xpreprocessor") {
      plain.push_back(std::move(word));
    }
  }
  for (size_t i = 0; i < plain.size(); ++i) {
    if (take_value(plain, i, kFolderOptions, folders) ||
        take_value(plain, i, kFileOptions, files)) {
      continue;
    }
    if (plain[i] == "-D") {
      ++i;
    } else if (!plain[i].starts_with("-D") && names_a_file(plain[i])) {
      complete = false;
    }
  }
}

void IncludeOptions::add_line(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote != 0 || !absl::ascii_isspace(c)) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  add_words(std::move(words));
}

}  // namespace tenon::core
