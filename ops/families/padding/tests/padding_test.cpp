// Values that are worked out by hand, and wrong calls. The recipes have the rest.
#include <tenon/ops.hpp>

#include "ops/tests/fixture.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Padding);

TEST_P(Padding, GivesWhatIsWorkedOutByHand) {
  const Tensor row = Tensor::of(kF32, {3}, {1, 2, 4});
  const auto padded = [&](const char* mode) {
    return check("pad", {Out{}, row, Ints{2}, Ints{1}, mode, 9.0}).values();
  };
  EXPECT_EQ(padded("constant"), (Numbers{9, 9, 1, 2, 4, 9}));
  EXPECT_EQ(padded("reflect"), (Numbers{4, 2, 1, 2, 4, 2}));
  EXPECT_EQ(padded("replicate"), (Numbers{1, 1, 1, 2, 4, 4}));
  EXPECT_EQ(padded("circular"), (Numbers{2, 4, 1, 2, 4, 1}));
  EXPECT_EQ(check("pad_gradient", {Out{}, row, Ints{1}, Ints{-1}, "reflect"}).values(),
            (Numbers{2, 5, 0}));
}

TEST(PaddingOnTheHost, IsRightAtTheEndsOfLongLinesAndBetweenThem) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  for (const auto& [from, to] :
       {std::pair{kDense, kDense}, {kColumnMajor, kColumnMajor}, {kGapped, kDense}}) {
    for (const Dtype dtype : {kF32, kF64}) {
      const Tensor in = samples.small(dtype, {2, 4, 50}, from);
      for (const char* op : {"pad", "pad_gradient"}) {
        for (const char* mode : {"constant", "reflect", "replicate", "circular"}) {
          for (const auto& [before, after] : {std::pair{5, 2}, {0, 6}, {-4, 3}, {3, -5}}) {
            EXPECT_EQ(Call(rig, op, {Out{to}, in, Ints{1, before}, Ints{0, after}, mode}).run(),
                      "");
          }
        }
      }
    }
  }
}

TEST(PaddingCalls, NameWhatIsWrong) {
  const Stream stream(Device("host:0"));
  const auto x = tenon::Tensor::from_host(stream, {3}, {1, 2, 4});
  EXPECT_EQ(ops::pad(stream, x, {1}, {-1}).to_host<int32_t>(stream), (std::vector{0, 1, 2}));

  EXPECT_REFUSED(ops::pad(stream, x, {1}, {1}, "edge"),
                 "`mode`: expected constant, reflect, replicate or circular, given \"edge\"");
  EXPECT_REFUSED(ops::pad(stream, x, {1, 1}, {1, 1}), "`before`: expected 1 entry");
  EXPECT_REFUSED(ops::pad(stream, x, {0}, {3}, "reflect"), "`after`: expected at most 2");
  EXPECT_REFUSED(ops::pad(stream, x, {4}, {0}, "circular"), "`before`: expected at most 3");
  EXPECT_REFUSED(ops::pad(stream, x, {-2}, {-2}), "suit the shape [3]");
  EXPECT_REFUSED(ops::pad(stream, x, {INT64_MAX}, {1}), "`before`");
  for (const double value : {0.5, 3e9, HUGE_VAL}) {
    EXPECT_REFUSED(ops::pad(stream, x, {1}, {1}, "constant", value), "number that i32 holds");
  }
}

}  // namespace
}  // namespace tenon::optest
