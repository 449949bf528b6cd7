#include "recurrence.hpp"

#include "call_options.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

using Views = std::vector<tenon_tensor>;

// The rows of one step.
struct TimeStep {
  // In a tensor that has those of all steps, or in one that has a row for each sequence.
  tenon_tensor of_all(const Tensor& tensor) const { return rows_from(tensor, first); }
  tenon_tensor of_batch(const Tensor& tensor) const { return rows_from(tensor, 0); }

  tenon_tensor rows_from(const Tensor& tensor, int64_t row) const {
    tenon_tensor view = input(tensor);
    view.address = static_cast<char*>(view.address) + row * view.strides[0] * tensor.element_size();
    view.shape[0] = count;
    return view;
  }

  void add_terms(Views& views, std::span<const Tensor> products, int64_t gates) const {
    for (const Tensor& product : products) {
      tenon_tensor& term = views.emplace_back(of_all(product));
      const int64_t bytes = (term.shape[1] /= gates) * product.element_size();
      for (int64_t gate = 1; gate < gates; ++gate) {
        tenon_tensor next = views.back();
        next.address = static_cast<char*>(next.address) + bytes;
        views.push_back(next);
      }
    }
  }

  int64_t first, count;
};

std::vector<TimeStep> time_steps(IntArrayRef batch_sizes, bool is_reversed) {
  std::vector<TimeStep> steps;
  for (int64_t first = 0; const int64_t count : batch_sizes) {
    steps.push_back({std::exchange(first, first + count), count});
  }
  if (is_reversed) std::ranges::reverse(steps);
  return steps;
}

Tensor new_product(const Tensor& a, const Tensor& b, const Tensor& bias = {}) {
  Tensor out = new_tensor({a.size(0), b.size(1)}, a.scalar_type());
  run(op<"matmul">(), {output(out), a, b, bias});
  return out;
}

uint32_t options_for(const Tensor& in) {
  return determinism_option() |
         (in.scalar_type() == at::kFloat ? tf32_option(at::Float32Op::RNN) : 0);
}

}  // namespace

std::vector<Tensor> Recurrence::forward(const Tensor& out, std::span<const Tensor> states) const {
  const OptionsScope options(options_for(in));
  const bool sums = cell.products == 1;
  const Tensor bias = sums && weights.input_bias.defined()
                          ? weights.input_bias + weights.hidden_bias
                          : weights.input_bias;
  const Tensor from_input = new_product(in, weights.of_input.t(), bias);
  const Tensor from_hidden = new_tensor(from_input.sizes(), in.scalar_type());
  std::vector<Tensor> kept = sums ? std::vector{from_hidden} : std::vector{from_input, from_hidden};
  for (int64_t i = 0; i < cell.states; ++i)
    kept.push_back(new_tensor(out.sizes(), in.scalar_type()));

  const Tensor weight = weights.of_hidden.t();
  Views inputs, outputs;
  for (const TimeStep& step : time_steps(batch_sizes, is_reversed)) {
    run(op<"matmul">(), {step.of_all(from_hidden), step.of_batch(states[0]), weight,
                         sums ? Arg(step.of_all(from_input)) : Arg(weights.hidden_bias)});
    inputs.clear();
    outputs.clear();
    step.add_terms(inputs, std::span(kept).first(cell.products), cell.gates);
    for (const Tensor& state : states) outputs.push_back(inputs.emplace_back(step.of_batch(state)));
    outputs.push_back(step.of_all(out));
    for (const Tensor& old : std::span(kept).last(cell.states)) outputs.push_back(step.of_all(old));
    run(cell.forward, outputs, inputs);
  }
  return kept;
}

Recurrence::Weights Recurrence::backward(std::span<const Tensor> kept, const Tensor& d_out,
                                         std::span<const Tensor> states, Tensor& d_in) const {
  const OptionsScope options(options_for(in));
  const std::span products = kept.first(cell.products), before = kept.last(cell.states);
  std::vector<Tensor> d_products;
  for (const Tensor& each : products)
    d_products.push_back(new_tensor(each.sizes(), in.scalar_type()));
  const Tensor &d_from_input = d_products.front(), &d_from_hidden = d_products.back();
  // What is carried for the hidden state is added to its product.
  const bool adds = cell.carries && cell.states == 1;
  const Tensor carried = adds ? new_tensor(states[0].sizes(), in.scalar_type()) : states.back();

  Views inputs, outputs;
  for (const TimeStep& step : time_steps(batch_sizes, !is_reversed)) {
    inputs.clear();
    outputs.clear();
    step.add_terms(inputs, products, cell.gates);
    for (const Tensor& old : before) inputs.push_back(step.of_all(old));
    for (const Tensor& state : states) inputs.push_back(step.of_batch(state));
    inputs.push_back(step.of_all(d_out));
    step.add_terms(outputs, d_products, cell.gates);
    if (cell.carries) outputs.push_back(step.of_batch(carried));
    run(cell.backward, outputs, inputs);
    run(op<"matmul">(), {step.of_batch(states[0]), step.of_all(d_from_hidden), weights.of_hidden,
                         adds ? Arg(step.of_batch(carried)) : Arg()});
  }

  d_in = new_product(d_from_input, weights.of_input, d_in);
  Weights gradients = {new_product(d_from_input.t(), in),
                       new_product(d_from_hidden.t(), before[0])};
  if (weights.input_bias.defined()) {
    gradients.input_bias = d_from_input.sum(0);
    gradients.hidden_bias =
        cell.products == 1 ? gradients.input_bias.clone() : d_from_hidden.sum(0);
  }
  return gradients;
}

}  // namespace tenon::bridge
