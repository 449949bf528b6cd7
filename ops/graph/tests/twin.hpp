// A graph that is also run as it is defined: unfused, and on the host.
#pragma once

#include "support.hpp"

namespace tenon::fusion {

struct Twin {
  Value value;
  Tensor eager;

  Sizes shape() const { return {eager.shape().begin(), eager.shape().end()}; }
  Twin cast(tenon_dtype dtype) const { return {value.cast(dtype), copy(dtype)}; }
  Twin permute(const Sizes& axes) const { return {value.permute(axes), stored().permute(axes)}; }
  Twin unsqueeze(int64_t axis) const { return {value.unsqueeze(axis), stored().unsqueeze(axis)}; }
  Twin broadcast(const Sizes& sizes) const {
    return {value.broadcast(sizes), stored().expand(sizes)};
  }

  Twin reduce(const char* op, const Sizes& axes, bool keep,
              tenon_dtype dtype = TENON_NO_DTYPE) const {
    const Tensor in = stored();
    std::vector args = {arg::tensor(in),
                        op == std::string("argmax") ? arg::integer(axes[0]) : arg::integers(axes),
                        arg::boolean(keep)};
    if (dtype != TENON_NO_DTYPE) args.push_back(arg::dtype(dtype));
    return {fusion::reduce(op, value, axes, keep, dtype),
            ops::call_new(ops::find(op), host(), args)};
  }

  // No longer a host scalar.
  Tensor stored() const { return eager.device() ? eager : copy(eager.dtype()); }
  Tensor copy(tenon_dtype dtype) const { return ops::clone(host(), eager, dtype); }
};

inline Twin apply(const char* op, const std::vector<Twin>& operands) {
  std::vector<tenon_arg> args;
  std::vector<tenon_fusion_value> ids;
  for (const Twin& operand : operands) {
    args.push_back(arg::tensor(operand.eager));
    ids.push_back(operand.value.get());
  }
  const Tensor eager = ops::call_new(ops::find(op), host(), args);
  // As the typed calls do.
  const size_t first = op == std::string("where") ? 1 : 0;
  ops::require_fit(op, op == std::string("div") ? PointwiseRule::FLOAT : PointwiseRule::ANY, host(),
                   std::span(args).subspan(first));
  return {Value::define(tenon_fusion_pointwise, operands[0].value.fusion(), op, ids.data(),
                        static_cast<uint32_t>(ids.size())),
          eager};
}

struct TwinGraph {
  Twin input(const Tensor& tensor) {
    inputs.push_back(tensor);
    if (tensor.get().device == nullptr) return {fusion.scalar(tensor.dtype()), tensor};
    return {fusion.input(tensor.dtype(), tensor.rank()), tensor};
  }
  template <Number T>
  Twin constant(T number) {
    return {fusion.constant(number), Tensor::scalar(number)};
  }
  void output(const Twin& twin) {
    fusion.output(twin.value);
    expected.push_back(twin.stored());
  }

  Fusion fusion;
  std::vector<Tensor> inputs;  // On the host.
  std::vector<Tensor> expected;
};

class TwinTest : public DeviceTest {
 protected:
  std::vector<Tensor> inputs_of(const TwinGraph& graph) const {
    std::vector<Tensor> inputs;
    inputs.reserve(graph.inputs.size());
    for (const Tensor& input : graph.inputs) inputs.push_back(upload(input));
    return inputs;
  }

  // Runs it into outputs of any layout, and requires exactly the unfused results.
  void expect_unfused_results(const TwinGraph& graph, Dice& dice) const {
    const std::vector<Tensor> inputs = inputs_of(graph);
    const std::vector<tenon_tensor> inferred = graph.fusion.infer(device, inputs);
    std::vector<Tensor> outputs;
    outputs.reserve(inferred.size());
    for (const tenon_tensor& output : inferred) {
      outputs.push_back(
          upload(dice.tensor({output.shape, output.shape + output.rank}, output.dtype)));
    }
    graph.fusion.run_out(stream, outputs, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(dtype_name(outputs[i].dtype()), dtype_name(graph.expected[i].dtype()));
      EXPECT_TRUE(matches(outputs[i], graph.expected[i]))
          << "in output " << i << " of " << graph.fusion.plan(device, inputs, {}, outputs);
    }
  }
};

}  // namespace tenon::fusion
