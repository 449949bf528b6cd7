// Reads names, numbers and punctuation from a user's text.
#pragma once

#include <tenon/ops/custom.h>

#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "ops/custom/given.hpp"

namespace tenon::ops::custom {

class Scanner {
 public:
  // `argument` names the text in refusals.
  Scanner(const char* argument, const char* text) : argument_(argument) {
    if (text == nullptr) refuse_given(argument, "text", "null");
    text_ = {text, strnlen(text, TENON_MAX_SIGNATURE_BYTES + 1)};
    if (text_.size() > TENON_MAX_SIGNATURE_BYTES) {
      refuse_given(argument, "at most " + std::to_string(TENON_MAX_SIGNATURE_BYTES) + " bytes",
                   "more");
    }
    advance(0);
  }

  bool accept(std::string_view punctuation) {
    return rest().starts_with(punctuation) && advance(punctuation.size());
  }
  bool accept_word(std::string_view word) { return next_word() == word && advance(word.size()); }

  void expect(std::string_view punctuation) {
    if (!accept(punctuation)) refuse("\"" + std::string(punctuation) + "\"");
  }
  void expect_end() const {
    if (!rest().empty()) refuse("the end");
  }

  // An identifier, as in C. `what` says what it is for.
  std::string name(const std::string& what) {
    const std::string_view word = next_word();
    if (word.empty() || (word[0] >= '0' && word[0] <= '9')) refuse(what);
    advance(word.size());
    return std::string(word);
  }

  // Nothing if no number that fits comes next.
  std::optional<int64_t> number() { return parse<int64_t>(next_word(), 0); }

  // The same for an int64_t or a double, which may have a sign.
  template <class Number>
  std::optional<Number> signed_number() {
    const std::string_view word = rest().substr(0, rest().find_first_of(",) \t\r\n"));
    const bool plus = word.starts_with('+') && !word.starts_with("+-");
    return parse<Number>(word, plus ? 1 : 0);
  }

  // These blame what comes next, and what was read last.
  [[noreturn]] void refuse(const std::string& expected) const { refuse_at(at_, expected); }
  [[noreturn]] void refuse_last(const std::string& expected) const { refuse_at(last_, expected); }

 private:
  std::string_view rest() const { return text_.substr(at_); }

  std::string_view next_word() const {
    return rest().substr(0, rest().find_first_not_of(
                                "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"));
  }

  template <class Number>
  std::optional<Number> parse(std::string_view word, size_t skipped) {
    Number value = 0;
    const auto [end, error] = std::from_chars(word.begin() + skipped, word.end(), value);
    if (error != std::errc() || end != word.end()) return std::nullopt;
    advance(word.size());
    return value;
  }

  bool advance(size_t count) {
    last_ = at_;
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_ + count), text_.size());
    return true;
  }

  [[noreturn]] void refuse_at(size_t offset, const std::string& expected) const {
    // Printable ASCII only, so that the cut leaves no half of a character.
    std::string shown(text_.substr(offset, 24));
    for (char& letter : shown) letter = letter >= ' ' && letter <= '~' ? letter : '?';
    refuse_given(argument_, expected + " at offset " + std::to_string(offset),
                 shown.empty() ? "the end" : "\"" + shown + "\"");
  }

  const char* argument_;
  std::string_view text_;
  size_t at_ = 0;
  size_t last_ = 0;
};

}  // namespace tenon::ops::custom
