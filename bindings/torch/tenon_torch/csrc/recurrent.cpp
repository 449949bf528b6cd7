// nn.LSTM, nn.GRU and nn.RNN. PyTorch would compose them from a dozen calls for each step.
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/gru_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/lstm_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/rnn_relu_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/rnn_tanh_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <numeric>

#include "call.hpp"
#include "plugin_operators.hpp"
#include "recurrence.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

using TensorVector = std::vector<Tensor>;

// One layer in all its directions.
struct RecurrentLayer {
  CellKind kind;
  std::vector<int64_t> batch_sizes;
  // The packed input, each state as [direction, sequence, hidden], and each direction's weights.
  TensorVector operands;

  const Tensor& in() const { return operands[0]; }
  const Cell& cell() const { return Cell::of(kind, in().scalar_type()); }
  at::TensorList states() const { return at::TensorList(operands).slice(1, cell().states); }
  at::TensorList weights() const { return at::TensorList(operands).slice(1 + cell().states); }
  int64_t directions() const { return operands[1].size(0); }
  int64_t width() const { return operands[1].size(2); }
  bool has_biases() const { return std::ssize(weights()) == 4 * directions(); }

  Recurrence direction(int64_t index) const {
    const at::TensorList own = weights().slice(index * (has_biases() ? 4 : 2));
    Recurrence result = {cell(), in(), {own[0], own[1]}, batch_sizes, index == 1};
    if (has_biases()) result.weights = {own[0], own[1], own[2], own[3]};
    return result;
  }

  // The output and the last states, from PyTorch's own steps.
  TensorVector by_parts() const {
    namespace composite = at::compositeimplicitautograd;
    const auto call = [&](const auto& function, const auto& first) {
      const auto results = function(in(), at::tensor(batch_sizes), first, weights(), has_biases(),
                                    1, 0.0, false, directions() == 2);
      return std::apply([](const auto&... each) { return TensorVector{each...}; }, results);
    };
    switch (kind) {
      case CellKind::kLstm:
        return call([](const auto&... it) { return composite::lstm(it...); }, states());
      case CellKind::kGru:
        return call([](const auto&... it) { return composite::gru(it...); }, operands[1]);
      case CellKind::kTanh:
        return call([](const auto&... it) { return composite::rnn_tanh(it...); }, operands[1]);
      default:
        return call([](const auto&... it) { return composite::rnn_relu(it...); }, operands[1]);
    }
  }
};

// Copies that a Recurrence may change, and one direction of those.
TensorVector dense_copies(at::TensorList tensors) {
  TensorVector copies;
  for (const Tensor& each : tensors) copies.push_back(each.clone(at::MemoryFormat::Contiguous));
  return copies;
}

TensorVector in_direction(at::TensorList states, int64_t direction) {
  TensorVector selected;
  for (const Tensor& state : states) selected.push_back(state[direction]);
  return selected;
}

struct Recurrent : torch::autograd::Function<Recurrent> {
  using Context = torch::autograd::AutogradContext;

  // The list shows autograd the layer's operands.
  static TensorVector forward(Context* context, at::TensorList /*operands*/,
                              const RecurrentLayer& layer) {
    const int64_t width = layer.width();
    const Tensor out =
        new_tensor({layer.in().size(0), layer.directions() * width}, layer.in().scalar_type());
    TensorVector results = dense_copies(layer.states()), saved = layer.operands;
    for (int64_t i = 0; i < layer.directions(); ++i) {
      const TensorVector kept =
          layer.direction(i).forward(out.narrow(1, i * width, width), in_direction(results, i));
      saved.insert(saved.end(), kept.begin(), kept.end());
    }
    context->save_for_backward(saved);
    context->saved_data["layer"] =
        std::tuple(static_cast<int64_t>(layer.kind), layer.batch_sizes, std::ssize(layer.operands));
    results.insert(results.begin(), out);
    return results;
  }

  static TensorVector backward(Context* context, const TensorVector& gradients) {
    const TensorVector saved = context->get_saved_variables();
    const auto [kind, batch_sizes, count] =
        context->saved_data["layer"].to<std::tuple<int64_t, std::vector<int64_t>, int64_t>>();
    const RecurrentLayer layer = {
        static_cast<CellKind>(kind), batch_sizes, {saved.begin(), saved.begin() + count}};
    const auto is_special = [](const Tensor& gradient) {
      return at::isTensorSubclassLike(gradient) || gradient._fw_grad(0).defined();
    };
    TensorVector results = c10::GradMode::is_enabled() || std::ranges::any_of(gradients, is_special)
                               ? by_parts(layer, gradients)
                               : at_once(layer, std::span(saved).subspan(count), gradients);
    results.emplace_back();
    return results;
  }

  static TensorVector at_once(const RecurrentLayer& layer, std::span<const Tensor> kept,
                              at::TensorList gradients) {
    const DeviceScope scope(layer.in().device());
    const KernelScope plain;
    const int64_t width = layer.width(), share = std::ssize(kept) / layer.directions();
    const TensorVector states = dense_copies(gradients.slice(1));
    const Tensor d_out = gradients[0].resolve_neg();
    TensorVector results(1);
    results.insert(results.end(), states.begin(), states.end());
    for (int64_t i = 0; i < layer.directions(); ++i) {
      const auto [of_input, of_hidden, input_bias, hidden_bias] = layer.direction(i).backward(
          kept.subspan(i * share, share), d_out.narrow(1, i * width, width),
          in_direction(states, i), results[0]);
      results.insert(results.end(), {of_input, of_hidden});
      if (layer.has_biases()) results.insert(results.end(), {input_bias, hidden_bias});
    }
    return results;
  }

  // Gradients that can themselves be differentiated, or batched.
  static TensorVector by_parts(RecurrentLayer layer, const TensorVector& gradients) {
    const bool is_recorded = c10::GradMode::is_enabled();
    const c10::AutoGradMode recording(true);
    // An alias of each keeps tied weights apart, and their hooks from being called.
    for (Tensor& operand : layer.operands) {
      operand = operand.requires_grad() ? operand.alias() : operand.detach().requires_grad_();
    }
    return torch::autograd::grad(layer.by_parts(), layer.operands, gradients, is_recorded,
                                 is_recorded);
  }
};

// The arguments from the first states on, which both overloads have.
struct RecurrentStack {
  RecurrentStack(CellKind its_kind, std::span<const IValue> args)
      : kind(its_kind),
        states(args[0].isTensor() ? TensorVector{args[0].toTensor()} : args[0].toTensorVector()),
        weights(args[1].toTensorVector()),
        layers(args[3].toInt()),
        directions(args[6].toBool() ? 2 : 1),
        each(args[2].toBool() ? 4 : 2),
        dropout(args[5].toBool() ? args[4].toDouble() : 0) {}

  // It leaves an LSTM with projections to PyTorch too.
  void require_fit(const Tensor& in, IntArrayRef batch_sizes) const {
    require(!plugin_defines<"aten::_thnn_fused_lstm_cell", "aten::_thnn_fused_gru_cell">());
    require(in.is_privateuseone() && in.is_floating_point() && in.element_size() > 1 &&
            in.dim() == 2 && in.numel() > 0 && layers > 0);
    require(std::ranges::is_sorted(batch_sizes, std::greater()) && !batch_sizes.empty() &&
            batch_sizes.back() > 0 &&
            std::reduce(batch_sizes.begin(), batch_sizes.end()) == in.size(0));
    const Cell& cell = Cell::of(kind, in.scalar_type());
    require(std::ssize(states) == cell.states &&
            std::ssize(weights) == layers * directions * each && states[0].dim() == 3 &&
            states[0].numel() > 0);
    const auto fits = [&](const Tensor& tensor, IntArrayRef sizes) {
      require(tensor.sizes() == sizes && tensor.dtype() == in.dtype() &&
              tensor.device() == in.device());
    };
    const int64_t width = states[0].size(2), terms = cell.gates * width;
    for (const Tensor& state : states) fits(state, {layers * directions, batch_sizes[0], width});
    for (int64_t i = 0; i < layers * directions; ++i) {
      fits(weights[i * each], {terms, i < directions ? in.size(1) : directions * width});
      fits(weights[i * each + 1], {terms, width});
      for (int64_t bias = 2; bias < each; ++bias) fits(weights[i * each + bias], {terms});
    }
  }

  // The packed output, and the last states.
  TensorVector apply(Tensor in, const std::vector<int64_t>& batch_sizes) const {
    require_fit(in, batch_sizes);
    std::vector<TensorVector> last(states.size());
    for (int64_t i = 0; i < layers; ++i) {
      RecurrentLayer layer = {
          kind, batch_sizes, {i > 0 && dropout != 0 ? at::dropout(in, dropout, true) : in}};
      for (const Tensor& state : states)
        layer.operands.push_back(state.narrow(0, i * directions, directions));
      const auto own = weights.begin() + i * directions * each;
      layer.operands.insert(layer.operands.end(), own, own + directions * each);
      const TensorVector results = Recurrent::apply(at::TensorList(layer.operands), layer);
      in = results[0];
      for (size_t state = 0; state < last.size(); ++state)
        last[state].push_back(results[1 + state]);
    }
    TensorVector results = {in};
    for (const TensorVector& parts : last)
      results.push_back(layers == 1 ? parts[0] : at::cat(parts));
    return results;
  }

  CellKind kind;
  TensorVector states, weights;
  int64_t layers, directions, each;
  double dropout;
};

Tensor return_all(Call& call, const TensorVector& results) {
  for (const Tensor& result : results) call.add_result(result);
  return results[0];
}

template <CellKind kKind>
Tensor of_packed(Call& call) {
  const Tensor& sizes = call.tensor(1);
  require(sizes.is_cpu() && sizes.scalar_type() == at::kLong && sizes.dim() == 1 &&
          sizes.is_contiguous());
  const auto* first = sizes.const_data_ptr<int64_t>();
  const RecurrentStack stack(kKind, call.inputs().subspan(2));
  return return_all(call, stack.apply(call.tensor(0), {first, first + sizes.numel()}));
}

template <CellKind kKind>
Tensor of_padded(Call& call) {
  require(call.tensor(0).dim() == 3);
  const bool is_batch_first = call.inputs().back().toBool();
  const Tensor in = is_batch_first ? call.tensor(0).transpose(0, 1) : call.tensor(0);
  const RecurrentStack stack(kKind, call.inputs().subspan(1));
  TensorVector results =
      stack.apply(in.flatten(0, 1), std::vector<int64_t>(in.size(0), in.size(1)));
  results[0] = results[0].unflatten(0, {in.size(0), in.size(1)});
  if (is_batch_first) results[0] = results[0].transpose(0, 1);
  return return_all(call, results);
}

constexpr Mapping kRecurrentLayers[] = {
    {"lstm.input", of_padded<CellKind::kLstm>, true},
    {"lstm.data", of_packed<CellKind::kLstm>, true},
    {"gru.input", of_padded<CellKind::kGru>, true},
    {"gru.data", of_packed<CellKind::kGru>, true},
    {"rnn_tanh.input", of_padded<CellKind::kTanh>, true},
    {"rnn_tanh.data", of_packed<CellKind::kTanh>, true},
    {"rnn_relu.input", of_padded<CellKind::kRelu>, true},
    {"rnn_relu.data", of_packed<CellKind::kRelu>, true},
};

const Table recurrent_table({}, kRecurrentLayers);

}  // namespace
}  // namespace tenon::bridge
