// Cross-entropy and its gradient.
#include "ops/families/catalog.hpp"
#include "ops/families/spans.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kLossItems =
#include "losses_items.tn.inc"
    ;

constexpr uint32_t kClassAxis = 1;

// A tensor that is broadcast to the target, with an axis of 1 for the classes.
Stored beside_classes(const Stored& in, Stored tensor) {
  const tenon_tensor given = tensor.layout;
  tensor.layout.rank = in.rank();
  for (uint32_t axis = 0; axis < in.rank(); ++axis) {
    const bool is_classes = axis == kClassAxis;
    tensor.layout.shape[axis] = is_classes ? 1 : in.size(axis);
    tensor.layout.strides[axis] =
        is_classes ? 0 : broadcast_stride(given, in.rank() - 1, axis - (axis > kClassAxis));
  }
  return tensor;
}

// The weight as [c, 1, ...], which is broadcast to `in`.
Stored along_classes(const Stored& in, Stored weight) {
  if (weight.kind == Stored::kNone) return weight;
  while (weight.rank() + 1 < in.rank()) weight.layout.shape[weight.layout.rank++] = 1;
  return weight;
}

// Adds the last arguments of an item. After `in` come the target, the weight, `ignored` and
// `smoothing`.
void add_classes(Pass& pass, const tenon_call& call, uint32_t in, const Stored& statistics) {
  const Stored logits = Stored::of(call, in);
  const Stored weight = Stored::of(call, in + 2);
  const bool ignores = call.args[in + 3].kind == TENON_ARG_INT;
  const int64_t ignored = ignores ? call.args[in + 3].as.integer : 0;
  pass.record("Classes", {logits.size(kClassAxis), logits.stride(kClassAxis),
                          weight.layout.strides[0], statistics.layout.strides[kClassAxis], ignores,
                          ignored & 0xffffff, ignored >> 24 & 0xffffff, ignored >> 48 & 0xffff});
  pass.real(call.args[in + 4].as.real).fault();
}

}  // namespace

Description describe_cross_entropy(const tenon_call& call) {
  enum { kInput = 3, kLogits = 8, kReduction };
  const auto [out, total, statistics, in, target, weight] = Stored::first<6>(call);
  const std::string_view reduction(call.args[kReduction].as.text, call.args[kReduction].count);
  const Stored none;
  Spans spans(call, kLossItems, in.dtype());
  Parts logits = {beside_classes(in, none)};
  if (call.args[kLogits].as.integer != 0) {
    logits = spans.fold("logits_of_span", {1U << kClassAxis, {in, along_classes(in, weight)}},
                        "logits_merge", 4);
  }
  const bool adds = reduction != "none" || total.kind != Stored::kNone;
  const Stored pairs = adds ? spans.scratch(logits.stored.shape(), 2) : none;
  Pass& pass = spans.finish("loss_of_target", logits);
  pass.tensor(reduction == "none" ? beside_classes(in, out) : none)
      .tensor(pairs)
      .tensor(statistics);
  pass.tensor(in).tensor(beside_classes(in, target)).tensor(weight, 0);
  add_classes(pass, call, kInput, statistics);
  if (adds) {
    Pass& last = spans.finish("loss_finish", spans.sum_pairs("add_pairs", {~0U, {pairs}}));
    last.tensor(reduction != "none" ? out : none)
        .tensor(total)
        .integer(Integer::fixed(reduction == "mean"));
  }
  return std::move(spans).passes();
}

Description describe_cross_entropy_gradient(const tenon_call& call) {
  enum { kInput = 2, kSmoothing = 6, kStatistics, kTotal };
  const auto [out, gradient, in, target, weight] = Stored::first<5>(call);
  Spans spans(call, kLossItems, in.dtype());
  Stored weights;
  if (weight.kind != Stored::kNone && call.args[kSmoothing].as.real != 0) {
    weights = spans.scratch({}, 1);
    Pass& pass = spans.finish("loss_finish", spans.sum_pairs("weights_of_span", {1, {weight}}));
    pass.tensor({}).tensor(weights).integer(Integer::fixed(0));
  }
  const Stored statistics = Stored::of(call, kStatistics);
  Pass& pass =
      spans.map("loss_gradient", {1U << kClassAxis,
                                  {out, in, along_classes(in, weight)},
                                  {beside_classes(in, gradient), beside_classes(in, target),
                                   statistics, Stored::of(call, kTotal), weights}});
  add_classes(pass, call, kInput, statistics);
  return std::move(spans).passes();
}

}  // namespace tenon::ops::kernels
