// The standard operators' decompositions against the reference, in cases that no recipe has.
// command_test.cpp runs the recipes.
#include <gtest/gtest.h>

#include "conformance/reference/call.hpp"
#include "conformance/reference/samples.hpp"
#include "ops/tests/decompositions/devices.hpp"

namespace tenon::optest {
namespace {

class Decomposed : public ::testing::Test, protected Samples {
 protected:
  explicit Decomposed(const char* id = "primitives:0") : device_(testing::started_device(id)) {}

  void expect_right(const std::string& op, const Args& args, uint64_t fallbacks = 0) const {
    const uint64_t before = device_.fallback_count();
    EXPECT_EQ(Call(rig_, op, args).run(), "");
    EXPECT_EQ(device_.fallback_count() - before, fallbacks) << op;
  }

  // Four heads of five queries, on two of nine keys.
  Args attention(Dtype dtype, const Arg& mask, const Arg& lengths, int causal) {
    return {Out{},
            random(dtype, {2, 4, 5, 8}),
            random(dtype, {2, 2, 9, 8}),
            random(dtype, {2, 2, 9, 3}),
            mask,
            lengths,
            causal};
  }

  const Device device_;
  const Rig rig_{device_.get()};
};

struct LackingExp : Decomposed {
  LackingExp() : Decomposed("primitives:1") {}
};

TEST_F(LackingExp, TheWholeCallFallsBackOnce) {
  expect_right("softmax", {Out{}, random(kF16, {3, 7}), -1}, 1);
  expect_right("attention", attention(kF32, {}, {}, 1), 1);
  expect_right("gelu", {Out{}, random(kF32, {7})});
}

TEST_F(Decomposed, NormsTakeRowsOfAnyMagnitude) {
  for (const Dtype dtype : {kBf16, kF32, kF64}) {
    Numbers outlier = ordinary(dtype, 1000);
    outlier[0] = 1e6;
    Numbers infinite = outlier;
    infinite[7] = kInf;
    const Number tiny = 4096 * least_normal(dtype);
    for (const Numbers& row : {outlier, infinite, between(-tiny, tiny, 1000), Numbers{0.1},
                               between(lowest(dtype), highest(dtype), 1000)}) {
      for (const double epsilon : {0.0, 1e-5, 1e30}) {
        if (epsilon > 1 && std::abs(row[0]) <= tiny) continue;  // No dtype holds that result.
        const Tensor in = Tensor::of(dtype, {1, 1000}, row);
        expect_right("layer_norm", {Out{}, in, {}, {}, epsilon});
        expect_right("rms_norm", {Out{}, in, {}, epsilon});
      }
    }
  }
}

TEST_F(Decomposed, AMeanDoesNotOverflowAndKeepsEqualValues) {
  const Number top = highest(kF32);
  expect_right("mean", {Out{}, Tensor::of(kF32, {768}, between(top / 2, top, 768)), Ints{0}, 0});
  const Call call(rig_, "mean", {Out{}, Tensor::of(kF32, {768}, {12345.678}), Ints{0}, 0});
  EXPECT_EQ(call.run(), "");
  EXPECT_EQ(call.tensor(0).values()[0], convert(12345.678, kF32));
}

TEST_F(Decomposed, AnEpsilonWhoseRootIsOutOfRangeIsDeclined) {
  expect_right("rms_norm", {Out{}, random(kF32, {3, 7}), {}, 1e-100}, 1);
  expect_right("rms_norm", {Out{}, random(kF64, {3, 7}), {}, 1e-100});
}

TEST_F(Decomposed, AttentionTakesAMaskLengthsAndCausalTogether) {
  for (const Dtype mask : {kBool, kF16, kF64}) {
    Numbers entries(5UL * 9, 1);
    std::fill_n(entries.begin() + 13, 14, mask == kBool ? 0 : -kInf);
    for (const int causal : {0, 1}) {
      expect_right("attention", attention(kBf16, Tensor::of(mask, {5, 9}, entries),
                                          Tensor::of(kI32, {2}, {0, 7}), causal));
    }
  }
}

TEST_F(Decomposed, EachReplayReportsItsOwnFault) {
  Call call(rig_, "attention", attention(kF32, {}, Tensor::of(kI64, {2}, {3}), 0));
  const auto graph = rig_.capture([&] { call.issue(); });
  for (const Number length : {10, 9, -1}) {
    call.tensor(5).assign({4, length});
    call.predict();
    call.load();
    require(tenon_graph_launch(graph.get(), rig_.stream()));
    EXPECT_EQ(call.verify(), "");
  }
}

TEST_F(Decomposed, AHostScalarIsReadAtEachCall) {
  for (const Dtype dtype : {kI8, kF16, kF32}) {
    for (const Number low : {-1, 1}) {
      expect_right("clamp",
                   {Out{}, small(dtype, {9}), host_scalar(kI64, low), host_scalar(kF64, 1.7)});
      expect_right("sigmoid", {Out{}, host_scalar(dtype, low)});
    }
  }
}

TEST_F(Decomposed, ComputingInHalfRoundsTheOperandsFirst) {
  const Stream s(device_);
  // By way of f32 the bound is a tie between two halves, and goes to the even one.
  const tenon::Tensor x = tenon::Tensor::from_host(s, {1}, {0.F}, TENON_F16);
  const auto clamped = [&](bool upcast) {
    const UpcastScope scope(device_, upcast);
    return ops::clamp(s, x, 1 + 0x1p-11 + 0x1p-40, 2).to_host<float>(s)[0];
  };
  EXPECT_EQ(clamped(true), 1);
  EXPECT_EQ(clamped(false), 1 + 0x1p-10F);
}

TEST_F(Decomposed, ItIsNoFallbackToACallThatForbidsOne) {
  const CallOptionsScope scope(TENON_CALL_NO_FALLBACK | TENON_CALL_DETERMINISTIC);
  expect_right("log_softmax", {Out{}, random(kBf16, {3, 7}), 0});
}

TEST_F(Decomposed, AutocastLeavesThePartsAlone) {
  const Call call(rig_, "attention", attention(kF32, {}, {}, 0));
  call.load();
  const Boxed boxed = call.box();
  const AutocastScope scope(device_, TENON_BF16);
  Op("attention").call(Stream::borrow(rig_.stream()), boxed.args);
  EXPECT_EQ(call.verify(), "");
}

}  // namespace
}  // namespace tenon::optest
