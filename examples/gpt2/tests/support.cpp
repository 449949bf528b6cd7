#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numbers>
#include <numeric>
#include <random>
#include <sstream>

#include "command.hpp"

namespace tenon::gpt2 {

using nlohmann::json;

void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

Outcome run(const std::vector<std::string>& arguments) {
  std::vector<const char*> argv = {"tenon-gpt2"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::ostringstream out;
  std::ostringstream err;
  const int code = run_command(static_cast<int>(argv.size()), argv.data(), out, err);
  return {code, out.str(), err.str()};
}

TinyModel::TinyModel() {
  std::mt19937 random(1);
  const auto add = [&](const std::string& name, const std::vector<int64_t>& shape, double mean,
                       double spread) {
    std::vector<float> values(shape.size() == 1 ? shape[0] : shape[0] * shape[1]);
    for (float& value : values) {
      value = static_cast<float>(mean + spread * (static_cast<double>(random()) / 0x1p31 - 1));
    }
    parameters_[name] = {shape, values};
  };
  const auto add_norm = [&](const std::string& name) {
    add(name + ".weight", {kWidth}, 1, 0.3);
    add(name + ".bias", {kWidth}, 0, 0.2);
  };
  const auto add_linear = [&](const std::string& name, int64_t inputs, int64_t outputs) {
    add(name + ".weight", {inputs, outputs}, 0, 2 / std::sqrt(inputs));
    add(name + ".bias", {outputs}, 0, 0.1);
  };
  add("wte.weight", {kVocabulary, kWidth}, 0, 0.3);
  add("wpe.weight", {kPositions, kWidth}, 0, 1);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string name = "h." + std::to_string(layer) + ".";
    add_norm(name + "ln_1");
    add_linear(name + "attn.c_attn", kWidth, 3 * kWidth);
    add_linear(name + "attn.c_proj", kWidth, kWidth);
    add_norm(name + "ln_2");
    add_linear(name + "mlp.c_fc", kWidth, kInner);
    add_linear(name + "mlp.c_proj", kInner, kWidth);
  }
  add_norm("ln_f");
  write_weights("");
  write_config(json::object());
  write_tokenizer();
}

void TinyModel::write_weights(const std::string& prefix,
                              const std::map<std::string, std::string>& renamed,
                              const std::string& file) const {
  json header;
  std::string data;
  for (const auto& [name, parameter] : parameters_) {
    const std::string key = renamed.contains(name) ? renamed.at(name) : prefix + name;
    if (key.empty()) continue;
    const size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(parameter.values.data()),
                parameter.values.size() * sizeof(float));
    header[key] = {
        {"dtype", "F32"}, {"shape", parameter.shape}, {"data_offsets", {begin, data.size()}}};
  }
  write_file(folder() / file, safetensors_bytes(header.dump(), data));
}

void TinyModel::write_config(const json& changes) const {
  json config = {{"vocab_size", kVocabulary}, {"n_positions", kPositions}, {"n_layer", kLayers},
                 {"n_head", kHeads},          {"n_embd", kWidth},          {"n_inner", kInner}};
  config.merge_patch(changes);
  write_file(folder() / "config.json", config.dump());
}

void TinyModel::write_tokenizer() const {
  std::ostringstream vocabulary;
  vocabulary << '{';
  for (int byte = 0; byte < 256; ++byte) {
    const int point = byte <= 32                   ? 256 + byte
                      : byte >= 127 && byte <= 160 ? 162 + byte
                      : byte == 173                ? 323
                                                   : byte;
    vocabulary << "\"\\u0" << std::hex << point / 256 << point / 16 % 16 << point % 16
               << "\":" << std::dec << byte << ',';
  }
  vocabulary << R"("ab":256,"abc":257,"aa":258,"bc":259,"<|endoftext|>":260})";
  write_file(folder() / "vocab.json", vocabulary.str());
  write_file(folder() / "merges.txt", "#version: 0.2\na b\nab c\na a\nb c\n");
}

TinyModel::Row TinyModel::norm(const std::string& name, Row x) const {
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / kWidth;
  for (double& value : x) value -= mean;
  const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kWidth;
  const auto& weight = parameters_.at(name + ".weight").values;
  const auto& bias = parameters_.at(name + ".bias").values;
  for (int i = 0; i < kWidth; ++i) x[i] = x[i] / std::sqrt(variance + 1e-5) * weight[i] + bias[i];
  return x;
}

TinyModel::Row TinyModel::linear(const std::string& name, const Row& x) const {
  const float* weight = parameters_.at(name + ".weight").values.data();
  const auto& bias = parameters_.at(name + ".bias").values;
  Row y(bias.begin(), bias.end());
  for (const double input : x) {
    for (double& output : y) output += input * *weight++;
  }
  return y;
}

std::vector<double> TinyModel::logits(const Ids& sequence) const {
  constexpr int64_t kHeadWidth = kWidth / kHeads;
  const float* tokens = parameters_.at("wte.weight").values.data();
  const float* positions = parameters_.at("wpe.weight").values.data();
  std::vector<Row> rows;
  for (const int64_t id : sequence) {
    Row& x = rows.emplace_back(tokens + id * kWidth, tokens + (id + 1) * kWidth);
    for (double& value : x) value += *positions++;
  }
  const auto add_to = [](Row& x, const Row& y) {
    std::transform(x.begin(), x.end(), y.begin(), x.begin(), std::plus<>());
  };
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string name = "h." + std::to_string(layer) + ".";
    std::vector<Row> seen;  // The query, key and value of each row so far.
    for (Row& x : rows) {
      seen.push_back(linear(name + "attn.c_attn", norm(name + "ln_1", x)));
      Row attended(kWidth);
      for (int64_t first = 0; first < kWidth; first += kHeadWidth) {
        const double* query = &seen.back()[first];
        double total = 0;
        for (const Row& other : seen) {
          const double dot =
              std::inner_product(query, query + kHeadWidth, &other[kWidth + first], 0.0);
          const double share = std::exp(dot / std::sqrt(kHeadWidth));
          total += share;
          for (int64_t i = first; i < first + kHeadWidth; ++i) {
            attended[i] += share * other[2 * kWidth + i];
          }
        }
        for (int64_t i = first; i < first + kHeadWidth; ++i) attended[i] /= total;
      }
      add_to(x, linear(name + "attn.c_proj", attended));
      Row inner = linear(name + "mlp.c_fc", norm(name + "ln_2", x));
      for (double& v : inner) {
        v *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
      }
      add_to(x, linear(name + "mlp.c_proj", inner));
    }
  }
  const Row last = norm("ln_f", rows.back());
  Row result(kVocabulary);
  for (int64_t id = 0; id < kVocabulary; ++id) {
    result[id] = std::inner_product(last.begin(), last.end(), tokens + id * kWidth, 0.0);
  }
  return result;
}

Ids TinyModel::greedy(Ids sequence, int count) const {
  for (int i = 0; i < count; ++i) {
    const Row scores = logits(sequence);
    sequence.push_back(std::max_element(scores.begin(), scores.end()) - scores.begin());
  }
  return {sequence.end() - count, sequence.end()};
}

}  // namespace tenon::gpt2
