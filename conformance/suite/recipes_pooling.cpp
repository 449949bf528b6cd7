// Pooling. The calls of a gradient are made from those of its operator.
#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

// The sizes of the input after n and c, and the attributes.
struct PoolCall {
  Ints sizes;
  Args attributes;
};

const std::vector<PoolCall> kMaximumCalls = {
    {{9, 14}, {Ints{3, 3}, Ints{2, 2}, Ints{1, 1}}},
    {{7, 8}, {Ints{2, 3}}},
    {{10, 9}, {Ints{3, 2}, Ints{2, 3}, Ints{1, 1}, Ints{2, 3}, 1}},
    {{5, 6, 7}, {Ints{2, 3, 2}, Ints{1, 2, 3}, Ints{1, 0, 1}, {}, 1}},
    // Dilation steps over the only element.
    {{1}, {Ints{2}, Ints{1}, Ints{1}, Ints{2}}}};

const std::vector<PoolCall> kAverageCalls = {
    {{9, 14}, {Ints{3, 3}, Ints{2, 2}, Ints{1, 1}, 0, 0}},
    {{7, 8}, {Ints{2, 3}, {}, {}, 1, 1}},
    {{10, 9}, {Ints{3, 2}, Ints{2, 3}, Ints{1, 1}, 1, 1}},
    {{5, 6, 7}, {Ints{2, 3, 2}, Ints{1, 2, 3}, Ints{1, 0, 1}, 1, 0, -3}}};

const std::vector<PoolCall> kAdaptiveCalls = {{{9, 14}, {Ints{4, 5}}},
                                              {{7, 7}, {Ints{1, 1}}},
                                              {{3, 4, 5}, {Ints{5, 4, 2}}},
                                              {{600}, {Ints{2}}}};

Args pool_args(const std::string& op, const Tensor& in, const Args& attributes) {
  Args args(op == "max_pool_indices" || op == "adaptive_max_pool" ? 2 : 1, Out{});
  args.emplace_back(in);
  args.insert(args.end(), attributes.begin(), attributes.end());
  return args;
}

// `in` decides the indices.
Args pool_gradient_args(const std::string& op, const Tensor& in, const Args& attributes) {
  const std::string forward =
      op == "max_pool_gradient" ? "max_pool_indices" : op.substr(0, op.rfind('_'));
  const std::vector<Expected> results = reference(forward, pool_args(forward, in, attributes));
  Args args = {Out{}, samples().random(in.dtype, results[0].shape)};
  if (results.size() == 2) {
    Numbers places;
    for (const Estimate& place : results[1].elements) places.push_back(place.value);
    args.emplace_back(Tensor::of(kI64, results[1].shape, places));
  }
  args.emplace_back(Ints(in.shape.begin() + 2, in.shape.end()));
  if (!op.starts_with("adaptive")) args.insert(args.end(), attributes.begin(), attributes.end());
  return args;
}

Recipe pool_recipe(const std::string& op) {
  const bool adaptive = op.starts_with("adaptive");
  const bool averages = op.find("average") != std::string::npos;
  const bool gradient = op.ends_with("gradient");
  const auto& calls = adaptive ? kAdaptiveCalls : averages ? kAverageCalls : kMaximumCalls;
  const auto make = gradient ? pool_gradient_args : pool_args;
  const auto with_channels = [](Ints sizes) {
    sizes.insert(sizes.begin(), {2, 3});
    return sizes;
  };
  return {.op = op,
          .dtypes = averages || gradient ? kFloatDtypes : kNumberDtypes,
          .plain =
              [=](Dtype dtype, const Ints& size) {
                return make(
                    op, samples().random(dtype, size),
                    adaptive ? Args{Ints{size[2] / 3 + 1}} : Args{Ints{3}, Ints{2}, Ints{1}});
              },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                for (const auto& [sizes, attributes] : calls) {
                  add(make(op, samples().random(dtype, with_channels(sizes)), attributes));
                }
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                // Ties, and whole windows of the least value.
                const Number least = floating(dtype) ? -kInf : lowest(dtype);
                Numbers values = samples().whole(0, 2, 252);
                std::fill_n(values.begin() + 126, 70, least);
                if (floating(dtype)) values[5] = values[6] = values[100] = kNan, values[40] = kInf;
                const Tensor in = Tensor::of(dtype, with_channels(calls[0].sizes), values);
                add(make(op, in, calls[0].attributes));
              },
          .leads = op == "max_pool_indices"};
}

}  // namespace

std::vector<Recipe> pooling_recipes() {
  std::vector<Recipe> recipes;
  for (const char* op :
       {"max_pool", "max_pool_indices", "max_pool_gradient", "average_pool",
        "average_pool_gradient", "adaptive_average_pool", "adaptive_average_pool_gradient",
        "adaptive_max_pool", "adaptive_max_pool_gradient"}) {
    recipes.push_back(pool_recipe(op));
  }
  return recipes;
}

}  // namespace tenon::conform
