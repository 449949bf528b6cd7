#include "config.hpp"

#include <nlohmann/json.hpp>
#include <string>

#include "files.hpp"

namespace tenon::gpt2 {

using nlohmann::json;

Config read_config(const std::filesystem::path& file) {
  // Indexing gives null for a key that is missing.
  json object = read_object(file);

  // Settings that change the arithmetic. The activations are all one formula.
  require_settings(
      file, "", object,
      {{"model_type", {"gpt2"}},
       {"activation_function",
        {"gelu_new", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_fast", "gelu_accurate"}},
       {"scale_attn_weights", {true}},
       {"scale_attn_by_inverse_layer_idx", {false}},
       {"add_cross_attention", {false}},
       {"tie_word_embeddings", {true}}});

  const auto size = [&](const char* key) {
    return integer_in(file, key, object[key], 1, kMaxSize);
  };
  Config config = {.vocabulary = size("vocab_size"),
                   .positions = size("n_positions"),
                   .layers = size("n_layer"),
                   .heads = size("n_head"),
                   .width = size("n_embd")};
  config.inner_width = object["n_inner"].is_null() ? 4 * config.width : size("n_inner");
  if (config.width % config.heads != 0) {
    refuse(file, "n_embd: expected a multiple of n_head (" + std::to_string(config.heads) +
                     "), got " + std::to_string(config.width));
  }

  const json epsilon = object.value("layer_norm_epsilon", json(1e-5));
  if (!epsilon.is_number() || epsilon.get<double>() <= 0) {
    refuse(file, "layer_norm_epsilon: expected a positive number, got " + show(epsilon));
  }
  config.epsilon = epsilon.get<double>();

  // There may be one or a list. One outside a small vocabulary never ends a text.
  const auto read_end_tokens = [&](const std::filesystem::path& from, const json& ids) {
    if (!ids.is_null()) config.end_tokens.clear();
    for (const json& id : ids)
      config.end_tokens.push_back(integer_in(from, "eos_token_id", id, 0, kMaxSize));
  };
  read_end_tokens(file, object["eos_token_id"]);
  const std::filesystem::path generation = file.parent_path() / "generation_config.json";
  read_end_tokens(generation, read_object_if_any(generation)["eos_token_id"]);
  return config;
}

}  // namespace tenon::gpt2
