// Makes text that came from plugins, file names or the user safe to print.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace tenon::text {
namespace detail {

struct Character {
  uint32_t code = 0;
  size_t bytes = 0;  // 0 if the text does not begin with valid UTF-8.
};

inline Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  uint32_t code = lead & (0x7fU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if ((static_cast<uint8_t>(byte) & 0xc0U) != 0x80) return {};
    code = code << 6 | (static_cast<uint8_t>(byte) & 0x3fU);
  }
  constexpr std::array<uint32_t, 3> kLeast = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeast[bytes - 2] || code > 0x10ffff || surrogate) return {};
  return {code, bytes};
}

inline bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x061c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

inline std::string escape_sequence(uint32_t code, bool is_byte) {
  if (code == '\n') return "\\n";
  if (code == '\t') return "\\t";
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), is_byte ? "\\x%02x" : "\\u%04x", code);
  return text.data();
}

}  // namespace detail

// Spells out whatever could command a terminal, start a line or reorder one: control characters,
// line separators and bidirectional controls as \n, \x1b or \u202e, and bytes that are not UTF-8
// as \xff.
inline std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, bytes] = detail::first_character(text);
    if (bytes == 0) {
      result += detail::escape_sequence(static_cast<uint8_t>(text[0]), true);
    } else if (detail::is_control(code)) {
      result += detail::escape_sequence(code, bytes == 1);
    } else {
      result += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return result;
}

}  // namespace tenon::text
