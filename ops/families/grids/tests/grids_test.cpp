// Values that are worked out by hand, and wrong calls. The recipes have the rest.
#include <tenon/ops.hpp>

#include "ops/tests/fixture.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Grids);

TEST_P(Grids, GiveWhatIsWorkedOutByHand) {
  const Tensor row = Tensor::of(kF32, {1, 1, 2}, {4, 8});
  const Tensor grid = Tensor::of(kF32, {1, 3, 1}, {-1, 0, 1.75});
  const auto sampled = [&](const char* padding) {
    return check("grid_sample", {Out{}, row, grid, "linear", padding}).values();
  };
  EXPECT_EQ(sampled("zeros"), (Numbers{2, 6, 0}));
  EXPECT_EQ(sampled("border"), (Numbers{4, 6, 8}));
  EXPECT_EQ(sampled("reflection"), (Numbers{4, 6, 7}));
  const Tensor gradient = Tensor::of(kF32, {1, 1, 3}, {2, 4, 8});
  EXPECT_EQ(check("grid_sample_gradient", {Out{}, gradient, grid, Ints{2}}).values(),
            (Numbers{3, 2}));
  EXPECT_EQ(check("grid_sample_grid_gradient", {Out{}, gradient, row, grid}).values(),
            (Numbers{8, 16, 0}));
}

TEST(GridCalls, NameWhatIsWrong) {
  const Stream stream(Device("host:0"));
  const auto x = tenon::Tensor::from_host(stream, {1, 1, 2}, {4.0F, 8.0F});
  const auto grid = tenon::Tensor::from_host(stream, {1, 1, 1}, {0.0F});
  EXPECT_REFUSED(ops::grid_sample(stream, x, x), "`grid`: expected a shape [1, ..., 1] of rank 3");
  EXPECT_REFUSED(ops::grid_sample(stream, x, ops::cast(stream, grid, TENON_F64)), "`grid`");
  EXPECT_REFUSED(ops::grid_sample(stream, x, grid, "linear", "wrap"), "`padding`");
  EXPECT_REFUSED(ops::grid_sample_gradient(stream, x, grid, {2}), "`gradient`");
  EXPECT_REFUSED(ops::grid_sample_grid_gradient(stream, x, x, grid), "`gradient`");
}

}  // namespace
}  // namespace tenon::optest
