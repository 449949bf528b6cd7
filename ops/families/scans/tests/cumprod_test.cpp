// cumprod. The reductions' tests have cumsum.
#include <cmath>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(RunningProducts);

TEST_P(RunningProducts, AreRightOnEveryDtype) {
  EXPECT_EQ(check("cumprod", {Out{}, Tensor::of(kI32, {4}, {1, 2, -3, 4}), 0}).values(),
            (Numbers{1, 2, -6, -24}));
  for (const Dtype dtype : dtypes(kAllDtypes, {kI8, kBf16})) {
    const Tensor in = floating(dtype) ? Tensor::of(dtype, {19, 131}, between(0.8, 1.25, 19L * 131))
                                      : random(dtype, {19, 131});
    for (const int axis : {0, -1}) check("cumprod", {Out{}, in, axis});
  }
}

// Powers of two multiply without rounding, so any factor that is lost or taken twice shows.
TEST_P(RunningProducts, LongRowsLoseNoFactor) {
  const Numbers cycle = {2, -4, 0.5, 1, -0.25, 8, -0.125};
  for (const Ints& shape : {Ints{300007}, {2, 50257}, {5001, 29}}) {
    check("cumprod", {Out{}, Tensor::of(kF32, shape, cycle), shape.back() == 29 ? 0 : -1});
  }
}

TEST_P(RunningProducts, FactorsMayTogetherLeaveTheRange) {
  for (const Dtype dtype : dtypes({kF32, kF64}, {kF32})) {
    Numbers counting(20000);
    for (size_t i = 0; i < counting.size(); ++i) counting[i] = i;
    EXPECT_EQ(check("cumprod", {Out{}, Tensor::of(dtype, {20000}, counting), 0}).values(),
              Numbers(20000, 0));

    // Down to the least normal numbers, and then straight up to the greatest.
    const Number far = std::ldexp(1.0L, dtype == kF32 ? 120 : 1000);
    Numbers swing(20000, 1);
    for (size_t i = 3; i + 2001 < swing.size(); i += 4096) {
      swing[i] = swing[i + 2001] = 1 / far;
      swing[i + 1000] = swing[i + 1001] = far;
    }
    check("cumprod", {Out{}, Tensor::of(dtype, {20000}, swing), 0});
  }
}

}  // namespace
}  // namespace tenon::optest
