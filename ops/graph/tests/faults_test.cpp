// Bad data in a fusion is reported as it is by the operators one by one.
#include "support.hpp"

namespace tenon::fusion {
namespace {

using ::testing::HasSubstr;

TENON_FUSION_SUITE(Faults);

TEST_P(Faults, AnIntegerDividedByZeroIsReportedOnceAndCountsAsZero) {
  Fusion f;
  const Value a = f.input(TENON_I32, 1);
  const Value b = f.input(TENON_I32, 1);
  f.output(sum(floor_divide(a, b) + remainder(a, b), {0}));
  // Enough for each of the host's threads to take tiles.
  constexpr int64_t kCount = 200000;
  const Tensor divisors = ops::full(stream, {kCount}, TENON_I32, 2);
  const std::vector<Tensor> inputs = {ops::full(stream, {kCount}, TENON_I32, 7), divisors};
  EXPECT_EQ(read(f.run(stream, inputs)[0]), Reals{4 * kCount});

  ops::fill(stream, divisors.as_strided({1}, {1}, kCount - 1), 0);
  const Tensor total = f.run(stream, inputs)[0];
  EXPECT_THAT(refusal([&] { stream.synchronize(); }, TENON_KERNEL_FAULT),
              HasSubstr("an integer was divided by zero"));
  EXPECT_EQ(read(total), Reals{4 * (kCount - 1)});
}

TEST_P(Faults, AnOperatorThatIsCalledReportsItsOwn) {
  Fusion f;
  const Value table = f.input(TENON_F32, 1);
  f.output(gather_rows(table, f.input(TENON_I32, 1)));
  const Tensor rows = f.run(stream, {of({2}, TENON_F32, {5, 6}), of({2}, TENON_I32, {1, 2})})[0];
  EXPECT_THAT(refusal([&] { stream.synchronize(); }, TENON_KERNEL_FAULT),
              HasSubstr("an index is out of range"));
  EXPECT_EQ(read(rows), (Reals{6, 0}));
}

}  // namespace
}  // namespace tenon::fusion
