// A C++ number never wraps in silence.
#include <tenon/fusion.hpp>

#include "ops/tests/calls/fixture.hpp"

namespace tenon::testing {
namespace {

using Numbers = OnMinimal;

TEST_F(Numbers, OneThatAnOperatorWouldWrapIsRefused) {
  const Tensor x = values({1}, {44}, TENON_U8);
  EXPECT_REFUSED(ops::clamp(s_, x, 0, 256), "clamp: expected a number that fits u8, given 256");
  EXPECT_REFUSED(ops::eq(s_, x, 300), "fits u8, given 300");
  EXPECT_REFUSED(ops::lt(s_, Tensor::scalar(-1), x), "fits u8, given -1");
  EXPECT_REFUSED(ops::add_out(s_, x, x, 256), "fits u8, given 256");
  EXPECT_REFUSED(ops::where(s_, make({1}, TENON_BOOL), x, 300), "fits u8, given 300");
  EXPECT_REFUSED(ops::mul(s_, make({}, TENON_I32), int64_t{1} << 31), "fits i32");
  EXPECT_REFUSED(ops::add(s_, make({1}, TENON_I64), UINT64_MAX), "fits i64");
  EXPECT_REFUSED(ops::full(s_, {2}, TENON_U8, 300), "fits u8, given 300");
  EXPECT_REFUSED(ops::copy(s_, x, 256.0), "fits u8");
  EXPECT_REFUSED(ops::full(s_, {2}, TENON_I64, 0x1p63), "fits i64");
  EXPECT_REFUSED(ops::full(s_, {2}, TENON_I32, NAN), "fits i32");
  EXPECT_REFUSED(ops::arange(s_, 257, TENON_U8), "fits u8, given 256");
  EXPECT_REFUSED(ops::arange(s_, 3, TENON_I64, 0, INT64_MAX), "does not fit i64");
  EXPECT_THAT(read(x), ElementsAre(44));
}

TEST_F(Numbers, OneThatFitsOrThatMeetsFloatsIsTaken) {
  const Tensor x = values({1}, {200}, TENON_U8);
  EXPECT_THAT(read(ops::clamp(s_, x, 0, 255)), ElementsAre(200));
  EXPECT_THAT(read(ops::div(s_, x, 400)), ElementsAre(0.5));
  EXPECT_THAT(read(ops::lt(s_, x, 300.5)), ElementsAre(1));
  EXPECT_THAT(read(ops::add(s_, values({1}, {1}, TENON_BOOL), 300)), ElementsAre(301));
  EXPECT_THAT(read(ops::full(s_, {1}, TENON_I8, -128.5)), ElementsAre(-128));
  EXPECT_THAT(read(ops::arange(s_, 3, TENON_U8, 255, -100)), ElementsAre(255, 155, 55));
}

TEST_F(Numbers, AFusionRefusesAConstantWhenDefinedAndAScalarWhenRun) {
  fusion::Fusion f;
  const fusion::Value x = f.input(TENON_U8, 1);
  EXPECT_REFUSED(clamp(x, 0, 256), "clamp: expected a number that fits u8, given 256");
  EXPECT_REFUSED(eq(x, 300), "fits u8, given 300");
  EXPECT_REFUSED(f.full({2}, TENON_U8, 300), "fits u8, given 300");
  f.output(eq(x, f.scalar(TENON_I32)));
  const Tensor input = values({1}, {44}, TENON_U8);
  EXPECT_THAT(read(f.run(s_, {input, Tensor::scalar(44)})[0]), ElementsAre(1));
  EXPECT_REFUSED(f.run(s_, {input, Tensor::scalar(300)}), "fits u8, given 300");
}

}  // namespace
}  // namespace tenon::testing
