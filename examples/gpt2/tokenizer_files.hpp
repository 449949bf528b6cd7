// What a model folder says of its tokenizer, in either of the forms that `transformers` saves.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace tenon::gpt2 {

// Text that is one token wherever it stands, such as "<|endoftext|>".
struct AddedToken {
  std::string text;
  int64_t id = 0;
  bool takes_space_before = false;
  bool takes_space_after = false;
};

struct TokenizerFiles {
  struct Merge {
    std::string left;
    std::string right;
    int64_t number;  // Of its line or entry. It rises.
  };

  std::filesystem::path vocabulary_file;
  std::filesystem::path merges_file;
  std::unordered_map<std::string, int64_t>
      vocabulary;  // Spelled with one visible character for each byte.
  std::vector<Merge> merges;
  std::vector<AddedToken> added;
  bool adds_space = false;          // Before text that does not begin with one.
  std::vector<int64_t> ids_before;  // Of every text.
  std::vector<int64_t> ids_after;

  // What to call a merge of that number in a refusal.
  std::string place_of(int64_t number) const;
};

bool has_tokenizer(const std::filesystem::path& folder);

// Reads tokenizer.json, or else vocab.json and merges.txt. Refuses any tokenizer but a byte-level
// BPE like GPT-2's.
TokenizerFiles read_tokenizer_files(const std::filesystem::path& folder);

}  // namespace tenon::gpt2
