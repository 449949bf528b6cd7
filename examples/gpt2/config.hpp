// The sizes of a GPT-2 model, from its config.json.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tenon::gpt2 {

// The limit on any size of a model, and so on token ids.
inline constexpr int64_t kMaxSize = int64_t{1} << 24;

struct Config {
  int64_t vocabulary = 0;
  int64_t positions = 0;  // The most tokens in a sequence.
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;        // A multiple of `heads`.
  int64_t inner_width = 0;  // Of the feed-forward part of a layer.
  double epsilon = 0;
  std::vector<int64_t> end_tokens;
};

// Refuses a file that is damaged, or that asks for a variant which this program does not compute.
// A generation_config.json beside it may name other end tokens.
Config read_config(const std::filesystem::path& file);

}  // namespace tenon::gpt2
