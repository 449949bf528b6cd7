// The kernels on matrix units against the reference, on seeded calls. They run on every emulated
// GPU, and on each real one that has such units. TENON_TEST_FULL_GRID=1 gives the former as many
// calls as the latter.
#include <tenon/ops.hpp>

#include "conformance/reference/attention_calls.hpp"
#include "conformance/reference/call.hpp"
#include "conformance/reference/samples.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/paths.hpp"

namespace tenon::optest {
namespace {

std::vector<std::string> devices_with_units() {
  setenv("TENON_PLUGIN_PATH", (testing::build_root() / "tests/units").c_str(), 1);
  std::vector ids =
      testing::tested_devices({"units:0", "units:1", "units:2", "units:3", "units:4"});
  std::erase_if(ids, [](const std::string& id) {
    tenon_device* device = nullptr;
    return !id.starts_with("units") && (tenon_device_get(id.c_str(), &device) != TENON_OK ||
                                        Device(id).info().matrix_threads == 0);
  });
  return ids;
}

class Units : public ::testing::TestWithParam<std::string>, protected Samples {
 protected:
  Units() : Samples(std::hash<std::string>()(GetParam())) {}

  // An emulated GPU takes seconds to build each kernel.
  int rounds() const {
    return GetParam().starts_with("units") && std::getenv("TENON_TEST_FULL_GRID") == nullptr ? 1
                                                                                             : 10;
  }

  int64_t from(int64_t low, int64_t high) { return static_cast<int64_t>(whole(low, high, 1)[0]); }
  template <class T>
  T one_of(const std::vector<T>& all) {
    return all[from(0, std::ssize(all) - 1)];
  }
  Dtype half() { return one_of<Dtype>({kF16, kBf16}); }
  // Mostly whole pieces.
  int64_t size_to(int64_t most) { return from(0, 2) == 0 ? from(9, most) : 8 * from(2, most / 8); }
  Layout any_layout() { return one_of<Layout>({kDense, kTransposed, one_of(kInputLayouts)}); }

  void expect_right(const std::string& op, const Args& args) const {
    const uint64_t before = device_.fallback_count();
    EXPECT_EQ(Call(rig_, op, args).run(), "");
    EXPECT_EQ(device_.fallback_count(), before);
  }

  Tensor mask_for(Dtype dtype, const Ints& scores) {
    Ints shape = scores;
    for (size_t axis = 0; axis < 3; ++axis) shape[axis] = one_of<int64_t>({1, shape[axis]});
    const bool is_bool = from(0, 1) == 0;
    const Tensor mask =
        is_bool ? Tensor::of(kBool, shape, whole(0, 1, count_of(shape))) : random(dtype, shape);
    // Whole cells are hidden at one end, and left as they are at the other.
    const int64_t keys = shape[3], first = one_of<int64_t>({0, keys - keys / 2});
    mask.slice(3, first == 0 ? keys - keys / 3 : 0, keys / 3).assign({is_bool ? 1.0L : 0.0L});
    mask.slice(3, first, keys / 2).assign({is_bool ? 0 : -kInf});
    return mask;
  }

  Args attention_call() {
    const Dtype dtype = half();
    const int64_t b = from(1, 2), g = from(1, 2), h = g * from(1, 2), q = from(16, 140),
                  s = from(1, 270);
    const int64_t d = one_of<int64_t>({8, 40, 64, 64, 80, 128, 160}),
                  e = one_of<int64_t>({d, d, 24});
    Args args = {Out{},
                 random(dtype, {b, q, h, d}).swap_axes(1, 2),
                 random(dtype, {b, g, s, d}),
                 random(dtype, {b, g, s, e}, kPadded),
                 {},
                 {},
                 from(0, 1),
                 {},
                 from(0, 1),
                 0.0,
                 {}};
    args[1].allows_half_weights = true;
    if (from(0, 1) == 0) args[4] = mask_for(dtype, {b, h, q, s});
    if (from(0, 2) == 0) {
      const int64_t length = from(0, s);
      args[5] = Tensor::of(kI32, {b}, {Number(length), Number(from(0, length))});
      for (const size_t cached : {2, 3})
        args[cached].tensor.slice(2, length, s - length).assign({kNan});
    }
    if (from(0, 3) == 0) args[7] = one_of<double>({-0.2, 0.0, 1.0});
    if (from(0, 2) == 0) args[9] = 0.3, args[10] = Tensor::of(kI64, {2}, {7, 0x1p32L - 9});
    return args;
  }

  const Device device_{GetParam()};
  const Rig rig_{device_.get()};
};
TENON_RUN_ON(Units, devices_with_units());

TEST_P(Units, MultiplyManyRowsByQuantizedWeights) {
  for (int round = 0; round < rounds(); ++round) {
    const Dtype dtype = half();
    const int64_t k = size_to(200), n = size_to(90);
    expect_right("quantized_matmul",
                 {Out{},
                  random(dtype, {from(33, 90), k}),
                  round % 2 == 0 ? noise(kU8, {n, (k + 1) / 2}, one_of<Layout>({kDense, kPadded}))
                                 : noise(kI32, {(n + 7) / 8, (k + 63) / 64, 32, 2}),
                  random(dtype, {n, (k + 31) / 32}),
                  {},
                  {},
                  random(kF32, {n}),
                  4,
                  32});
  }
}

TEST_P(Units, MultiplyMatricesOfAnyLayout) {
  for (int round = 0; round < 2 * rounds(); ++round) {
    const Dtype dtype = half();
    const int64_t batch = from(1, 2), m = size_to(300), n = size_to(530),
                  k = size_to(round % 2 == 0 ? 100 : 270);
    const Ints bias = one_of<Ints>({{n}, {m, 1}, {batch, m, n}, {}});
    expect_right(
        "matmul",
        {Out{one_of<Layout>({kDense, one_of(kOutputLayouts)})},
         random(dtype, {batch, m, k}, any_layout()), random(dtype, {k, n}, any_layout()),
         from(0, 1) == 0 ? Arg() : Arg(random(dtype, bias)), one_of<Dtype>({dtype, dtype, kF32})});
  }
}

// The vendor's library declines gaps, so these calls reach the portable kernel on every device.
TEST_P(Units, ShareALongSumAmongBlocks) {
  const int64_t m = from(9, 60), n = from(9, 60), k = from(5000, 9000);
  expect_right("matmul",
               {Out{}, small(kBf16, {m, k}, kGapped), small(kBf16, {k, n}), small(kBf16, {n})});
}

TEST_P(Units, TakeTheLargestTiles) {
  const int64_t rows = 128 * std::min<int64_t>(device_.info().compute_units, 8) - 3;
  expect_right("matmul", {Out{}, small(kF16, {rows, 72}, kGapped), small(kF16, {72, 248})});
}

TEST_P(Units, MultiplyGroups) {
  const Tensor ends = Tensor::of(kI32, {4}, {3, 3, 150, 200});
  const Dtype dtype = half();
  expect_right("grouped_matmul",
               {Out{}, random(dtype, {210, 40}),
                random(dtype, {4, 40, 72}, one_of<Layout>({kDense, kTransposed})), ends});
  expect_right("grouped_matmul",
               {Out{}, random(dtype, {24, 210}, kTransposed), random(dtype, {210, 72}), ends});
}

TEST_P(Units, ConvolveBothWays) {
  for (int round = 0; round < rounds(); ++round) {
    const Dtype dtype = half();
    const int64_t axes = one_of<int64_t>({1, 2, 2, 3}), groups = from(1, 2);
    const int64_t channels = one_of<int64_t>({3, 8, 24}), filters = one_of<int64_t>({5, 16, 72});
    Ints in = {from(1, 3), groups * channels}, out = {in[0], groups * filters},
         weight = {out[1], channels};
    Ints stride, padding, dilation, extra;
    for (int64_t axis = 0; axis < axes; ++axis) {
      weight.push_back(from(axis == 0 ? 2 : 1, 3));
      out.push_back(one_of<int64_t>({8 / (axes / 3 + 1), from(3, axes == 1 ? 200 : 16 / axes)}));
      stride.push_back(from(1, axes == 3 ? 2 : 3));
      dilation.push_back(from(1, 2));
      padding.push_back(from(0, 1));
      extra.push_back(from(0, stride.back() - 1));
      in.push_back((out.back() - 1) * stride.back() + (weight.back() - 1) * dilation.back() + 1 -
                   2 * padding.back() + extra.back());
    }
    const bool last = from(0, 1) == 0;
    const Tensor x = image(dtype, in, last), y = image(dtype, out, last),
                 w = image(dtype, weight, last);
    expect_right("convolution", {image(dtype, out, last), x, w, random(dtype, {out[1]}), stride,
                                 padding, dilation, groups});
    expect_right("transposed_convolution", {image(dtype, in, last), y, w, random(dtype, {in[1]}),
                                            stride, padding, dilation, groups, extra});
    expect_right("convolution_weight_gradient",
                 {image(dtype, weight, last), y, x, Ints(weight.begin() + 2, weight.end()), stride,
                  padding, dilation, groups});
  }
}

TEST_P(Units, Attend) {
  for (int round = 0; round < rounds(); ++round)
    expect_right("attention_statistics", for_attention_statistics(attention_call()));
}

TEST_P(Units, FindTheGradientOfAttention) {
  for (int round = 0; round < rounds(); ++round)
    expect_right("attention_gradient", for_attention_gradient(attention_call()));
}

}  // namespace
}  // namespace tenon::optest
