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
