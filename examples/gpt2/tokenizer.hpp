// GPT-2's tokenizer: text is cut into words by a pattern, and the bytes of each word are merged
// into tokens, pair by pair.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenizer_files.hpp"

namespace tenon::gpt2 {

class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& folder);

  // Refuses text that is not UTF-8. As in `transformers`, an added token such as "<|endoftext|>" is
  // never split.
  std::vector<int64_t> encode(std::string_view text) const;

  // The tokens' bytes, which may end inside a character. An id with no token adds nothing.
  std::string decode(std::span<const int64_t> ids) const;

 private:
  struct Merge {
    int64_t rank;  // The lowest is applied first.
    int64_t result;
  };

  void index_vocabulary(const TokenizerFiles& files);
  void index_merges(const TokenizerFiles& files);
  void encode_plain(std::string_view text, std::vector<int64_t>& ids) const;
  void encode_word(std::string_view word, std::vector<int64_t>& ids) const;

  std::array<int64_t, 256> byte_tokens_ = {};
  std::vector<AddedToken> added_;  // The longest first.
  bool adds_space_ = false;
  std::vector<int64_t> ids_before_;
  std::vector<int64_t> ids_after_;
  std::unordered_map<int64_t, std::string> bytes_;  // By id.
  std::unordered_map<int64_t, Merge> merges_;       // By pair of ids.
};

}  // namespace tenon::gpt2
