// The weights in a model folder, under the names that the original GPT-2 gives them.
#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "safetensors.hpp"

namespace tenon::gpt2 {

class Checkpoint {
 public:
  // Reads model.safetensors, or the shards that model.safetensors.index.json lists.
  explicit Checkpoint(const std::filesystem::path& folder);

  // The tensor of that name, which must hold floats of that shape. It lives as long as this object.
  const StoredTensor& floats(const std::string& name, const std::vector<int64_t>& shape) const;

 private:
  // Null if no shard has that very name.
  const StoredTensor* find(const std::string& name, const std::vector<int64_t>& shape) const;

  std::filesystem::path path_;
  std::deque<Safetensors> shards_;
};

}  // namespace tenon::gpt2
