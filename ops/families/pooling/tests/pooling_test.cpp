// Values that are worked out by hand, and wrong calls. The recipes have the rest.
#include <tenon/ops.hpp>

#include <cmath>
#include <span>

#include "ops/tests/fixture.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Pooling);

TEST_P(Pooling, GivesWhatIsWorkedOutByHand) {
  const Tensor row = Tensor::of(kF32, {1, 1, 5}, {1, 5, 2, 2, 8});
  EXPECT_EQ(check("max_pool", {Out{}, row, Ints{2}}).values(), (Numbers{5, 2}));
  EXPECT_EQ(check("max_pool", {Out{}, row, Ints{2}, {}, {}, {}, 1}).values(), (Numbers{5, 2, 8}));
  EXPECT_EQ(check("average_pool", {Out{}, row, Ints{2}, Ints{2}, Ints{1}}).values(),
            (Numbers{0.5, 3.5, 5}));
  const Tensor gradient = Tensor::of(kF32, {1, 1, 2}, {2, 4});
  EXPECT_EQ(check("adaptive_average_pool_gradient", {Out{}, gradient, Ints{3}}).values(),
            (Numbers{1, 3, 2}));
}

TEST(PoolingOnTheHost, IsRightForWholeAndPartGroupsOfChannelsInEitherLayout) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  for (const Dtype dtype : {kF32, kBf16}) {
    for (const int64_t channels : {24, 27}) {
      for (const auto& [to, from] :
           {std::pair{kDense, kDense}, {kTransposed, kTransposed}, {kTransposed, kDense}}) {
        const Tensor in = samples.small(dtype, {2, channels, 37}, from);
        const Tensor gradient = samples.small(dtype, {2, channels, 18}, from);
        // Some are outside their windows, or outside the image.
        const Tensor picks = Tensor::of(kI64, gradient.shape, samples.whole(-1, 38, 997), from);
        const auto run = [&](const char* op, Args args) {
          args.insert(args.end(), {Ints{3}, Ints{2}});
          return Call(rig, op, args).run();
        };
        EXPECT_EQ(run("max_pool_indices", {Out{to}, Out{from}, in}), "");
        EXPECT_EQ(run("max_pool_gradient", {Out{to}, gradient, picks, Ints{37}}), "");
        EXPECT_EQ(run("average_pool", {Out{to}, in}), "");
        EXPECT_EQ(run("average_pool_gradient", {Out{to}, gradient, Ints{37}}), "");
      }
    }
  }
}

// Channels come last in a transposed row, and the batch does in a column-major image.
TEST(PoolingOnTheHost, IsRightForPixelsAndRowsOfEverySize) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  for (const Ints& shape : {Ints{1, 200, 300}, {1, 9, 1500}, {3, 2, 19, 37}, {17, 1, 5, 6, 7}}) {
    const Ints size(shape.begin() + 2, shape.end());
    const Ints one(size.size(), 1), two(size.size(), 2), three(size.size(), 3);
    const Layout across = size.size() == 1 ? kTransposed : kColumnMajor;
    for (const auto& [dtype, layout] : {std::pair{kF32, kDense}, {kF32, across}, {kF16, across}}) {
      Ints windows = shape;
      for (int64_t& count : std::span(windows).subspan(2)) count = (count - 3) / 2 + 1;
      const Tensor gradient = samples.small(dtype, windows, layout);
      const Tensor picks = Tensor::of(kI64, windows, samples.whole(-1, 45, 997), layout);
      // Many tie, and some windows have several NaNs or only the least value.
      Numbers values = samples.whole(-3, 3, 499);
      for (Number& value : values)
        value = value == 3 ? Number{NAN} : value < 0 ? -HUGE_VALL : value;
      const Tensor edgy = Tensor::of(dtype, shape, values, layout);
      const auto run = [&](const char* op, const Args& args) { return Call(rig, op, args).run(); };
      const Out out{layout};
      EXPECT_EQ(run("max_pool", {out, edgy, three, two, one, two}), "");
      EXPECT_EQ(run("max_pool_indices", {out, out, edgy, three, two, one, two}), "");
      EXPECT_EQ(run("max_pool_gradient", {out, gradient, picks, size, three, two, one, two}), "");
      EXPECT_EQ(
          run("average_pool", {out, samples.small(dtype, shape, layout), three, two, one, 1, 0}),
          "");
      EXPECT_EQ(run("average_pool_gradient", {out, gradient, size, three, two}), "");
    }
  }
}

TEST(PoolingCalls, ReturnEachOutputAndNameWhatIsWrong) {
  const Stream stream(Device("host:0"));
  const auto x = tenon::Tensor::from_host(stream, {1, 1, 4}, {1.0F, 5.0F, 2.0F, 2.0F});
  const std::array results = ops::max_pool_indices(stream, x, {2});
  EXPECT_EQ(results[0].to_host<float>(stream), (std::vector<float>{5, 2}));
  EXPECT_EQ(results[1].to_host<int64_t>(stream), (Ints{1, 2}));

  EXPECT_REFUSED(ops::max_pool(stream, x, {2, 2}), "`window`: expected 1 entry");
  EXPECT_REFUSED(ops::max_pool(stream, x, {5}), "fits a padded size of 4");
  EXPECT_REFUSED(ops::max_pool(stream, x, {2}, {0}), "`stride`");
  EXPECT_REFUSED(ops::max_pool(stream, x, {2}, {}, {2}), "`padding`");
  EXPECT_REFUSED(ops::max_pool(stream, x, {INT64_MAX}), "`window`");
  EXPECT_REFUSED(ops::max_pool_gradient(stream, results[0], results[1], {9}, {2}),
                 "`gradient`: expected the result's shape [1, 1, 4]");
  EXPECT_REFUSED(ops::adaptive_average_pool(stream, x, {INT64_MAX}), "`size`");
}

}  // namespace
}  // namespace tenon::optest
