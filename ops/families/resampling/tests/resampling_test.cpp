// Values that are worked out by hand, and wrong calls. The recipes have the rest.
#include <tenon/ops.hpp>

#include "ops/tests/fixture.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Resampling);

TEST_P(Resampling, GivesWhatIsWorkedOutByHand) {
  const Tensor row = Tensor::of(kF32, {1, 1, 2}, {4, 8});
  EXPECT_EQ(check("resample", {Out{}, row, Ints{3}, "nearest"}).values(), (Numbers{4, 4, 8}));
  EXPECT_EQ(check("resample", {Out{}, row, Ints{4}, "linear"}).values(), (Numbers{4, 5, 7, 8}));
  EXPECT_EQ(check("resample", {Out{}, row, Ints{3}, "linear", 1}).values(), (Numbers{4, 6, 8}));
  EXPECT_EQ(check("resample_gradient", {Out{}, row, Ints{4}, "linear"}).values(),
            (Numbers{2, 2, 4, 4}));
}

// Channels come last in a transposed row, and the batch does in a column-major image.
TEST(ResamplingOnTheHost, IsRightForPixelsAndRowsOfEverySize) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  for (const auto& [shape, size] : {std::pair{Ints{1, 130, 70}, Ints{300}},
                                    {{1, 9, 1500}, {700}},
                                    {{3, 2, 19, 37}, {41, 11}},
                                    {{17, 1, 3, 4, 5}, {2, 9, 5}}}) {
    const Layout across = size.size() == 1 ? kTransposed : kColumnMajor;
    for (const auto& [dtype, layout] : {std::pair{kF32, kDense}, {kF32, across}, {kBf16, across}}) {
      const Tensor in = samples.small(dtype, shape, layout);
      for (const char* op : {"resample", "resample_gradient"}) {
        for (const char* mode : {"nearest", "linear"}) {
          EXPECT_EQ(Call(rig, op, {Out{layout}, in, size, mode}).run(), "");
        }
      }
    }
  }
}

TEST(ResamplingCalls, NameWhatIsWrong) {
  const Stream stream(Device("host:0"));
  const auto x = tenon::Tensor::from_host(stream, {1, 1, 2}, {4, 8});
  EXPECT_EQ(ops::resample(stream, x, {3}).to_host<int32_t>(stream), (std::vector{4, 4, 8}));

  EXPECT_REFUSED(ops::resample(stream, x, {3}, "linear"), "`in`");
  EXPECT_REFUSED(ops::resample(stream, x, {3}, "area"), "`mode`");
  EXPECT_REFUSED(ops::resample(stream, x, {3}, "nearest", true), "`align_corners`");
  EXPECT_REFUSED(ops::resample(stream, x, {0}), "`size`");
  EXPECT_REFUSED(ops::resample(stream, x, {INT64_MAX}), "`size`");
  EXPECT_REFUSED(ops::resample(stream, x, {3}, "nearest", false, false, 0.0), "`scale_x`");
  EXPECT_REFUSED(ops::resample(stream, x, {3}, "nearest", false, false, {}, 2.0), "`scale_y`");
}

}  // namespace
}  // namespace tenon::optest
