// Cross-entropy and the likelihood loss, with their gradients. A target out of range is data, as it
// is on CUDA, so the next wait for the stream reports it.
#include <ATen/OpMathType.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/cross_entropy_loss_compositeimplicitautograd_dispatch.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "call.hpp"
#include "plugin_operators.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

struct Loss {
  Tensor scores, target, weight;
  int64_t reduction, ignored;
  double smoothing = 0;
  bool is_normalized = false;  // The scores are logits that log_softmax would leave as they are.

  // A lone row of scores gets a batch axis.
  tenon_tensor batched(tenon_tensor view) const {
    if (scores.dim() != 1) return view;
    view.shape[1] = view.shape[0];
    view.strides[1] = view.strides[0];
    view.shape[0] = 1;
    view.rank = 2;
    return view;
  }

  bool is_mean() const { return reduction == at::Reduction::Mean; }
  bool is_per_target() const { return reduction == at::Reduction::None && scores.dim() > 1; }
  IntArrayRef sizes() const { return is_per_target() ? target.sizes() : IntArrayRef(); }
  ScalarType wide() const { return at::toOpMathType(scores.scalar_type()); }

  // The scores are logits if there are `statistics`. Gives the total weight, if the loss is
  // reduced.
  Tensor forward(const Tensor& out, const Tensor& statistics = {}) const {
    Tensor total = is_per_target() ? Tensor() : new_tensor({}, wide());
    const char* reduces = is_per_target() ? "none" : is_mean() ? "mean" : "sum";
    run(op<"cross_entropy">(),
        {output(out), total, statistics, batched(input(scores)), with_axis(input(target)), weight,
         ignored, smoothing, statistics.defined() && !is_normalized, reduces, out.scalar_type()});
    return total;
  }

  void backward(const Tensor& out, const Tensor& gradient, const Tensor& total,
                const Tensor& statistics = {}) const {
    run(op<"cross_entropy_gradient">(),
        {batched(output(out)), gradient, batched(input(scores)), with_axis(input(target)), weight,
         ignored, smoothing, statistics, is_mean() ? total : Tensor()});
  }
};

// From `first` on, the arguments are (self, target, weight, reduction, ignore_index).
Loss loss_of(const Call& call, size_t first) {
  Loss loss = {call.tensor(first), call.tensor(first + 1), optional_tensor(call[first + 2]),
               call[first + 3].toInt(), call[first + 4].toInt()};
  require(loss.scores.is_floating_point() && loss.target.scalar_type() != at::kInt &&
          (loss.target.dim() > 0 || loss.scores.dim() == 1));
  return loss;
}

template <bool kImages>
Loss likelihood_of(const Call& call, size_t first) {
  Loss loss = loss_of(call, first);
  require(kImages ? loss.scores.dim() == 4 : loss.scores.dim() <= 2);
  require(!loss.weight.defined() || loss.weight.dtype() == loss.scores.dtype());
  return loss;
}

template <bool kImages>
Tensor nll_loss(Call& call) {
  const Loss loss = likelihood_of<kImages>(call, 0);
  const ScalarType type = loss.scores.scalar_type();
  const Tensor out = call.add_result(loss.sizes(), type);
  const Tensor total = loss.forward(out);
  call.add_result(total.defined() ? total.to(type) : new_tensor({}, type).zero_());
  return out;
}

template <bool kImages>
Tensor nll_loss_gradient(Call& call) {
  const Loss loss = likelihood_of<kImages>(call, 1);
  const Tensor& gradient = call.tensor(0);
  const ScalarType type = loss.scores.scalar_type();
  require(gradient.scalar_type() == type &&
          (loss.is_per_target() ? gradient.sizes() == loss.sizes() : gradient.numel() == 1));
  // A half may have been too narrow for the total weight.
  const bool recounts = loss.is_mean() && type != loss.wide();
  Tensor out = call.result(loss.scores.sizes(), type);
  loss.backward(out, gradient, recounts ? loss.forward(new_tensor({}, type)) : call.tensor(6));
  return out;
}

// PyTorch would compose it from log_softmax and nll_loss, with more tensors of the logits' size.
struct CrossEntropy : torch::autograd::Function<CrossEntropy> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static Tensor forward(Context* context, const Tensor& logits, const Loss& loss, ScalarType type) {
    c10::DimVector sizes(logits.sizes());
    sizes[1] = 2;
    const Tensor statistics = new_tensor(sizes, loss.wide());
    Tensor out = new_tensor(loss.sizes(), type);
    const Tensor total = loss.forward(out, statistics);
    context->save_for_backward({loss.scores, loss.target, loss.weight, total, statistics});
    context->saved_data["attributes"] = std::tuple(loss.reduction, loss.ignored, loss.smoothing);
    return out;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const auto [reduction, ignored, smoothing] =
        context->saved_data["attributes"].to<std::tuple<int64_t, int64_t, double>>();
    const Loss loss = {saved[0], saved[1], saved[2], reduction, ignored, smoothing};
    const Tensor& gradient = gradients[0];
    if (c10::GradMode::is_enabled() || at::isTensorSubclassLike(gradient) ||
        gradient._fw_grad(0).defined()) {
      return {by_parts(loss, gradient), {}, {}};
    }
    const DeviceScope scope(loss.scores.device());
    Tensor out = new_tensor(loss.scores.sizes(), loss.scores.scalar_type());
    loss.backward(out, gradient, saved[3], saved[4]);
    return {out, {}, {}};
  }

  // A gradient that can itself be differentiated, or batched.
  static Tensor by_parts(const Loss& loss, const Tensor& gradient) {
    const bool is_recorded = c10::GradMode::is_enabled();
    const c10::AutoGradMode recording(true);
    const ScalarType type = gradient.scalar_type();
    const Tensor again = at::compositeimplicitautograd::cross_entropy_loss(
        loss.scores.to(type), loss.target, loss.weight.defined() ? loss.weight.to(type) : Tensor(),
        loss.reduction, loss.ignored, loss.smoothing);
    return torch::autograd::grad({again}, {loss.scores}, {gradient}, is_recorded, is_recorded)[0];
  }
};

Tensor cross_entropy(Call& call) {
  require(!plugin_defines<"aten::_log_softmax", "aten::nll_loss_forward", "aten::nll_loss_backward",
                          "aten::nll_loss2d_forward", "aten::nll_loss2d_backward">());
  Loss loss = loss_of(call, 0);
  loss.smoothing = call[5].toDouble();
  const bool autocasts =
      !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastPrivateUse1);
  const ScalarType type = autocasts ? loss.wide() : loss.scores.scalar_type();
  require(loss.scores.dim() >= 2 && loss.target.scalar_type() == at::kLong);
  require(!loss.weight.defined() ||
          (!loss.weight.requires_grad() && (autocasts || loss.weight.scalar_type() == type)));
  // PyTorch does not keep the logits, so a program may change them before the backward pass. What
  // is kept in their place has the same loss, and keeps by_parts() from calling their hooks. It is
  // their log_softmax, which does the work of the loss too, unless a half would round that.
  const Tensor logits = loss.scores;
  if (c10::GradMode::is_enabled() && logits.requires_grad()) {
    loss.is_normalized = loss.smoothing == 0 && logits.scalar_type() == loss.wide();
    loss.scores = loss.is_normalized ? logits.log_softmax(1) : logits.clone();
  }
  return CrossEntropy::apply(logits, loss, type);
}

constexpr Mapping kLosses[] = {
    {"nll_loss_forward", nll_loss<false>},
    {"nll_loss2d_forward", nll_loss<true>},
    {"nll_loss_backward", nll_loss_gradient<false>},
    {"nll_loss2d_backward", nll_loss_gradient<true>},
};

constexpr Mapping kWholeLosses[] = {{"cross_entropy_loss", cross_entropy, true}};

const Table loss_table(kLosses, kWholeLosses);

}  // namespace
}  // namespace tenon::bridge
