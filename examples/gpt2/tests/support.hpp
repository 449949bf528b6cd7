// What the tests share: a tiny model with a plain reference, and ways to write files and run.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <tenon/helpers/guard.hpp>
#include <vector>

#include "tests/support/paths.hpp"

namespace tenon::gpt2 {

using Ids = std::vector<int64_t>;

void write_file(const std::filesystem::path& path, const std::string& bytes);
std::string safetensors_bytes(const std::string& header, const std::string& data);

// Matches a callable that throws a tenon::Error whose message has `part`.
inline auto Refuses(const std::string& part) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(part));
}

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

// Runs the command in this process.
Outcome run(const std::vector<std::string>& arguments);

// A model folder with seeded random weights and awkward sizes. Its tokens are the 256 bytes, then
// "ab", "abc", "aa", "bc" in the order of their merges, and then the end of text.
class TinyModel {
 public:
  static constexpr int64_t kVocabulary = 261, kPositions = 48, kLayers = 2;
  static constexpr int64_t kHeads = 3, kWidth = 36, kInner = 50;

  TinyModel();

  const std::filesystem::path& folder() const { return folder_.path(); }
  // `renamed` gives other names to tensors, or "" to leave one out.
  void write_weights(const std::string& prefix,
                     const std::map<std::string, std::string>& renamed = {},
                     const std::string& file = "model.safetensors") const;
  // The config, with `changes` merged in. A null removes its key.
  void write_config(const nlohmann::json& changes) const;

  // The next token's logits, from the definition: in doubles, with no cache and without Tenon.
  std::vector<double> logits(const Ids& sequence) const;
  Ids greedy(Ids sequence, int count) const;

 private:
  using Row = std::vector<double>;
  struct Parameter {
    std::vector<int64_t> shape;
    std::vector<float> values;
  };

  Row norm(const std::string& name, Row x) const;
  Row linear(const std::string& name, const Row& x) const;
  void write_tokenizer() const;

  testing::TempDir folder_;
  std::map<std::string, Parameter> parameters_;
};

}  // namespace tenon::gpt2
