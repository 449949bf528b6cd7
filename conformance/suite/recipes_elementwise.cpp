// Pointwise operators, and those that copy and create.
#include <algorithm>

#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

Tensor edges_of(Dtype dtype) {
  const Numbers edges = portable_edge_values(dtype);
  // Twice over, so that each falls in the body of a vector loop.
  return Tensor::of(dtype, {2 * std::ssize(edges) + 1}, edges);
}

// Dense tensors in which each edge value meets each.
std::pair<Tensor, Tensor> crossed_edges(Dtype dtype) {
  const Numbers edges = portable_edge_values(dtype);
  Numbers slow;
  for (const Number value : edges) slow.insert(slow.end(), edges.size(), value);
  const Ints shape = {std::ssize(slow)};
  return {Tensor::of(dtype, shape, slow), Tensor::of(dtype, shape, edges)};
}

Tensor random(Dtype dtype, const Ints& shape) { return samples().random(dtype, shape); }

Tensor random_scalar(Dtype dtype) { return host_scalar(dtype, samples().ordinary(dtype, 1)[0]); }

Recipe unary_recipe(const PointwiseOperator& op) {
  return {.op = op.name,
          .dtypes = op.dtypes,
          .plain = [](Dtype dtype, const Ints& size) { return Args{Out{}, random(dtype, size)}; },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                add({Out{}, edges_of(dtype)});
                if (!floating(dtype)) return;
                for (const Number reach : {0.01, 1.0, 12.0, 110.0}) {
                  add({Out{}, Tensor::of(dtype, {131}, samples().between(-reach, reach, 131))});
                }
              },
          .edge_shapes = [](Dtype dtype, const AddCall& add) { add({Out{}, random(dtype, {})}); },
          .scales = true};
}

void add_greatest_rank(Dtype dtype, const AddCall& add) {
  Ints deep(TENON_MAX_RANK, 1);
  for (size_t axis = 0; axis < deep.size(); ++axis) deep[axis] = axis % 3 == 1 ? 1 : 2;
  add({Out{}, samples().random(dtype, deep, kColumnMajor), random(dtype, deep)});
}

void add_binary_shapes(Dtype dtype, const AddCall& add) {
  const std::vector<std::pair<Ints, Ints>> pairs = {
      {{}, {}}, {{9, 1}, {17}}, {{16}, {7, 16}}, {{4, 1, 9}, {1, 5, 1}}, {{3, 5}, {}}, {{1}, {33}}};
  for (const auto& [a, b] : pairs) add({Out{}, random(dtype, a), random(dtype, b)});
  // A vendor may have a kernel for this operator and for no other.
  if (route() != kCore) add_greatest_rank(dtype, add);
}

// What every binary operator does alike, and one of them shows.
void add_binary_extremes(Dtype dtype, const AddCall& add) {
  add_binary_shapes(dtype, add);
  if (route() == kCore) add_greatest_rank(dtype, add);
  // More rows than the second axis of a grid can count.
  add({Out{}, samples().random(dtype, {66001, 2}, kRagged), random(dtype, {2})});
}

Recipe binary_recipe(const PointwiseOperator& op) {
  const bool leads = std::string_view(op.name) == "sub";
  return {.op = op.name,
          .dtypes = op.dtypes,
          .plain =
              [](Dtype dtype, const Ints& size) {
                return Args{Out{}, random(dtype, size), random(dtype, size)};
              },
          .variants =
              [leads](Dtype dtype, const AddCall& add) {
                if (!leads && dtype != kF32 && dtype != kI32) return;
                add({Out{}, random(dtype, {67}), random_scalar(dtype)});
                add({Out{}, random_scalar(dtype), random(dtype, {67})});
                add({Out{}, random(dtype, {67}), samples().small(kI8, {67})});
              },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                const auto [a, b] = crossed_edges(dtype);
                add({Out{}, a, b});
              },
          .edge_shapes = leads ? add_binary_extremes : add_binary_shapes,
          .leads = leads,
          .scales = true};
}

// A binary operator for which an integer divisor of 0 is a fault. Only its `faults` have one.
Recipe division_recipe(const PointwiseOperator& op) {
  const auto without_zeros = [](const Args& args) {
    if (const Tensor& b = args[2].tensor; !floating(b.dtype)) {
      Numbers divisors = b.values();
      std::ranges::replace(divisors, 0, 1);
      b.assign(divisors);
    }
    return args;
  };
  Recipe recipe = binary_recipe(op);
  recipe.plain = [=, plain = recipe.plain](Dtype dtype, const Ints& size) {
    return without_zeros(plain(dtype, size));
  };
  for (Calls* calls : {&recipe.variants, &recipe.edge_values, &recipe.edge_shapes}) {
    *calls = [=, original = *calls](Dtype dtype, const AddCall& add) {
      original(dtype, [&](const Args& args) { add(without_zeros(args)); });
    };
  }
  recipe.faults = [](Dtype given, const AddCall& add) {
    const Dtype dtype = floating(given) ? kI32 : given;
    add({Out{}, random(dtype, {67}), host_scalar(dtype, 0)});
    // The last is good: no fault is left over.
    for (const Number divisor : {0, 5}) {
      add({Out{}, random(dtype, {67}), Tensor::of(dtype, {67}, {3, divisor, 7, 1})});
    }
  };
  return recipe;
}

Recipe where_recipe() {
  return {.op = "where",
          .dtypes = kAllDtypes,
          .plain =
              [](Dtype dtype, const Ints& size) {
                return Args{Out{}, random(kBool, size), random(dtype, size), random(dtype, size)};
              },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Out{}, random(kBool, {5, 1}), random(dtype, {33}), random_scalar(dtype)});
              },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                const auto [a, b] = crossed_edges(dtype);
                add({Out{}, random(kBool, a.shape), a, b});
              }};
}

Recipe clamp_recipe() {
  return {.op = "clamp",
          .dtypes = kNumberDtypes,
          .plain =
              [](Dtype dtype, const Ints& size) {
                return Args{Out{}, random(dtype, size), random(dtype, size), random(dtype, size)};
              },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Out{}, random(dtype, {67}), random_scalar(dtype)});
                add({Out{}, random(dtype, {67}), {}, random_scalar(dtype)});
              },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                const auto [x, bound] = crossed_edges(dtype);
                add({Out{}, x, bound, samples().small(dtype, x.shape)});
                add({Out{}, x, samples().small(dtype, x.shape), bound});
              }};
}

Recipe copy_recipe() {
  const auto cast = [](Dtype to, const Tensor& from) {
    return Args{Tensor::blank(to, from.shape), from};
  };
  return {.op = "copy",
          .dtypes = kAllDtypes,
          .plain = [=](Dtype dtype,
                       const Ints& size) { return cast(dtype, samples().noise(dtype, size)); },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                for (const Dtype from : kAllDtypes) add(cast(dtype, edges_of(from)));
                add({Tensor::blank(dtype, {3, 5, 9}), random(dtype, {5, 1})});
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                const Numbers probes = rounding_probes(half(dtype) ? dtype : kF16);
                add(cast(dtype, Tensor::of(kF32, {std::ssize(probes)}, probes)));
              },
          .leads = true,
          .scales = true};
}

Recipe fill_recipe() {
  return {.op = "fill",
          .dtypes = kAllDtypes,
          .plain =
              [](Dtype dtype, const Ints& size) {
                return Args{Tensor::blank(dtype, size), random_scalar(dtype)};
              },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Tensor::blank(dtype, {67}), random(dtype, {})});
                add({Tensor::blank(dtype, {67}), host_scalar(kF64, 1.00390625 + 0x1p-30)});
              }};
}

Recipe arange_recipe() {
  return {.op = "arange",
          .dtypes = kNumberDtypes,
          .plain =
              [](Dtype dtype, const Ints& size) {
                return Args{Tensor::blank(dtype, {count_of(size)}), host_scalar(kI64, -70),
                            host_scalar(kI64, 3)};
              },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Tensor::blank(dtype, {67}), random(dtype, {}), random_scalar(dtype)});
              },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                const bool real = floating(dtype);
                add({Tensor::blank(dtype, {1025}),
                     real ? host_scalar(kF64, -100.3) : host_scalar(kI64, 0x1p53L + 1),
                     real ? host_scalar(kF64, 0.1) : host_scalar(kI64, 1)});
              }};
}

Recipe generator_recipe(const char* op) {
  const auto draw = [](Dtype dtype, const Ints& size, Number counter) {
    return Args{Tensor::blank(dtype, size),
                Tensor::of(kI64, {2}, {samples().ordinary(kI64, 1)[0], counter}), -0.7, 3.1};
  };
  return {.op = op,
          .dtypes = kFloatDtypes,
          .plain = [=](Dtype dtype, const Ints& size) { return draw(dtype, size, 5); },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                // The counter carries into its upper word, passes the greatest i64, and wraps.
                for (const Number counter : {0x1p32L - 3, highest(kI64) - 2, -3.0L}) {
                  add(draw(dtype, {67}, counter));
                }
              },
          .leads = std::string_view(op) == "normal"};
}

}  // namespace

std::vector<Recipe> elementwise_recipes() {
  std::vector<Recipe> recipes = {copy_recipe(), fill_recipe(), arange_recipe(),
                                 generator_recipe("uniform"), generator_recipe("normal")};
  for (const PointwiseOperator& op : pointwise_operators()) {
    recipes.push_back(op.inputs == 1                    ? unary_recipe(op)
                      : divides_with_remainder(op.name) ? division_recipe(op)
                                                        : binary_recipe(op));
  }
  recipes.insert(recipes.end(), {where_recipe(), clamp_recipe()});
  return recipes;
}

}  // namespace tenon::conform
