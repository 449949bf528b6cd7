#include "weights.hpp"

#include <string>
#include <tenon/ops.hpp>

namespace tenon::gpt2 {
namespace {

struct Uploader {
  const Stream& stream;
  const Checkpoint& file;
  tenon_dtype dtype;

  // As the file has it.
  Tensor stored(const std::string& name, const std::vector<int64_t>& shape) const {
    const StoredTensor& source = file.floats(name, shape);
    Tensor tensor = Tensor::empty(stream, shape, source.dtype);
    stream.upload(tensor.address(), source.bytes.data(), source.bytes.size());
    return tensor;
  }

  Tensor dense(const std::string& name, const std::vector<int64_t>& shape) const {
    return ops::cast(stream, stored(name, shape), dtype);
  }

  Norm norm(const std::string& name, int64_t width) const {
    return {dense(name + ".weight", {width}), dense(name + ".bias", {width})};
  }

  Tensor matrix(const std::string& name, int64_t inputs, int64_t outputs) const {
    const Tensor weight = stored(name + ".weight", {inputs, outputs});
    return ops::clone(stream, weight.transpose(), dtype).transpose();
  }

  Tensor matrix_with_bias(const std::string& name, int64_t inputs, int64_t outputs) const {
    const Tensor weight = stored(name + ".weight", {inputs, outputs});
    Tensor joined = ops::zeros(stream, {outputs, aligned(inputs + 1)}, dtype).transpose();
    ops::copy(stream, joined.slice(0, 0, inputs), weight);
    ops::copy(stream, joined.select(0, inputs), stored(name + ".bias", {outputs}));
    return joined;
  }

  Tensor padded_table(const std::string& name, int64_t rows, int64_t width) const {
    const Tensor table = stored(name, {rows, width});
    Tensor padded = Tensor::empty(stream, {aligned(rows), width}, dtype);
    ops::copy(stream, padded.slice(0, 0, rows), table);
    ops::fill(stream, padded.slice(0, rows), 0);
    return padded;
  }
};

}  // namespace

Weights load_weights(const Stream& stream, const Config& config, const Checkpoint& file) {
  const AutocastState autocast = autocast_state(stream.device());
  const Uploader upload = {.stream = stream,
                           .file = file,
                           .dtype = autocast.enabled ? autocast.dtype : tenon_dtype{TENON_F32}};
  const int64_t width = config.width;
  const int64_t inner = config.inner_width;

  Weights weights = {.config = config};
  weights.tokens = upload.padded_table("wte.weight", config.vocabulary, width);
  weights.positions = upload.dense("wpe.weight", {config.positions, width});
  for (int64_t index = 0; index < config.layers; ++index) {
    const std::string name = "h." + std::to_string(index) + ".";
    Layer& layer = weights.layers.emplace_back();
    layer.attention_norm = upload.norm(name + "ln_1", width);
    layer.attention_in = upload.matrix(name + "attn.c_attn", width, 3 * width);
    layer.attention_in_bias = upload.dense(name + "attn.c_attn.bias", {3 * width});
    layer.attention_out = upload.matrix_with_bias(name + "attn.c_proj", width, width);
    layer.mlp_norm = upload.norm(name + "ln_2", width);
    layer.mlp_in = upload.matrix(name + "mlp.c_fc", width, inner);
    layer.mlp_in_bias = upload.dense(name + "mlp.c_fc.bias", {inner});
    layer.mlp_out = upload.matrix_with_bias(name + "mlp.c_proj", inner, width);
  }
  weights.final_norm = upload.norm("ln_f", width);
  return weights;
}

}  // namespace tenon::gpt2
