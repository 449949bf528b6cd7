// Large graphs, large tensors and many fusions.
#include <malloc.h>

#include "support.hpp"

namespace tenon::fusion {
namespace {

TEST(Limits, AGraphPastTheLimitIsRefusedAtOnceAndStillWorks) {
  Fusion f;
  Value x = f.input(TENON_I32, 1);
  const Value one = f.constant(1);
  for (int node = 2; node < TENON_FUSION_MAX_NODES - 1; ++node) x = x + one;
  f.output(x);
  EXPECT_EQ(refusal([&] { neg(x); }),
            "fusion: the graph: expected at most 4096 nodes, given one more");
  const Tensor in = Tensor::from_host(host(), {2}, {0, 7});
  EXPECT_EQ(f.run(host(), {in})[0].to_host<double>(host()), (Reals{4093, 4100}));
}

TEST(Limits, SoIsOneWithTooManyAxes) {
  Fusion f;
  const auto add = [&] { f.input(TENON_F32, TENON_MAX_RANK); };
  for (int i = 0; i < TENON_FUSION_MAX_AXES / TENON_MAX_RANK; ++i) add();
  EXPECT_THAT(refusal(add), ::testing::HasSubstr("at most 32768 sizes and axes"));
}

TEST(Limits, SoIsOneWithTooManyArguments) {
  Fusion f;
  const Value x = f.input(TENON_F32, 4);
  const Value deep = f.input(TENON_F32, TENON_MAX_RANK);
  const auto add = [&] {
    for (int i = 0; i < 2000; ++i) {
      sum(deep, Dice(1).order(TENON_MAX_RANK), false, TENON_F32);
      attention(x, x, x, {.scale = 1});
    }
  };
  EXPECT_THAT(refusal(add), ::testing::HasSubstr("at most 65536 words"));
}

// Written out as a tree it would have 2^1000 leaves, and each transpose gives every value before it
// one more way to be read.
TEST(Limits, DiamondsDoNotMultiplyTheWork) {
  Dice dice(1);
  Tensor expected = dice.tensor(Sizes(6, 2), TENON_I32);
  const Tensor in = expected;
  Fusion f;
  Value x = f.input(TENON_I32, 6);
  const Value two = f.constant(2);
  for (int i = 0; i < 1000; ++i) {
    const Sizes order = dice.order(6);
    x = x + x.permute(order) * two;
    expected = ops::add(host(), expected, ops::mul(host(), expected.permute(order), 2));
  }
  f.output(x);
  EXPECT_LT(f.plan(host().device(), {in}).size(), 1000U);
  EXPECT_EQ(f.run(host(), {in})[0].to_host<int32_t>(host()), expected.to_host<int32_t>(host()));
}

TEST(Limits, ASplitChainReusesItsScratchMemory) {
  Fusion f;
  Value x = f.input(TENON_F32, 1);
  for (int i = 0; i < 2000; ++i) x = sin(x);
  f.output(x);
  constexpr int64_t kElements = int64_t{1} << 28;
  const Plan plan = f.plan(host().device(), {described({kElements}, TENON_F32)});
  EXPECT_EQ(plan.size(), 8U);
  EXPECT_LT(plan->scratch_bytes, 3 * kElements * sizeof(float));
}

TEST(Limits, TheHostNeedsOnlyTilesHoweverLargeTheTensors) {
  Fusion f;
  const Value x = f.input(TENON_F16, 3);
  const Value near_miss = relu(x * f.input(TENON_F16, 3));
  f.output(sum(near_miss, {1}));
  f.output(exp(x) * x);
  const Device cpu = host().device();
  const Plan plan = f.plan(cpu, {described({1 << 16, 1 << 16, 1}, TENON_F16),
                                 described({1, 1 << 16, 1 << 10}, TENON_F16)});
  EXPECT_EQ(kinds(plan), "reduction pointwise");
  EXPECT_GT(plan->scratch_bytes, 0U);
  EXPECT_LE(plan->scratch_bytes, cpu.info().compute_units * (uint64_t{260} << 10));
}

// Whatever its strides. One that did not fit would be sent to the host.
TEST(Limits, EachKernelFitsItsParametersAtAnyRank) {
  const Device device("opencl:0");
  Dice dice(1);
  for (uint32_t rank = 1; rank <= 12; ++rank) {
    Fusion f;
    std::vector<tenon_tensor> inputs;
    Value total = f.constant(0);
    for (int i = 0; i < 60; ++i) {
      const bool is_scalar = i % 3 == 0;
      total = total + (is_scalar ? f.scalar(TENON_F32) : f.input(TENON_F32, rank));
      inputs.push_back(described(Sizes(is_scalar ? 0 : rank, 2), TENON_F32)
                           .permute(dice.order(is_scalar ? 0 : rank))
                           .get());
      inputs.back().device = is_scalar ? nullptr : device.get();
      Sizes axes = dice.order(total.rank());
      axes.resize(dice.between(0, total.rank()));
      if (!axes.empty()) f.output(argmax(total, axes[0]));
      f.output(max(total, axes));
      f.output(total);
    }
    const Plan plan = f.plan(device, inputs);
    EXPECT_STREQ(plan->fallback, nullptr) << "at rank " << rank;
  }
}

TEST(Limits, MemoryIsBoundedHoweverManyFusionsAreDefined) {
  const Tensor x = Tensor::from_host(host(), {2}, {1, 2});
  int defined = 0;
  // More than a thread's cache of plans holds.
  const auto peak_of_a_round = [&] {
    size_t peak = 0;
    for (int i = 0; i < 17000; ++i) {
      Fusion f;
      f.output(f.input(TENON_I32, 1) + ++defined);
      f.run_out(host(), {x}, {x});
      if (i % 50 == 0) peak = std::max(peak, mallinfo2().uordblks);
    }
    return peak;
  };
  const size_t first = peak_of_a_round();
  peak_of_a_round();
  EXPECT_LE(peak_of_a_round(), first + (2 << 20));
}

}  // namespace
}  // namespace tenon::fusion
