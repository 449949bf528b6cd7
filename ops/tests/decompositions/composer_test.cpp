// What every decomposition can rely on, shown with operators that only these tests define.
#include <gmock/gmock.h>

#include "ops/families/decomposition_kernel.hpp"
#include "ops/tests/decompositions/devices.hpp"
#include "plugin_api/tests/allocations.hpp"
#include "tests/support/devices.hpp"

namespace tenon::ops::decompositions {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Op define(const char* name, void (*decompose)(Composer&)) {
  static constexpr std::array<tenon_param, 3> kParams = {{
      {"out", TENON_ARG_TENSOR, TENON_PARAM_OUT},
      {"x", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_IN_PLACE},
      {"second", TENON_ARG_TENSOR, TENON_PARAM_OUT | TENON_PARAM_OPTIONAL},
  }};
  tenon_op* known = nullptr;
  if (tenon_op_find(name, 1, &known) == TENON_OK) return Op(known);
  register_decomposition(name, decompose);
  return Op::define({TENON_SIZED(tenon_schema), .name = name, .version = 1,
                     .params = kParams.data(), .param_count = kParams.size()});
}

// x + 10, in the two operators that the simulator has.
Op add_ten() {
  return define("test::add_ten", [](Composer& c) {
    Value x = c["x"];
    for (int step = 0; step < 10; ++step) x = x * 1 + 1;
    c.set("out", x);
  });
}

class Composing : public ::testing::Test {
 protected:
  explicit Composing(const std::string& id = "primitives:0") : s_(testing::started_device(id)) {}

  void TearDown() override { EXPECT_EQ(s_.device().fallback_count(), fallbacks_); }

  void run(Op op, const Tensor& out, const Tensor& second = {}) const {
    op.call(s_, {arg::tensor(out), arg::tensor(x_), arg::tensor(second)});
  }
  std::vector<float> read(const Tensor& tensor) const { return tensor.to_host<float>(s_); }

  // Why the device does not take the call.
  std::string refusal(Op op) const {
    const std::array args = {arg::tensor(out_), arg::tensor(x_)};
    EXPECT_EQ(tenon_op_accepts(op.get(), s_.device().get(), args.data(), 2, nullptr),
              TENON_DECLINED);
    return tenon_last_error();
  }

  const Stream s_;
  uint64_t fallbacks_ = s_.device().fallback_count();
  const Tensor x_ = Tensor::from_host(s_, {3}, {1.F, 2.F, 3.F});
  const Tensor out_ = Tensor::empty(s_, {3}, TENON_F32);
};

struct AnyChip : Composing, ::testing::WithParamInterface<std::string> {
  AnyChip() : Composing(GetParam()) {}
};
TENON_RUN_ON(AnyChip, (std::vector<std::string>{"host:0", "primitives:0", "sim:0", "sim:1"}));

TEST_P(AnyChip, EachReplayReadsTheInputsAgain) {
  const Graph graph = Graph::capture(s_, [&] { run(add_ten(), out_); });
  graph.launch(s_);
  EXPECT_THAT(read(out_), ElementsAre(11, 12, 13));
  x_.upload(s_, std::array{4.F, 5.F, 6.F});
  graph.launch(s_);
  EXPECT_THAT(read(out_), ElementsAre(14, 15, 16));
}

TEST_P(AnyChip, TwentyStepsShareOneAllocationWithRoomForTwo) {
  const Tensor x = Tensor::from_host(s_, {4096}, std::vector<float>(4096));
  s_.synchronize();
  s_.device().reset_peak_memory();
  const tenon_memory_stats before = s_.device().memory_stats();
  add_ten().call(s_, {arg::tensor(x), arg::tensor(x)});
  const tenon_memory_stats after = s_.device().memory_stats();
  EXPECT_EQ(after.allocations - before.allocations, 1U);
  EXPECT_EQ(after.peak_used_bytes - before.used_bytes, 2 * x.bytes());
  EXPECT_EQ(read(x), std::vector<float>(4096, 10));
}

TEST_F(Composing, AWarmRunLeavesTheHeapAlone) {
  const Op op = add_ten();
  run(op, out_);
  EXPECT_EQ(testing::allocations_in([&] { run(op, out_); }), 0U);
}

TEST_F(Composing, AnOutputInThePlaceOfAnInputDoesNotSpoilALaterOutput) {
  const Op op = define("test::both", [](Composer& c) {
    c.set("out", c["x"] * 2);
    c.set("second", c["x"] + 10);
  });
  run(op, x_, out_);
  EXPECT_THAT(read(x_), ElementsAre(2, 4, 6));
  EXPECT_THAT(read(out_), ElementsAre(11, 12, 13));
}

TEST_F(Composing, TwoOutputsMayHaveOneValue) {
  const Op op = define("test::twice", [](Composer& c) {
    const Value doubled = c["x"] * 2;
    c.set("out", doubled);
    c.set("second", doubled);
  });
  run(op, x_, out_);
  EXPECT_THAT(read(x_), ElementsAre(2, 4, 6));
  EXPECT_THAT(read(out_), ElementsAre(2, 4, 6));
}

TEST_F(Composing, AnOutputThatIsLeftOutNeedsNoParts) {
  const Op op = define("test::sine_too", [](Composer& c) {
    c.set("out", c["x"] * 2);
    c.set("second", decompositions::op("sin", c["x"]));
  });
  run(op, out_);
  EXPECT_THAT(read(out_), ElementsAre(2, 4, 6));
  // The device has no sine, and on the host the decomposition is the last resort.
  run(op, out_, x_);
  ++fallbacks_;
  EXPECT_FLOAT_EQ(read(x_)[0], std::sin(1.F));
}

TEST_F(Composing, ViewsOfATemporaryCanBeWrittenAndRead) {
  const Op op = define("test::shift", [](Composer& c) {
    const Value padded = c.empty(TENON_F32, {4});
    c.call("fill", {padded.slice(0, 3, 4), 7});
    c.call("copy", {padded.slice(0, 0, 3), c["x"]});
    c.set("out", padded.slice(0, 1, 4).expand({2, 3}).sum(0).reshape({3}));
  });
  run(op, out_);
  EXPECT_THAT(read(out_), ElementsAre(4, 6, 14));
}

TEST_F(Composing, ARefusalNamesEveryMissingPart) {
  const Op op = define("test::waves", [](Composer& c) {
    c.set("out", decompositions::op("sin", c["x"]) + decompositions::op("cos", c["x"]));
  });
  EXPECT_THAT(refusal(op), HasSubstr("the device does not take its calls of cos, sin"));
}

TEST_F(Composing, WhatAPartCannotExpressIsDeclined) {
  const Op op = define("test::no_axis", [](Composer& c) { c.set("out", c["x"].sum(5)); });
  EXPECT_THAT(refusal(op), HasSubstr("sum: `axes`: expected an axis in [-1, 1)"));
}

TEST_F(Composing, ACycleEndsAtTheFirstKernelThatIsNoPartOfIt) {
  const Op ping =
      define("test::ping", [](Composer& c) { c.call("test::pong", {c["out"], c["x"]}); });
  const Op pong =
      define("test::pong", [](Composer& c) { c.call("test::ping", {c["out"], c["x"]}); });
  EXPECT_THAT(refusal(ping), HasSubstr("its calls of test::pong"));

  static int runs = 0;
  register_kernel({TENON_SIZED(tenon_kernel), .op = "test::pong", .op_version = 1,
                   .priority = INT32_MIN,
                   .run = [](void*, void*, const tenon_call*) -> tenon_status {
                     ++runs;
                     return TENON_OK;
                   }});
  for (const Op op : {ping, pong, ping}) run(op, out_);
  EXPECT_EQ(runs, 3);
}

TEST_F(Composing, APartThatCannotBeCapturedIsKeptOutOfADriversGraph) {
  const Op op =
      define("test::outer", [](Composer& c) { c.call("test::slow", {c["out"], c["x"]}); });
  define("test::slow", [](Composer&) { require(false, "it has a kernel"); });
  register_kernel({TENON_SIZED(tenon_kernel), .flags = TENON_KERNEL_NO_CAPTURE, .op = "test::slow",
                   .op_version = 1, .run = [](void*, void*, const tenon_call*) -> tenon_status {
                     return TENON_OK;
                   }});
  const auto accepts = [&](const char* id) {
    const Tensor x = Tensor::empty(Stream(Device(id)), {3}, TENON_F32);
    const std::array args = {arg::tensor(x), arg::tensor(x)};
    return tenon_op_accepts(op.get(), x.device().get(), args.data(), 2, nullptr);
  };
  EXPECT_EQ(accepts("sim:0"), TENON_DECLINED);
  EXPECT_EQ(accepts("sim:1"), TENON_OK);
}

TEST(Scratch, ADeviceWithNoRoomForItFallsBack) {
  const Stream s(testing::started_device("sim:1"));
  const Tensor x = Tensor::from_host(s, {4096}, std::vector<float>(4096));
  s.synchronize();
  s.device().trim_memory();
  const Buffer rest(s, s.device().available_memory());
  const uint64_t before = s.device().fallback_count();
  add_ten().call(s, {arg::tensor(x), arg::tensor(x)});
  EXPECT_EQ(s.device().fallback_count() - before, 1U);
  EXPECT_EQ(x.to_host<float>(s), std::vector<float>(4096, 10));
}

}  // namespace
}  // namespace tenon::ops::decompositions
