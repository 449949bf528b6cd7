// Reads settings as people type them, and as files of variables leave them.
#pragma once

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::text {

// Editors also leave no-break spaces, zero-width spaces and byte-order marks.
inline std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank :
         {" ", "\t", "\r", "\n", "\f", "\x1a", "\u00a0", "\u200b", "\ufeff"}) {
      while (text.starts_with(blank)) text.remove_prefix(blank.size());
      while (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

namespace detail {

// What is between the quotes that `text` begins with, and what follows them.
inline std::optional<std::pair<std::string_view, std::string_view>> split_quoted(
    std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kQuotes = {
      {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}}};
  for (const auto& [opening, closing] : kQuotes) {
    if (!text.starts_with(opening)) continue;
    const size_t end = text.find(closing, opening.size());
    if (end == std::string_view::npos) break;
    return std::pair(text.substr(opening.size(), end - opening.size()),
                     text.substr(end + closing.size()));
  }
  return std::nullopt;
}

// An empty name means this process's user.
inline std::string home_of(const std::string& user) {
  const char* home = user.empty() ? secure_getenv("HOME") : nullptr;
  if (home != nullptr && *home == '/') return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(size_t{1} << 14);
  user.empty() ? getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found)
               : getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

// What a shell makes of "~", "~user", "$NAME" or "${NAME}". Empty if it stands for nothing.
inline std::string expansion_of(std::string_view part) {
  std::string name(part.substr(1));
  if (part.starts_with('~')) return home_of(name);
  if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
  const char* value = secure_getenv(name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace detail

// Without the blanks and quotes around it, and without a "," or ";" after it.
inline std::string_view bare(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = trimmed(text);
    if (text.ends_with(',') || text.ends_with(';')) text.remove_suffix(1);
    const auto quoted = detail::split_quoted(text);
    if (quoted && quoted->second.empty()) text = quoted->first;
  }
  return text;
}

// Bare, and in lower case.
inline std::string typed_word(std::string_view text) {
  std::string word(bare(text));
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return word;
}

// The same for a plugin's name or a key, in which "-" stands for "_".
inline std::string typed_name(std::string_view text) {
  std::string name = typed_word(text);
  std::ranges::replace(name, '-', '_');
  return name;
}

// The items between any of `separators`, but for blank ones. Quotes may be around one item or
// several. An item keeps its blanks, which a path may need.
inline std::vector<std::string_view> typed_list(std::string_view text,
                                                std::string_view separators) {
  std::vector<std::string_view> items;
  const auto next_item = [&](std::string_view rest) {
    return rest.substr(0, rest.find_first_of(separators));
  };
  while (!text.empty()) {
    const auto quoted = detail::split_quoted(trimmed(text));
    if (quoted && bare(next_item(quoted->second)).empty()) {
      // It recurs once for each kind of quote at most, as none can be inside itself.
      for (const auto item : typed_list(quoted->first, separators)) items.push_back(item);
      text = quoted->second;
    } else if (!bare(next_item(text)).empty()) {
      items.push_back(next_item(text));
    }
    text.remove_prefix(std::min(next_item(text).size() + 1, text.size()));
  }
  return items;
}

inline std::optional<bool> typed_switch(std::string_view text) {
  const std::string word = typed_word(text);
  for (const char* on : {"on", "true", "yes", "y", "1", "enable", "enabled"}) {
    if (word == on) return true;
  }
  for (const char* off : {"off", "false", "no", "n", "0", "disable", "disabled", "none"}) {
    if (word == off) return false;
  }
  return std::nullopt;
}

// A whole number in decimal. "1,000" is none, as it means 1 in much of the world.
inline std::optional<uint64_t> typed_number(std::string_view text) {
  text = bare(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

struct Unit {
  std::string_view names;  // With blanks between them.
  uint64_t size;
};

// A number and one of `units`, which may have a fraction and is rounded down, or a whole number of
// the unit of size `plain`.
inline std::optional<uint64_t> typed_quantity(std::string_view text, std::span<const Unit> units,
                                              uint64_t plain) {
  const std::string word = typed_word(text);
  const size_t digits = std::min(word.find_first_not_of("+0123456789."), word.size());
  const size_t point = std::min(word.find('.'), digits);
  const std::string_view fraction = std::string_view(word).substr(point, digits - point);
  const std::string_view name = trimmed(std::string_view(word).substr(digits));
  const auto unit = std::ranges::find_if(units, [&](const Unit& known) {
    return std::ranges::count(typed_list(known.names, " "), name) != 0;
  });
  if (name.empty() ? !fraction.empty() : unit == units.end()) return std::nullopt;
  const uint64_t size = name.empty() ? plain : unit->size;

  uint64_t part = 0;
  for (size_t i = fraction.size(); i > 1; --i) {
    if (fraction[i - 1] < '0') return std::nullopt;
    part = (part + size * (fraction[i - 1] - '0')) / 10;
  }
  const auto whole = point == 0 && fraction.size() > 1 ? 0 : typed_number(word.substr(0, point));
  if (!whole || *whole > (UINT64_MAX - part) / size) return std::nullopt;
  return *whole * size + part;
}

// "4096", "100M", "1.5 GiB". Each unit is 1024 of the one before, however it is spelled.
inline std::optional<uint64_t> typed_bytes(std::string_view text) {
  static constexpr std::array<Unit, 5> kUnits = {{{"b byte bytes", 1},
                                                  {"k kb ki kib", uint64_t{1} << 10},
                                                  {"m mb mi mib", uint64_t{1} << 20},
                                                  {"g gb gi gib", uint64_t{1} << 30},
                                                  {"t tb ti tib", uint64_t{1} << 40}}};
  return typed_quantity(text, kUnits, 1);
}

// "500ms", "1.5 s", "2min". A number with no unit counts `plain` microseconds each.
inline std::optional<uint64_t> typed_microseconds(std::string_view text, uint64_t plain) {
  static constexpr std::array<Unit, 5> kUnits = {{{"us \u00b5s \u03bcs", 1},
                                                  {"ms msec", 1000},
                                                  {"s sec secs second seconds", 1'000'000},
                                                  {"m min mins minute minutes", 60'000'000},
                                                  {"h hour hours", 3'600'000'000}}};
  return typed_quantity(text, kUnits, plain);
}

// What to say was expected when typed_path() gives nothing.
inline constexpr const char* kExpectedPath = "a path whose \"~\" or \"$NAME\" stands for a folder";

// A path, with its first part expanded as a shell would, or nothing if that stands for no folder.
// It keeps blanks and quotes only if a file has that very name. It is empty for blank text.
inline std::optional<std::filesystem::path> typed_path(std::string_view text) {
  std::error_code ignored;
  const auto expands = [&] { return text.starts_with('~') || text.starts_with('$'); };
  if (!expands() && std::filesystem::exists(text, ignored)) return text;
  text = bare(text);
  if (!expands()) return text;
  const std::string_view first = text.substr(0, text.find('/'));
  const std::string folder = detail::expansion_of(first);
  if (!folder.empty()) return folder + std::string(text.substr(first.size()));
  if (std::filesystem::exists(first, ignored)) return text;
  return std::nullopt;
}

// The entries of a search path, for typed_path(). ":" is between them, or "," or ";" where that
// gives files that all exist.
inline std::vector<std::string_view> typed_search_path(std::string_view text) {
  const auto exists = [](std::string_view entry) {
    std::error_code ignored;
    return std::filesystem::exists(typed_path(entry).value_or(""), ignored);
  };
  std::vector<std::string_view> entries;
  for (const std::string_view entry : typed_list(text, ":")) {
    std::vector<std::string_view> parts = typed_list(entry, ",;\n");
    if (parts.size() < 2 || exists(entry) || !std::ranges::all_of(parts, exists)) parts = {entry};
    entries.insert(entries.end(), parts.begin(), parts.end());
  }
  return entries;
}

}  // namespace tenon::text
