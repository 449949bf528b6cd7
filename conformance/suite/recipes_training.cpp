// Moments, the normalization by them, cross-entropy, and the gradients of those and of softmax.
#include <algorithm>

#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

Tensor values_between(Dtype dtype, const Ints& shape, Number low, Number high) {
  return Tensor::of(dtype, shape, samples().between(low, high, count_of(shape)));
}

// An output of the reference, as the input of a gradient.
Tensor result_of(const Expected& expected) {
  Numbers values;
  for (const Estimate& element : expected.elements) values.push_back(element.value);
  return Tensor::of(expected.dtype, expected.shape, values);
}

Args moments_args(const Tensor& in, const Ints& axes, int centred = 1) {
  return {Out{}, Out{}, Out{}, in, axes, 1e-5, centred};
}

Recipe moments_recipe() {
  return {
      .op = "moments",
      .dtypes = kFloatDtypes,
      .plain = [](Dtype dtype,
                  const Ints& size) { return moments_args(samples().random(dtype, size), {0, 2}); },
      .variants =
          [](Dtype dtype, const AddCall& add) {
            const Tensor in = samples().random(dtype, {5, 9, 37});
            add(moments_args(in, {-1}, 0));
            Args running = moments_args(in, {1, 0});
            running.insert(running.end(), {samples().random(dtype, {1, 1, 37}),
                                           samples().random(computed_in(dtype), {1, 1, 37}),
                                           host_scalar(kF64, 0.1)});
            add(running);
          },
      .edge_values =
          [](Dtype dtype, const AddCall& add) {
            const Tensor in = values_between(dtype, {6, 301}, 998, 1002);
            in.slice(0, 1, 1).assign({12345.678});
            in.slice(0, 2, 1).assign({highest(dtype)});
            in.slice(0, 3, 1).assign(samples().between(-6e4, 6e4, 301));
            in.slice(0, 4, 1).slice(1, 0, 1).assign({-6e4});
            in.slice(0, 5, 1).slice(1, 200, 1).assign({kNan});
            add(moments_args(in, {1}));
          },
      .edge_shapes =
          [](Dtype dtype, const AddCall& add) {
            add(moments_args(values_between(dtype, {4099, 3}, 98, 102), {0}));
            add(moments_args(samples().random(dtype, {70, 2, 3, 5}), {0, 2, 3}));
            add(moments_args(samples().random(dtype, {3, 5}), {}));
            add(moments_args(Tensor::blank(dtype, {3, 0, 2}), {1}));
          },
      .leads = true};
}

// The shapes of the moments and of the weight of a norm.
struct NormShapes {
  Ints in, moments, weight;
};

Recipe normalize_recipe(const std::string& op) {
  // With no `weight` shape, it also has no mean.
  const auto make = [op](Dtype dtype, const NormShapes& shapes, int constant = 0) -> Args {
    const Dtype wide = computed_in(dtype);
    const bool is_full = !shapes.weight.empty();
    const auto factor = [&] {
      return is_full ? Arg(samples().random(dtype, shapes.weight)) : Arg();
    };
    const Tensor in = samples().random(dtype, shapes.in);
    const Arg mean = is_full ? Arg(samples().random(wide, shapes.moments)) : Arg();
    const Tensor spread = values_between(wide, shapes.moments, 0.5, 2);
    if (op == "normalize") return {Out{}, in, mean, spread, factor(), factor(), 1e-3};
    return {Out{},
            Out{},
            is_full ? Out{} : Arg(),
            samples().random(dtype, shapes.in),
            in,
            mean,
            spread,
            factor(),
            constant};
  };
  return {
      .op = op,
      .dtypes = kFloatDtypes,
      .plain = [=](Dtype dtype,
                   const Ints& size) { return make(dtype, {size, {size[1], 1}, {size[1], 1}}); },
      .variants =
          [=](Dtype dtype, const AddCall& add) {
            add(make(dtype, {{5, 7, 37}, {5, 7, 1}, {37}}));
            add(make(dtype, {{2, 3, 4, 9}, {2, 3, 1, 1}, {3, 4, 1}}));
            add(make(dtype, {{5, 37}, {5, 1}, {}}));
            add(make(dtype, {{37, 5}, {5}, {5}}, 1));
          },
      .edge_shapes =
          [=](Dtype dtype, const AddCall& add) {
            add(make(dtype, {{4099, 3}, {4099, 1}, {3}}));
            add(make(dtype, {{3, 5}, {3, 5}, {1}}));
            if (op == "normalize") return;
            add(make(dtype, {{0, 5}, {0, 1}, {5}}));
            Args sums_only = make(dtype, {{37, 5}, {5}, {5}});
            sums_only[0] = {};
            add(sums_only);
          }};
}

Recipe softmax_gradient_recipe(const std::string& forward) {
  const auto make = [forward](const Tensor& in, int axis) {
    const Tensor result = result_of(reference(forward, {Out{}, in, axis})[0]);
    return Args{Out{}, samples().random(in.dtype, in.shape), result, axis};
  };
  return {
      .op = forward + "_gradient",
      .dtypes = kFloatDtypes,
      .plain = [=](Dtype dtype,
                   const Ints& size) { return make(samples().random(dtype, size), -1); },
      .variants = [=](Dtype dtype,
                      const AddCall& add) { add(make(samples().random(dtype, {3, 37, 5}), 1)); },
      .edge_values =
          [=](Dtype dtype, const AddCall& add) {
            const Tensor in = values_between(dtype, {3, 67}, -20, 20);
            in.slice(0, 1, 1).slice(1, 0, 60).assign({-kInf});
            in.slice(0, 2, 1).assign({kNan});
            add(make(in, 1));
          },
      .edge_shapes = [=](Dtype dtype,
                         const AddCall& add) { add(make(samples().random(dtype, {2, 4099}), 1)); }};
}

struct LossCall {
  Tensor in;
  bool weighs = false;
  double smoothing = 0;
  int logits = 1;
  const char* reduction = "mean";
  int64_t ignored = -100;
  Numbers first_targets;
};

Args loss_args(bool is_gradient, const LossCall& call) {
  const Dtype dtype = call.in.dtype;
  Ints shape = call.in.shape;
  const int64_t classes = shape[1];
  shape.erase(shape.begin() + 1);
  Numbers targets = samples().whole(0, classes - 1, count_of(shape));
  std::ranges::copy(call.first_targets, targets.begin());
  const Args shared = {call.in, Tensor::of(call.weighs ? kI32 : kI64, shape, targets),
                       call.weighs ? Arg(values_between(dtype, {classes}, 0.5, 2)) : Arg(),
                       call.ignored, call.smoothing};
  Args args(3, Out{});
  args.insert(args.end(), shared.begin(), shared.end());
  args.insert(args.end(), {call.logits, call.reduction});
  if (!is_gradient) return args;
  const std::vector<Expected> results = reference("cross_entropy", args);
  args = {Out{}, samples().random(dtype, results[0].shape)};
  args.insert(args.end(), shared.begin(), shared.end());
  args.push_back(call.logits != 0 ? result_of(results[2]) : Arg());
  args.push_back(call.reduction == std::string_view("mean") ? result_of(results[1]) : Arg());
  return args;
}

Recipe loss_recipe(const std::string& op) {
  const auto make = [op](const LossCall& call) {
    return loss_args(op.ends_with("gradient"), call);
  };
  return {
      .op = op,
      .dtypes = kFloatDtypes,
      .plain =
          [=](Dtype dtype, const Ints& size) {
            const Ints shape =
                size[0] == 1 ? Ints{size[1], size[2]} : Ints{size[0], size[2], size[1]};
            return make({samples().random(dtype, shape)});
          },
      .variants =
          [=](Dtype dtype, const AddCall& add) {
            add(make({samples().random(dtype, {9, 37}), true, 0.25, 1, "sum", 3, {3, 3}}));
            add(make({samples().random(dtype, {3, 5, 2, 7}), false, 0.1, 1, "none", -100, {-100}}));
            add(make({samples().random(dtype, {9, 37}), true, 0, 0, "mean", -1, {-1}}));
          },
      .edge_values =
          [=](Dtype dtype, const AddCall& add) {
            const Tensor in = values_between(dtype, {5, 67}, 9990, 10000);
            in.slice(0, 0, 2).slice(1, 0, 66).assign({-kInf});
            in.slice(0, 2, 1).slice(1, 40, 1).assign({kNan});
            in.slice(0, 3, 1).assign(samples().between(-200, 200, 67));
            add(make({.in = in, .reduction = "none", .first_targets = {66, 0}}));
            add(make({.in = samples().random(dtype, {2, 3}),
                      .ignored = INT64_MIN + 5,
                      .first_targets = Numbers(2, INT64_MIN + 5)}));
          },
      .edge_shapes =
          [=](Dtype dtype, const AddCall& add) {
            add(make({samples().random(dtype, {2, 4099}), true, 0.1}));
            // A total that is kept in a half would overflow.
            add(make({values_between(dtype, {4099, 2}, -90, 90)}));
          },
      .faults =
          [=](Dtype dtype, const AddCall& add) {
            for (const Number bad : {Number{-1}, Number{5}, 0x1p32L, lowest(kI64)}) {
              add(make({.in = samples().random(dtype, {3, 5}), .first_targets = {bad}}));
            }
          }};
}

}  // namespace

std::vector<Recipe> training_recipes() {
  return {moments_recipe(),
          normalize_recipe("normalize"),
          normalize_recipe("normalize_gradient"),
          softmax_gradient_recipe("softmax"),
          softmax_gradient_recipe("log_softmax"),
          loss_recipe("cross_entropy"),
          loss_recipe("cross_entropy_gradient")};
}

}  // namespace tenon::conform
