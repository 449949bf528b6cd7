// Reductions, scans and normalizations.
#include <cmath>

#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

constexpr int64_t kRowLength = 67;

Tensor rows_from(Dtype dtype, const std::vector<Numbers>& rows) {
  Numbers values;
  for (const Numbers& row : rows) values.insert(values.end(), row.begin(), row.end());
  return Tensor::of(dtype, {std::ssize(rows), kRowLength}, values);
}

Numbers row_with(Numbers row, int64_t at, Number value) {
  row[at] = value;
  return row;
}

Numbers row_between(Number low, Number high) { return samples().between(low, high, kRowLength); }

// Rows all of one sign, ties, and special values at either end and in the middle.
Tensor awkward_rows(Dtype dtype) {
  std::vector<Numbers> rows = {row_between(-90, -1), row_between(1, 90), Numbers(kRowLength, 1),
                               row_with(row_with(Numbers(kRowLength, 0), 35, 1), 66, 1)};
  const Numbers specials =
      floating(dtype) ? Numbers{kNan, kInf, -kInf} : Numbers{lowest(dtype), highest(dtype)};
  for (const Number special : specials) {
    rows.emplace_back(kRowLength, special);
    for (const int64_t at : {0, 33, 66}) rows.push_back(row_with(row_between(-2, 2), at, special));
  }
  return rows_from(dtype, rows);
}

Recipe reduction_recipe(const std::string& op) {
  const bool one_axis = op == "argmax" || op == "cumsum";
  const bool adds = op == "sum" || op == "mean" || op == "cumsum";
  const auto along = [op](const Tensor& in, int axis, int keep = 0) {
    if (op == "cumsum") return Args{Out{}, in, axis};
    return Args{Out{}, in, op == "argmax" ? Arg(axis) : Arg(Ints{axis}), keep};
  };
  return {.op = op,
          .dtypes = op == "mean" ? kFloatDtypes : kAllDtypes,
          .plain = [=](Dtype dtype,
                       const Ints& size) { return along(samples().random(dtype, size), -1); },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                const Tensor in = samples().random(dtype, {5, 9, 17});
                add(along(in, 0, 1));
                add(along(in, -2));
                if (!one_axis) add({Out{}, in, Ints{2, 0}, 1});
                if (!adds) return;
                Args widened = along(in, 2);
                widened.emplace_back(kF32);
                add(widened);
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                add(along(awkward_rows(dtype), 1));
                // A sum that is kept in a half stops growing long before the end.
                if (adds && half(dtype)) add(along(Tensor::of(dtype, {2, 5001}, {1}), 1));
              },
          .edge_shapes =
              [=](Dtype dtype, const AddCall& add) {
                if (op == "sum") add(along(samples().small(dtype, {66001, 2}), 1));
                add(along(samples().small(dtype, {4099, 3}), 0));
                if (one_axis) return;
                add({Out{}, samples().random(dtype, {3, 5, 7}), Ints{0, 1, 2}, 0});
                add({Out{}, samples().random(dtype, {3, 5}), Ints{}, 0});
                if (adds) add(along(Tensor::blank(dtype, {3, 0, 2}), 1));
              },
          .leads = op == "sum"};
}

// Floats near 1 in size, and odd integers, so that a long product is not just 0 or infinity.
Tensor factors(Dtype dtype, const Ints& shape) {
  Numbers values = samples().between(0.8, 1.25, count_of(shape));
  for (size_t i = 0; i < values.size(); ++i) {
    if (!floating(dtype)) values[i] = 2 * std::floor(20 * values[i]) - 31;
    if (i % 3 == 1 && lowest(dtype) < 0) values[i] = -values[i];
  }
  return Tensor::of(dtype, shape, values);
}

Recipe prod_recipe() {
  return {.op = "prod",
          .dtypes = kAllDtypes,
          .plain = [](Dtype dtype,
                      const Ints& size) { return Args{Out{}, factors(dtype, size), Ints{-1}, 0}; },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Out{}, factors(dtype, {5, 9, 17}), Ints{2, 0}, 1});
                add({Out{}, factors(dtype, {5, 9, 17}), Ints{-2}, 0, kF32});
              },
          .edge_values = [](Dtype dtype,
                            const AddCall& add) { add({Out{}, awkward_rows(dtype), Ints{1}, 0}); },
          .edge_shapes =
              [](Dtype dtype, const AddCall& add) {
                const Numbers column = row_with(Numbers(4099, lowest(dtype) < 0 ? -1 : 1), 4000, 3);
                add({Out{}, Tensor::of(dtype, {4099, 3}, column), Ints{0}, 0});
                add({Out{}, factors(dtype, {3, 5}), Ints{}, 0});
                add({Out{}, Tensor::blank(dtype, {3, 0, 2}), Ints{1}, 0});
              }};
}

Recipe cumprod_recipe() {
  return {
      .op = "cumprod",
      .dtypes = kAllDtypes,
      .plain = [](Dtype dtype, const Ints& size) { return Args{Out{}, factors(dtype, size), -1}; },
      .variants =
          [](Dtype dtype, const AddCall& add) {
            add({Out{}, factors(dtype, {5, 9, 17}), 0});
            add({Out{}, factors(dtype, {5, 9, 17}), -2, kF32});
          },
      .edge_values =
          [](Dtype dtype, const AddCall& add) {
            add({Out{}, awkward_rows(dtype), 1});
            // The factors after the 0 overflow among themselves.
            add({Out{}, Tensor::of(dtype, {4099}, row_with(Numbers(4099, 100), 1, 0)), 0});
          },
      .edge_shapes = [](Dtype dtype,
                        const AddCall& add) { add({Out{}, factors(dtype, {4099, 3}), 0}); }};
}

Recipe softmax_recipe(const std::string& op) {
  return {.op = op,
          .dtypes = kFloatDtypes,
          .plain = [](Dtype dtype,
                      const Ints& size) { return Args{Out{}, samples().random(dtype, size), -1}; },
          .variants =
              [](Dtype dtype, const AddCall& add) {
                add({Out{}, samples().random(dtype, {9, 17, 3}), 1});
                add({Out{}, samples().random(dtype, {3, kRowLength}), 1, kF32});
              },
          .edge_values =
              [](Dtype dtype, const AddCall& add) {
                const Numbers masked(kRowLength, -kInf);
                add({Out{},
                     rows_from(dtype, {row_between(9990, 10000), row_between(-10000, -9990),
                                       row_between(-200, 200), masked, row_with(masked, 66, -3),
                                       row_with(row_between(-2, 2), 5, -kInf),
                                       row_with(row_between(-2, 2), 66, kNan)}),
                     1});
              },
          .leads = op == "softmax"};
}

Recipe norm_recipe(const std::string& op) {
  const auto normalize = [op](const Tensor& in, bool affine) {
    const auto factor = [&] {
      return affine ? Arg(samples().random(in.dtype, {in.shape.back()})) : Arg();
    };
    return op == "rms_norm" ? Args{Out{}, in, factor(), 1e-6}
                            : Args{Out{}, in, factor(), factor(), 1e-5};
  };
  return {.op = op,
          .dtypes = kFloatDtypes,
          .plain = [=](Dtype dtype,
                       const Ints& size) { return normalize(samples().random(dtype, size), true); },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                Args args = normalize(samples().random(dtype, {3, kRowLength}), false);
                args.back() = 0.5;
                add(args);
                args[2] = samples().random(kF32, {kRowLength});
                add(args);
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                add(normalize(rows_from(dtype, {row_between(998, 1002), row_between(-6e4, 6e4),
                                                row_between(-1e-3, 1e-3), Numbers(kRowLength, 0),
                                                Numbers(kRowLength, 3),
                                                row_with(row_between(-2, 2), 40, kNan)}),
                              true));
                const Number top = highest(dtype);
                add(normalize(
                    rows_from(dtype, {Numbers(kRowLength, 12345.678), Numbers(kRowLength, top),
                                      row_between(-top, top), row_between(top / 2, top)}),
                    false));
              }};
}

}  // namespace

std::vector<Recipe> reduction_recipes() {
  std::vector<Recipe> recipes;
  for (const char* op : {"sum", "mean", "max", "min", "argmax", "cumsum"}) {
    recipes.push_back(reduction_recipe(op));
  }
  recipes.push_back(prod_recipe());
  recipes.push_back(cumprod_recipe());
  for (const char* op : {"softmax", "log_softmax"}) recipes.push_back(softmax_recipe(op));
  for (const char* op : {"layer_norm", "rms_norm"}) recipes.push_back(norm_recipe(op));
  return recipes;
}

}  // namespace tenon::conform
