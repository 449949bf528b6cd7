#include "words.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>
#include <new>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::gpt2 {
namespace {

std::string word_expression() {
  // With those of Unicode 15 and 16, which `tokenizers` knows and PCRE2 may not.
  const std::string letters =
      R"(\p{L}\x{1C89}-\x{1C8A}\x{A7CB}-\x{A7CD}\x{A7DA}-\x{A7DC}\x{105C0}-\x{105F3})"
      R"(\x{10D4A}-\x{10D65}\x{10D6F}-\x{10D85}\x{10EC2}-\x{10EC4}\x{1123F}-\x{11240})"
      R"(\x{11380}-\x{11389}\x{1138B}\x{1138E}\x{11390}-\x{113B5}\x{113B7}\x{113D1}\x{113D3})"
      R"(\x{11BC0}-\x{11BE0}\x{11F02}\x{11F04}-\x{11F10}\x{11F12}-\x{11F33}\x{1342F})"
      R"(\x{13441}-\x{13446}\x{13460}-\x{143FA}\x{16100}-\x{1611D}\x{16D40}-\x{16D6C}\x{18CFF})"
      R"(\x{1B132}\x{1B155}\x{1DF25}-\x{1DF2A}\x{1E030}-\x{1E06D}\x{1E4D0}-\x{1E4EB})"
      R"(\x{1E5D0}-\x{1E5ED}\x{1E5F0}\x{2B739}\x{2EBF0}-\x{2EE5D}\x{31350}-\x{323AF})";
  const std::string digits =
      R"(\p{N}\x{10D40}-\x{10D49}\x{116D0}-\x{116E3}\x{11BF0}-\x{11BF9}\x{11F50}-\x{11F59})"
      R"(\x{16130}-\x{16139}\x{16D70}-\x{16D79}\x{1CCF0}-\x{1CCF9}\x{1D2C0}-\x{1D2D3})"
      R"(\x{1E4F0}-\x{1E4F9}\x{1E5F1}-\x{1E5FA})";
  // Unicode's white space. PCRE2's own \s also takes U+180E, which GPT-2's does not.
  const std::string space = R"(\t-\r\x{85}\p{Z})";
  return "'(?:s|t|re|ve|m|ll|d)| ?[" + letters + "]+| ?[" + digits + "]+| ?[^" + letters + digits +
         space + "]+|[" + space + "]+(?![^" + space + "])|[" + space + "]+";
}

std::string message_of(int code) {
  std::array<char, 256> text = {};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

const pcre2_code* word_pattern() {
  static const pcre2_code* const pattern = [] {
    const std::string text = word_expression();
    int code = 0;
    PCRE2_SIZE offset = 0;
    const pcre2_code* compiled =
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                      PCRE2_UTF | PCRE2_ANCHORED, &code, &offset, nullptr);
    if (compiled == nullptr) throw Error(TENON_FAILED, "PCRE2: " + message_of(code));
    return compiled;
  }();
  return pattern;
}

class WordMatcher {
 public:
  WordMatcher() {
    if (!match_) throw std::bad_alloc();
  }

  // Where the word at `start` ends. A match at 0 checks all of the text, so later ones need not.
  size_t end_of_word(std::string_view text, size_t start) {
    const int code =
        pcre2_match(word_pattern(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                    start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match_.get(), nullptr);
    if (code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21) {
      throw Error(TENON_INVALID_ARGUMENT, "expected UTF-8 text, but at byte " +
                                              std::to_string(pcre2_get_startchar(match_.get())) +
                                              ": " + message_of(code));
    }
    if (code < 0) throw Error(TENON_FAILED, "PCRE2: " + message_of(code));
    return pcre2_get_ovector_pointer(match_.get())[1];
  }

 private:
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

}  // namespace

void require_utf8(std::string_view text) {
  if (!text.empty()) WordMatcher().end_of_word(text, 0);
}

std::vector<std::string_view> split_words(std::string_view text) {
  WordMatcher matcher;
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size()) {
    words.push_back(text.substr(start, matcher.end_of_word(text, start) - start));
  }
  return words;
}

}  // namespace tenon::gpt2
