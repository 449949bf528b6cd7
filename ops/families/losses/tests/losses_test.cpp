// Values that are worked out by hand, and wrong calls. The recipes have the rest.
#include <tenon/ops.hpp>

#include "ops/tests/fixture.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::optest {
namespace {

TEST(LossCalls, WeighTheirMeanAndNameWhatIsWrong) {
  const Stream stream(Device("host:0"));
  const auto x = tenon::Tensor::from_host(stream, {2, 2}, {-1.0F, -5.0F, -2.0F, -3.0F});
  const auto target = tenon::Tensor::from_host(stream, {2}, {1, 0});
  const auto weight = tenon::Tensor::from_host(stream, {2}, {1.0F, 3.0F});
  const std::array results = ops::cross_entropy(stream, x, target, weight, {}, 0, false);
  EXPECT_EQ(results[0].to_host<float>(stream), std::vector<float>{4.25});
  EXPECT_EQ(results[1].to_host<float>(stream), std::vector<float>{4});

  EXPECT_REFUSED(ops::cross_entropy(stream, weight, target), "`in`");
  EXPECT_REFUSED(ops::cross_entropy(stream, x, weight), "`target`: expected dtype");
  EXPECT_REFUSED(ops::cross_entropy(stream, x, target, x), "`weight`");
  EXPECT_REFUSED(ops::cross_entropy(stream, x, target, {}, {}, 1.5), "`smoothing`");
  EXPECT_REFUSED(ops::cross_entropy(stream, x, target, {}, {}, 0.5, false), "`smoothing`");
  EXPECT_REFUSED(ops::cross_entropy(stream, x, target, {}, {}, 0, true, "max"), "`reduction`");
  EXPECT_REFUSED(ops::cross_entropy_gradient(stream, x, x, target), "`gradient`");
  EXPECT_REFUSED(ops::cross_entropy_gradient(stream, weight, x, target, {}, {}, 0, weight),
                 "`statistics`");
}

}  // namespace
}  // namespace tenon::optest
