// Padding, resampling and grid sampling. The calls of a gradient are made from those of its
// operator.
#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

// The shape of the input, and the attributes.
struct SpatialCall {
  Ints shape;
  Args attributes;
};

const std::vector<SpatialCall> kPadCalls = {
    {{2, 5, 4, 6}, {Ints{1, 2}, Ints{3, -1}, "constant", 1.0}},
    {{2, 5, 4, 6}, {Ints{3, -2}, Ints{3, 5}, "reflect"}},
    {{5, 3, 1, 6}, {Ints{2, 4, -7}, Ints{-1, 2, 3}, "replicate"}},
    {{4, 6}, {Ints{4, 2}, Ints{4, -2}, "circular"}},
    {{2, 3, 2, 3, 2}, {Ints{1, 0, 1, -1, 1}, Ints{0, 2, 0, 1, 1}, "reflect"}},
    {{3}, {Ints{-4}, Ints{5}, "constant"}},
    {{}, {Ints{}, Ints{}, "reflect"}}};

const std::vector<SpatialCall> kResampleCalls = {
    {{2, 5, 4, 7}, {Ints{8, 3}, "nearest"}},
    {{1, 2, 3, 4, 5}, {Ints{5, 2, 8}, "nearest_exact", 0, 0, 1.7, 0.6, 1.7}},
    {{2, 5, 4, 7}, {Ints{9, 1}, "linear", 1}},
    {{1, 2, 3, 4, 5}, {Ints{5, 4, 3}, "linear", 0, 0, 0.6, {}, 1.7}},
    {{2, 3, 1, 9}, {Ints{3, 20}, "cubic"}},
    {{2, 3, 6, 5}, {Ints{4, 11}, "cubic", 1}},
    {{1, 3, 23, 5}, {Ints{4, 8}, "linear", 0, 1}},
    {{1, 3, 23, 17}, {Ints{7, 1}, "cubic", 1, 1}},
    // Scales that leave results far beyond the elements, and elements beyond the results.
    {{1, 2, 4, 30}, {Ints{9, 3}, "linear", 0, 0, 4.0, 0.125}}};

const std::vector<SpatialCall> kGridCalls = {
    {{2, 5, 4, 7}, {"nearest", "zeros", 0}},    {{2, 5, 5, 3}, {"nearest", "reflection", 1}},
    {{2, 5, 4, 8}, {"linear", "border", 0}},    {{2, 5, 1, 5}, {"linear", "reflection", 1}},
    {{1, 2, 3, 4, 5}, {"linear", "zeros", 1}},  {{1, 2, 3, 4, 5}, {"linear", "reflection", 0}},
    {{2, 2, 4, 7}, {"cubic", "zeros", 0}},      {{2, 2, 4, 7}, {"cubic", "border", 1}},
    {{2, 2, 2, 7}, {"cubic", "reflection", 0}}, {{2, 2, 2, 7}, {"cubic", "reflection", 1}}};

Args spatial_args(Args first, const Args& attributes) {
  first.insert(first.end(), attributes.begin(), attributes.end());
  return first;
}

Ints after_channels(const Tensor& in) { return {in.shape.begin() + 2, in.shape.end()}; }

// A call of `op`, from the arguments of the operator whose gradient it may be.
Args spatial_call(const std::string& op, Args args) {
  if (!op.ends_with("gradient")) return args;
  const std::string forward = op.starts_with("grid") ? "grid_sample" : op.substr(0, op.find('_'));
  const Tensor in = args[1].tensor;
  const Tensor gradient = samples().random(in.dtype, reference(forward, args)[0].shape);
  args[1] = gradient;
  if (op == "pad_gradient") args.resize(5);
  if (op == "resample_gradient") args[2] = after_channels(in);
  if (op == "grid_sample_gradient") args.emplace(args.begin() + 3, after_channels(in));
  if (op == "grid_sample_grid_gradient") args.emplace(args.begin() + 2, in);
  return args;
}

// Its coordinates give exact positions, and so ties, edges and centres. Most lie within the images.
Tensor grid_for(const Tensor& in, const Ints& points) {
  Ints shape = points;
  shape.insert(shape.begin(), in.shape[0]);
  shape.push_back(std::ssize(points));
  Numbers values = samples().whole(-20, 20, count_of(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] /= i % 5 == 0 ? 4 : 16;
  return Tensor::of(in.dtype, shape, values);
}

Recipe pad_recipe(const std::string& op) {
  return {.op = op,
          .dtypes = op == "pad" ? kAllDtypes : kFloatDtypes,
          .plain =
              [=](Dtype dtype, const Ints& size) {
                return spatial_call(
                    op, {Out{}, samples().random(dtype, size), Ints{2}, Ints{1}, "replicate"});
              },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                for (const auto& [shape, attributes] : kPadCalls) {
                  add(spatial_call(
                      op, spatial_args({Out{}, samples().random(dtype, shape)}, attributes)));
                }
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                if (op != "pad") return;
                const Numbers values = portable_edge_values(dtype);
                add({Out{}, Tensor::of(dtype, {std::ssize(values)}, values), Ints{1}, Ints{2},
                     "constant", static_cast<double>(floating(dtype) ? -kInf : lowest(dtype))});
              },
          .edge_shapes =
              [=](Dtype dtype, const AddCall& add) {
                const Ints some = {1, 1, 1, 1}, none = {0, 0, 0, 0};
                add(op == "pad" ? Args{Out{}, Tensor::blank(dtype, {1, 2, 1, 0}), some, none}
                                : Args{Out{}, Tensor::blank(dtype, {3, 0}), Ints{-2}, Ints{0}});
              }};
}

Recipe resample_recipe(const std::string& op) {
  return {.op = op,
          .dtypes = op == "resample" ? kAllDtypes : kFloatDtypes,
          .plain =
              [=](Dtype dtype, const Ints& size) {
                return spatial_call(op,
                                    {Out{}, samples().random(dtype, size), Ints{size[2] * 3 / 2},
                                     floating(dtype) ? "linear" : "nearest"});
              },
          .variants =
              [=](Dtype dtype, const AddCall& add) {
                for (const auto& [shape, attributes] : kResampleCalls) {
                  if (!floating(dtype) && !attributes[1].text.starts_with("nearest")) continue;
                  add(spatial_call(
                      op, spatial_args({Out{}, samples().random(dtype, shape)}, attributes)));
                }
              },
          .edge_values =
              [=](Dtype dtype, const AddCall& add) {
                if (op != "resample") return;
                const Numbers values = portable_edge_values(dtype);
                const Tensor in = Tensor::of(dtype, {1, 1, std::ssize(values)}, values);
                add({Out{}, in, Ints{2 * in.size()}, "nearest"});
                if (floating(dtype)) add({Out{}, in, Ints{in.size()}, "linear"});
              }};
}

Recipe grid_recipe(const std::string& op) {
  return {
      .op = op,
      .dtypes = kFloatDtypes,
      .plain =
          [=](Dtype dtype, const Ints& size) {
            const Tensor in = samples().random(dtype, size);
            return spatial_call(op, {Out{}, in, grid_for(in, {size[2]}), "linear", "zeros", 0});
          },
      .variants =
          [=](Dtype dtype, const AddCall& add) {
            for (const auto& [shape, attributes] : kGridCalls) {
              const Tensor in = samples().random(dtype, shape);
              const Tensor grid = grid_for(in, in.rank() == 4 ? Ints{5, 6} : Ints{2, 3, 4});
              add(spatial_call(op, spatial_args({Out{}, in, grid}, attributes)));
            }
          },
      .edge_values =
          [=](Dtype dtype, const AddCall& add) {
            const Tensor grid = Tensor::of(dtype, {1, 5, 1}, {kNan, kInf, -kInf, 1000.5, -1000.5});
            for (const char* padding : {"zeros", "border", "reflection"}) {
              for (const char* mode : {"linear", "cubic"}) {
                add(spatial_call(op,
                                 {Out{}, samples().random(dtype, {1, 2, 5}), grid, mode, padding}));
              }
            }
          },
      .edge_shapes =
          [=](Dtype dtype, const AddCall& add) {
            if (op != "grid_sample_gradient") return;
            add({Out{}, Tensor::blank(dtype, {2, 3, 0}), Tensor::blank(dtype, {2, 0, 1}), Ints{4}});
          }};
}

}  // namespace

std::vector<Recipe> resampling_recipes() {
  return {pad_recipe("pad"),
          pad_recipe("pad_gradient"),
          resample_recipe("resample"),
          resample_recipe("resample_gradient"),
          grid_recipe("grid_sample"),
          grid_recipe("grid_sample_gradient"),
          grid_recipe("grid_sample_grid_gradient")};
}

}  // namespace tenon::conform
