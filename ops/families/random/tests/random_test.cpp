// uniform and normal. The reference also checks the state that each call leaves.
#include <algorithm>
#include <cmath>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Random);

const std::vector<std::string> kGenerators = {"uniform", "normal"};

Tensor state(Number seed, Number counter = 0, Layout layout = kDense) {
  return Tensor::of(kI64, {2}, {seed, counter}, layout);
}

Number mean_power(const Numbers& values, Number centre, int power) {
  Number total = 0;
  for (const Number value : values) total += std::pow(static_cast<double>(value - centre), power);
  return total / values.size();
}

TEST_P(Random, UniformIsTheTopBitsOfPhilox) {
  const Numbers known = {0x6627e8 * 0x1p-24, 0xe169c5 * 0x1p-24, 0xbc57ac * 0x1p-24,
                         0x9b00db * 0x1p-24};
  EXPECT_EQ(check("uniform", {Tensor::blank(kF32, {4}), state(0), 0.0, 1.0}).values(), known);
}

TEST_P(Random, EveryDeviceGivesTheBitsOfTheHost) {
  const Rig host(open_device("host:0"));
  for (const std::string& op : kGenerators) {
    for (const Dtype dtype : dtypes(kFloatDtypes, {kF32, op == "normal" ? kF64 : kBf16})) {
      const auto args = [&] {
        return Args{Tensor::blank(dtype, {4095}), state(-77, 5), -0.7, 3.1};
      };
      const Call on_host(host, op, args());
      report(on_host.run());
      EXPECT_TRUE(check(op, args()).bits() == on_host.tensor(0).bits())
          << op << " " << name_of(dtype);
    }
  }
}

TEST_P(Random, StridesDoNotChangeTheBits) {
  for (const std::string& op : pick<std::string>(kGenerators, {"normal"})) {
    const Ints shape = {3, 5, 19};
    const Bytes dense = check(op, {Tensor::blank(kF32, shape), state(9), 0.0, 1.0}).bits();
    for (const Layout layout : kOutputLayouts) {
      const Tensor out =
          check(op, {Tensor::blank(kF32, shape, layout), state(9, 0, layout), 0.0, 1.0});
      EXPECT_TRUE(out.bits() == dense) << op << " " << to_text(out);
    }
  }
}

TEST_P(Random, EachCallGoesOnWhereTheLastStopped) {
  for (const std::string& op : kGenerators) {
    for (const Dtype dtype : dtypes({kF16, kF32, kF64}, {kF32})) {
      // The counter carries into its upper word, passes the greatest i64, and wraps.
      for (const Number counter : {0x1p32L - 3, highest(kI64) - 2, -3.0L}) {
        const Tensor shared = state(0x123456789abcdef, counter);
        for (const Ints& shape : {Ints{}, {2}, {0}, {33}, {1025}}) {
          check(op, {Tensor::blank(dtype, shape), shared, 0.0, 1.0});
        }
      }
    }
  }
}

TEST_P(Random, UniformNeverRoundsOutOfItsRange) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kBf16, kF32})) {
    const auto narrow = static_cast<double>(1 + 4 * epsilon(dtype));
    const auto widest = static_cast<double>(highest(dtype));
    for (const auto& [low, high] :
         {std::pair{0.0, 1.0}, {1.0, narrow}, {-0.3, -0.1}, {-widest, widest}}) {
      const Numbers values =
          check("uniform", {Tensor::blank(dtype, {9001}), state(3), low, high}).values();
      EXPECT_GE(std::ranges::min(values), low) << name_of(dtype);
      EXPECT_LT(std::ranges::max(values), high) << name_of(dtype);
    }
  }
}

// Each bound is five standard errors.
TEST_P(Random, MomentsAreThoseOfTheDistribution) {
  constexpr int64_t kCount = 100003;
  const double error = 5 / std::sqrt(kCount);
  const Numbers flat =
      check("uniform", {Tensor::blank(kF32, {kCount}), state(1), 2.0, 4.0}).values();
  EXPECT_NEAR(mean_power(flat, 3, 1), 0, error * std::sqrt(1.0 / 3));
  EXPECT_NEAR(mean_power(flat, 3, 2), 1.0 / 3, error * std::sqrt(4.0 / 45));
  const Numbers bell =
      check("normal", {Tensor::blank(kF32, {kCount}), state(2), 3.0, 2.0}).values();
  EXPECT_NEAR(mean_power(bell, 3, 1) / 2, 0, error);
  EXPECT_NEAR(mean_power(bell, 3, 2) / 4, 1, error * std::sqrt(2));
  EXPECT_NEAR(mean_power(bell, 3, 3) / 8, 0, error * std::sqrt(15));
  EXPECT_NEAR(mean_power(bell, 3, 4) / 16, 3, error * std::sqrt(96));
}

}  // namespace
}  // namespace tenon::optest
