// The standard operators' defaults, through the boxed calls.
#include "ops/tests/calls/fixture.hpp"

namespace tenon::testing {
namespace {

using StandardDefaults = OnMinimal;

TEST_F(StandardDefaults, AreThoseOfTheTypedCalls) {
  const Tensor x = values({2, 2}, {1, 2, 3, 5});
  const auto result = [&](const char* op) {
    return read(ops::call_new(ops::find(op), s_, {arg::tensor(x)}));
  };
  EXPECT_THAT(result("sum"), ElementsAre(11));
  EXPECT_EQ(result("softmax"), read(ops::softmax(s_, x)));
  EXPECT_EQ(result("layer_norm"), read(ops::layer_norm(s_, x)));
  const Tensor out = make({3}, TENON_I32);
  ops::find("arange").call(s_, {arg::tensor(out)});
  EXPECT_THAT(read(out), ElementsAre(0, 1, 2));
}

TEST_F(StandardDefaults, HoldWhenAutocastCastsAnInputOrNamesTheDtype) {
  const Tensor x = values({2, 2}, {1, 2, 3, 5}, TENON_F16);
  const AutocastScope autocast(device_);
  const Tensor total = ops::call_new(ops::find("sum"), s_, {arg::tensor(x)});
  EXPECT_EQ(type_of(total), "f32[]");
  EXPECT_THAT(read(total), ElementsAre(11));
  const Tensor normal = ops::call_new(ops::find("rms_norm"), s_, {arg::tensor(x)});
  EXPECT_EQ(type_of(normal), "f32[2, 2]");
  EXPECT_EQ(read(normal), read(ops::rms_norm(s_, x)));
}

}  // namespace
}  // namespace tenon::testing
