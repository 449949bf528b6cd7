// Moments, the normalization by them, and its gradient.
#include "ops/families/catalog.hpp"
#include "ops/families/moments/folds.hpp"

namespace tenon::ops::kernels {
namespace {

// With the rank of `whole`, as a pass's grid has.
Stored aligned_with(const Stored& whole, Stored part) {
  const uint32_t missing = whole.rank() - part.rank();
  for (uint32_t axis = whole.rank(); axis-- > 0;) {
    part.layout.shape[axis] = axis < missing ? 1 : part.layout.shape[axis - missing];
    part.layout.strides[axis] = axis < missing ? 0 : part.layout.strides[axis - missing];
  }
  part.layout.rank = whole.rank();
  return part;
}

}  // namespace

NormFold fold_of_moments(const tenon_call& call) {
  enum { kEpsilon = 5, kRunningMean = 7, kRunningVariance };
  const auto [mean, variance, scale, in] = Stored::first<4>(call);
  return {
      broadcast_axes(mean, in),
      {in},
      {mean, variance, scale, Stored::of(call, kRunningMean), Stored::of(call, kRunningVariance)},
      call.args[kEpsilon].as.real};
}

Description describe_moments(const tenon_call& call) {
  const NormFold fold = fold_of_moments(call);
  Spans spans(call, kMomentItems, fold.inputs[0].dtype());
  const bool centred = call.args[kCentredArg].as.integer != 0;
  const Parts parts = spans.fold(centred ? "moments_of_span" : "moments_about_zero",
                                 {fold.axes, fold.inputs}, "moments_merge", 4);
  Pass& pass = spans.finish("moments_finish", parts);
  for (const Stored& output : fold.outputs) pass.tensor(output);
  pass.real(fold.number);
  const Stored momentum = Stored::of(call, kMomentumArg);
  momentum.kind == Stored::kNone ? pass.real(0) : pass.number(momentum);
  return std::move(spans).passes();
}

Description describe_normalize(const tenon_call& call) {
  const auto [out, in, mean, variance, weight, bias] = Stored::first<6>(call);
  Spans spans(call, kMomentItems, in.dtype());
  spans
      .map("normalize_span",
           {broadcast_axes(variance, in), {out, in, mean, variance, weight, bias}})
      .real(call.args[6].as.real);
  return std::move(spans).passes();
}

Passes gradient_passes(const tenon_call& call,
                       const std::function<void(Spans&, const NormFold&)>& fold) {
  const auto [out, out_weight, out_bias, gradient, in, mean, scale, weight] =
      Stored::first<8>(call);
  const bool has_out = out.kind != Stored::kNone;
  const bool has_means = has_out && call.args[8].as.integer == 0;
  const bool has_sums = out_weight.kind != Stored::kNone || out_bias.kind != Stored::kNone;
  const uint32_t moment_axes = broadcast_axes(scale, in);
  const uint32_t weight_axes = broadcast_axes(weight, in);
  // As in batch norm, where one fold serves all three gradients.
  const bool is_shared = has_sums && moment_axes == weight_axes;
  const auto statistics = static_cast<double>(element_count(scale.layout));
  const double share = statistics / static_cast<double>(element_count(in.layout));

  Spans spans(call, kMomentItems, in.dtype());
  const Stored none;
  const Stored like_moments = aligned_with(in, scale);
  const bool is_shifted = has_means && mean.kind != Stored::kNone;
  const Stored shift = is_shifted ? spans.scratch(like_moments.shape(), 1) : none;
  const Stored slope = has_means ? spans.scratch(like_moments.shape(), 1) : none;
  if (has_sums) {
    fold(spans, {weight_axes,
                 {in, gradient, mean, scale, none},
                 {out_weight, out_bias, is_shared ? shift : none, is_shared ? slope : none, weight},
                 share});
  }
  if (has_means && !is_shared) {
    fold(spans, {moment_axes,
                 {in, gradient, mean, scale, weight},
                 {none, none, shift, slope, none},
                 share});
  }
  if (has_out) {
    spans.map("normalize_span_gradient",
              {moment_axes, {out, gradient, scale, weight, in, mean, shift, slope}});
  }
  return std::move(spans).passes();
}

Description describe_normalize_gradient(const tenon_call& call) {
  return gradient_passes(call, [](Spans& spans, const NormFold& fold) {
    const Parts sums = spans.sum_pairs("normalize_sums", {fold.axes, fold.inputs});
    Pass& pass = spans.finish("normalize_totals", sums);
    for (const Stored& output : fold.outputs) pass.tensor(aligned_with(fold.inputs[0], output));
    pass.real(fold.number);
  });
}

}  // namespace tenon::ops::kernels
