// Convolution. The calls of its transpose and of its weight's gradient are made from its own.
#include "conformance/suite/recipes.hpp"

namespace tenon::conform {
namespace {

using namespace optest;

struct Layer {
  Ints in, weight;
  Arg stride, padding, dilation;
  int groups = 1;
  bool biased = true;
  Arg output_padding;  // For the transpose.
};

// clang-format off
const std::vector<Layer> kLayers = {
    {{2, 3, 9, 8}, {4, 3, 3, 3}, {}, Ints{1, 1}, {}, 1, false},
    {{2, 4, 9, 10}, {6, 2, 3, 2}, Ints{2, 3}, Ints{1, 0, 2, 1}, Ints{1, 2}, 2, true, Ints{1, 4}},
    {{2, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, Ints{1, 2, 2}, Ints{1, 1, 0}, Ints{2, 1, 1}},
    {{2, 5, 4, 3}, {3, 5, 1, 1}},
    // Depthwise, and with two filters for each channel.
    {{2, 19, 4, 6}, {19, 1, 3, 3}, {}, Ints{1, 1}, {}, 19, false},
    {{3, 2, 7, 21}, {4, 1, 2, 3}, Ints{2, 3}, Ints{0, 3, 1, 1}, Ints{3, 2}, 2, true, Ints{1, 2}}};

const std::vector<Layer> kRareLayers = {
    // No images, and no channels.
    {{0, 2, 5}, {3, 2, 2}}, {{0, 2, 5}, {2, 1, 2}, {}, {}, {}, 2}, {{2, 0, 5}, {3, 0, 2}},
    {{2, 2, 5}, {0, 2, 2}}, {{2, 2, 5}, {0, 1, 2}, {}, {}, {}, 2},
    // Windows that hold only padding, that skip elements, and that tile the image.
    {{1, 2, 3}, {2, 2, 2}, {}, Ints{4}},
    {{2, 3, 8, 7}, {2, 3, 1, 1}, Ints{2, 3}, {}, {}, 1, false, Ints{1, 0}},
    {{2, 3, 8, 8}, {5, 3, 4, 4}, Ints{4, 4}},
    // A weight that is larger than its windows, and images that are much larger than it.
    {{1, 6, 3, 3}, {20, 6, 3, 3}, {}, {}, {}, 1, true, Ints{0, 1}},
    {{2, 3, 24, 24}, {2, 3, 1, 1}, {}, {}, {}, 1, false},
    {{2, 2, 24, 24}, {3, 2, 3, 3}, {}, Ints{1, 1}, {}, 1, false},
    {{2, 2, 3, 4, 70}, {2, 1, 2, 3, 2}, Ints{1, 2, 1}, Ints{1, 1, 1}, {}, 2}};
// clang-format on

using Draw = std::function<Tensor(const Ints& shape)>;

Args layer_args(const std::string& op, const Layer& layer, const Draw& draw) {
  Args args = {Out{},        draw(layer.in), draw(layer.weight), {},
               layer.stride, layer.padding,  layer.dilation,     layer.groups};
  const bool transposed = op == "transposed_convolution";
  if (op != "convolution") {
    const Tensor gradient = draw(reference("convolution", args)[0].shape);
    if (!transposed) args[2] = args[1];
    args[1] = gradient;
  }
  if (op == "convolution_weight_gradient") {
    args[3] = Ints(layer.weight.begin() + 2, layer.weight.end());
  } else if (layer.biased) {
    args[3] = draw({transposed ? layer.in[1] : layer.weight[0]});
  }
  if (transposed) args.push_back(layer.output_padding);
  return args;
}

Draw random_of(Dtype dtype) {
  return [=](const Ints& shape) { return samples().random(dtype, shape); };
}

void add_convolution_edge_values(const std::string& op, Dtype dtype, const AddCall& add) {
  // A sum that is kept in a half loses these.
  const Draw whole = [=](const Ints& shape) {
    return Tensor::of(dtype, shape, samples().whole(0, 3, 4099));
  };
  for (const int groups : {1, 2}) {
    add(layer_args(op, {{1, 2, 1000}, {2, 2 / groups, 70}, Ints{2}, {}, {}, groups}, whole));
    // These reach only their own windows, and are multiplied by zeros too.
    Args args = layer_args(op, {{1, 2, 19}, {2, 2 / groups, 3}, Ints{2}, {}, {}, groups}, whole);
    Numbers values = args[1].tensor.values();
    values[4] = kInf, values.back() = kNan;
    args[1].tensor.assign(values);
    add(args);
  }
}

Recipe convolution_recipe(const std::string& op) {
  const auto calls_of = [=](const std::vector<Layer>& layers) {
    return [op, &layers](Dtype dtype, const AddCall& add) {
      for (const Layer& layer : layers) {
        const Args args = layer_args(op, layer, random_of(dtype));
        if (count_of(reference(op, args)[0].shape) != 0) add(args);
      }
    };
  };
  return {.op = op,
          .dtypes = kFloatDtypes,
          .plain =
              [=](Dtype dtype, const Ints& size) {
                return layer_args(op, {size, {4, size[1], 3}, Ints{2}, Ints{1}}, random_of(dtype));
              },
          .variants = calls_of(kLayers),
          .edge_values = std::bind_front(add_convolution_edge_values, op),
          .edge_shapes = calls_of(kRareLayers),
          .leads = op == "convolution"};
}

}  // namespace

std::vector<Recipe> convolution_recipes() {
  return {convolution_recipe("convolution"), convolution_recipe("transposed_convolution"),
          convolution_recipe("convolution_weight_gradient")};
}

}  // namespace tenon::conform
