#include "checkpoint.hpp"

#include <nlohmann/json.hpp>
#include <set>

namespace tenon::gpt2 {

Checkpoint::Checkpoint(const std::filesystem::path& folder) : path_(folder / "model.safetensors") {
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (std::filesystem::exists(path_) || !std::filesystem::exists(index)) {
    shards_.emplace_back(path_);
    return;
  }
  path_ = index;
  nlohmann::json listing = read_object(index);
  std::set<std::string> names;
  for (const nlohmann::json& name : listing["weight_map"]) {
    if (!name.is_string() || name.get<std::string>().find('/') != std::string::npos) {
      refuse(index, "weight_map: expected the name of a file beside it, got " + show(name));
    }
    names.insert(name.get<std::string>());
  }
  for (const std::string& name : names) shards_.emplace_back(folder / name);
}

const StoredTensor* Checkpoint::find(const std::string& name,
                                     const std::vector<int64_t>& shape) const {
  for (const Safetensors& shard : shards_) {
    if (shard.contains(name)) return &shard.floats(name, shape);
  }
  return nullptr;
}

const StoredTensor& Checkpoint::floats(const std::string& name,
                                       const std::vector<int64_t>& shape) const {
  // `transformers` saves with a prefix that the original file lacks.
  const StoredTensor* tensor = find("transformer." + name, shape);
  if (tensor == nullptr) tensor = find(name, shape);

  // The output layer is the table of tokens again, and a file may have either or both.
  if (const StoredTensor* output = name == "wte.weight" ? find("lm_head.weight", shape) : nullptr) {
    if (tensor != nullptr && tensor->bytes != output->bytes) {
      refuse(path_, "lm_head.weight differs from wte.weight: expected a tied output layer");
    }
    tensor = output;
  }
  if (tensor == nullptr) refuse(path_, "tensor " + show(name) + " is missing");
  return *tensor;
}

}  // namespace tenon::gpt2
