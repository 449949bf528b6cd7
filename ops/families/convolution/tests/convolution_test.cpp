// Values that are worked out by hand, calls that run in pieces, and wrong calls. The recipes have
// the rest.
#include "ops/tests/calls/fixture.hpp"
#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Convolution);

TEST_P(Convolution, GivesWhatIsWorkedOutByHand) {
  const Tensor row = Tensor::of(kF32, {1, 1, 4}, {1, 2, 3, 4});
  const Tensor pair = Tensor::of(kF32, {1, 1, 2}, {1, 10});
  EXPECT_EQ(check("convolution", {Out{}, row, pair, {}, Ints{2}, Ints{1, 0}}).values(),
            (Numbers{10, 32}));
  const Args transposed = {Out{}, pair, row, {}, Ints{2}, Ints{1, 0}, {}, 1, Ints{1}};
  EXPECT_EQ(check("transposed_convolution", transposed).values(), (Numbers{2, 13, 24, 30, 40, 0}));
  EXPECT_EQ(check("convolution_weight_gradient", {Out{}, pair, row, Ints{2}, Ints{2}}).values(),
            (Numbers{31, 42}));
}

TEST_P(Convolution, IsRightForDepthwiseFiltersOfManyShapes) {
  struct Layer {
    Dtype dtype;
    bool channels_last;
    Ints size, window, stride, padding, dilation;
  };
  Samples samples;
  for (const auto& [dtype, last, size, window, stride, padding, dilation] :
       {Layer{kBf16, true, {19, 22}, {3, 3}, {1, 1}, {1, 1}, {1, 1}},
        {kF32, true, {37, 38}, {5, 4}, {2, 2}, {2, 0}, {1, 1}},
        {kF16, false, {65, 39}, {3, 2}, {3, 2}, {4, 0}, {2, 3}},
        {kF32, false, {400}, {9}, {1}, {8}, {1}}}) {
    constexpr int64_t kChannels = 24;
    Ints in = {2, kChannels}, out = in, filters = {kChannels, 1}, extra;
    for (size_t i = 0; i < size.size(); ++i) {
      const int64_t slack = size[i] + 2 * padding[i] - (window[i] - 1) * dilation[i] - 1;
      in.push_back(size[i]), filters.push_back(window[i]);
      out.push_back(slack / stride[i] + 1), extra.push_back(slack % stride[i]);
    }
    const Tensor x = samples.image(dtype, in, last), y = samples.image(dtype, out, last);
    const Tensor w = samples.random(dtype, filters), bias = samples.random(dtype, {kChannels});
    check("convolution",
          {samples.image(dtype, out, last), x, w, bias, stride, padding, dilation, kChannels});
    check("transposed_convolution",
          {samples.image(dtype, in, last), y, w, {}, stride, padding, dilation, kChannels, extra});
    check("convolution_weight_gradient",
          {Out{}, y, x, window, stride, padding, dilation, kChannels});
  }
}

TEST(ConvolutionPieces, MayEndWithinTheBatchOrWithinAnImage) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  // In f64 the windows of one image take 3 MiB, and then 9 MiB.
  for (const auto& [n, count] : {std::pair<int64_t, int64_t>{3, 39}, {1, 67}}) {
    const Tensor image = samples.small(kF64, {n, 4, 2 * count + 6, 2 * count + 6});
    const Tensor windows = samples.small(kF64, {n, 1, count, count});
    const Tensor weight = samples.small(kF64, {1, 4, 8, 8});
    const Ints stride = {2, 2};
    EXPECT_EQ(Call(rig, "convolution", {Out{}, image, weight, {}, stride}).run(), "");
    EXPECT_EQ(Call(rig, "transposed_convolution", {Out{}, windows, weight, {}, stride}).run(), "");
    EXPECT_EQ(
        Call(rig, "convolution_weight_gradient", {Out{}, windows, image, Ints{8, 8}, stride}).run(),
        "");
  }
}

TEST(ConvolutionOnTheHost, IsRightAcrossPanelsPiecesAndPartsOfTheSum) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  struct Layer {
    int64_t channels, filters, groups, count;
  };
  for (const auto& [channels, filters, groups, count] :
       {Layer{2, 3, 1, 47}, {470, 5, 1, 2}, {3, 83, 1, 5}, {70, 34, 2, 4}, {83, 83, 83, 7}}) {
    for (const auto& [dtype, layout] : {std::pair{kF32, kDense}, {kBf16, kColumnMajor}}) {
      const Tensor image =
          samples.small(dtype, {2, channels, 2 * count - 1, 2 * count - 1}, layout);
      const Tensor windows = samples.small(dtype, {2, filters, count, count}, layout);
      const Tensor weight = samples.small(dtype, {filters, channels / groups, 3, 3});
      const auto run = [&, groups = groups](const char* op, Args args) {
        args.insert(args.end(), {Ints{2, 2}, Ints{1, 1}, {}, groups});
        return Call(rig, op, args).run();
      };
      EXPECT_EQ(run("convolution", {Out{}, image, weight, samples.small(dtype, {filters})}), "");
      EXPECT_EQ(run("transposed_convolution", {Out{}, windows, weight, {}}), "");
      EXPECT_EQ(run("convolution_weight_gradient", {Out{}, windows, image, Ints{3, 3}}), "");
    }
  }
}

using ConvolutionCalls = testing::OnMinimal;

TEST_F(ConvolutionCalls, LeaveADeviceWithNoKernelsOnce) {
  const auto x = values({1, 1, 3}, {1, 2, 3}), weight = values({1, 1, 2}, {1, 10});
  const uint64_t before = device_.fallback_count();
  EXPECT_EQ(read(ops::convolution(s_, x, weight, {}, {}, {1})),
            (std::vector<double>{10, 21, 32, 3}));
  EXPECT_EQ(device_.fallback_count(), before + 1);
}

TEST_F(ConvolutionCalls, NameWhatIsWrong) {
  const auto x = make({2, 4, 5}), weight = make({4, 4, 3});
  EXPECT_REFUSED(ops::convolution(s_, make({4, 5}), weight), "`in`: expected a shape [n, c, ...]");
  EXPECT_REFUSED(ops::convolution(s_, x, make({4, 4, 3}, TENON_F16)), "`weight`");
  EXPECT_REFUSED(ops::convolution(s_, x, make({4, 3, 3})), "`weight`: expected size 4 on axis 1");
  EXPECT_REFUSED(ops::convolution(s_, x, make({4, 4, 6})), "fits a padded size of 5");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, make({3})), "`bias`: expected size 4");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, {}, {0}), "`stride`");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, {}, {}, {1, 1, 1}), "`padding`");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, {}, {}, {}, {INT64_MAX}), "`dilation`");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, {}, {}, {}, {}, 0), "`groups`");
  EXPECT_REFUSED(ops::convolution(s_, x, weight, {}, {}, {}, {}, 3), "the 4 channels of `in`");
  EXPECT_REFUSED(ops::transposed_convolution(s_, x, weight, {}, {}, {4}),
                 "`padding`: expected one that leaves some of a size of 7");
  EXPECT_REFUSED(ops::convolution_weight_gradient(s_, x, x, {3}),
                 "`gradient`: expected size 3 on axis 2");
}

}  // namespace
}  // namespace tenon::optest
