// Pointwise chains, the reductions that close them, scalars and halves.
#include <cmath>

#include "ops/families/catalog.hpp"
#include "support.hpp"

namespace tenon::fusion {
namespace {

TENON_FUSION_SUITE(Expressions);

TEST_P(Expressions, AChainIsOneKernelAtAnySize) {
  Fusion f;
  const Value x = f.input(TENON_F32, 2);
  const Value y = f.input(TENON_F32, 2);
  f.output(tanh(relu(x * y + x)) - y);
  const std::vector<std::pair<Sizes, Sizes>> shapes = {
      {{0, 3}, {1, 3}}, {{1, 1}, {1, 1}}, {{7, 1}, {1, 33}}, {{601, 1031}, {601, 1031}}};
  for (const auto& [x_shape, y_shape] : shapes) {
    const Tensor a = sample(x_shape, TENON_F32);
    const Tensor b = sample(y_shape, TENON_F32);
    const Plan plan = f.plan(device, {a, b});
    EXPECT_EQ(kinds(plan), a.element_count() == 0 ? "" : "pointwise");
    const Tensor inner = ops::add(host(), ops::mul(host(), wide(a), wide(b)), wide(a));
    const Tensor expected = ops::sub(host(), ops::tanh(host(), ops::relu(host(), inner)), wide(b));
    EXPECT_TRUE(matches(f.run(stream, {a, b})[0], expected, 1e-6)) << plan;
  }
}

// Each result is widened in the same kernel, where an integer that had not wrapped would show.
TEST_P(Expressions, EachOperatorGivesWhatItDoesUnfused) {
  for (const tenon_dtype dtype : {TENON_F32, TENON_I8, TENON_BOOL}) {
    if (dtype == TENON_BOOL && builds_slowly()) continue;
    const bool real = dtype == TENON_F32;
    const Tensor a =
        of({7, 1}, dtype, {real ? -2.5 : -128, -1, 0, real ? 0.25 : 1, 3, 7, real ? 11 : 127.0});
    const Tensor b = of({6}, dtype, {-3, -1, 0, 2, 3, real ? 0.5 : 100});
    const Tensor exact_a = real ? wide(a) : ops::cast(host(), wide(a), dtype);
    const Tensor exact_b = real ? wide(b) : ops::cast(host(), wide(b), dtype);
    Fusion f;
    const Value x = f.input(dtype, 2);
    const Value y = f.input(dtype, 1);
    std::vector<std::pair<std::string, Tensor>> expected;
    for (const auto& [function, rule, operands] : ops::catalog::kPointwise) {
      if (operands > 2 || !allows(rule, dtype) || (!real && rule == PointwiseRule::FLOAT)) continue;
      const std::string name(function);
      const Value result =
          operands == 1 ? pointwise(name.c_str(), {x}) : pointwise(name.c_str(), {x, y});
      f.output(result.cast(TENON_F32).broadcast({7, 6}));
      const std::array args = {arg::tensor(exact_a), arg::tensor(exact_b)};
      const Tensor unfused = ops::call_new(ops::find(name), host(), Args(args.data(), operands));
      expected.emplace_back(name, unfused.expand({7, 6}));
    }
    const std::vector<Tensor> results = f.run(stream, {a, b});
    if (dtype == TENON_I8) {
      for (const Stream& divided_by_zero : {stream, host()}) {
        refusal([&] { divided_by_zero.synchronize(); }, TENON_KERNEL_FAULT);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(matches(results[i], expected[i].second, real ? 2e-6 : 0))
          << expected[i].first << " of " << dtype_name(dtype);
    }
  }
}

// Long enough for several tiles on the host, and for two rounds on a device.
TEST_P(Expressions, AReductionClosesAChainInOneKernel) {
  const Tensor rows = sample({3, 700'000}, TENON_F32, 0, 1);
  const Tensor exact = ops::mul(host(), wide(rows), wide(rows));
  for (const std::string op : {"sum", "mean", "max", "min"}) {
    if (builds_slowly() && op == "min") continue;
    Fusion f;
    const Value x = f.input(TENON_F32, 2);
    f.output(reduce(op.c_str(), x * x, {1}));
    EXPECT_EQ(kinds(f.plan(device, {rows})), "reduction");
    const auto unfused = [&](const Tensor& in) {
      return ops::call_new(ops::find(op), host(),
                           {arg::tensor(in), arg::integers({1}), arg::boolean(false)});
    };
    EXPECT_TRUE(matches(f.run(stream, {rows})[0], unfused(exact), 2e-6)) << op;
    if (builds_slowly() && op != "sum") continue;
    const Tensor columns = rows.reshape({30, 70'000}).transpose();
    EXPECT_TRUE(matches(f.run(stream, {columns})[0],
                        unfused(exact.reshape({30, 70'000}).transpose()), 2e-6))
        << op;
  }
}

TEST_P(Expressions, ArgmaxGivesTheFirstNanOrElseTheFirstMaximum) {
  constexpr int64_t kLength = 1'200'001;
  const Tensor rows = ops::zeros(host(), {3, kLength}, TENON_F32);
  float* values = rows.data<float>();
  values[7] = values[kLength - 1] = -2;
  values[kLength + 5] = -2;
  values[kLength + 600'000] = values[2 * kLength - 1] = NAN;
  values[3 * kLength - 2] = -1;
  Fusion f;
  f.output(argmax(-f.input(TENON_F32, 2), 1));
  EXPECT_EQ(read(f.run(stream, {upload(rows)})[0]), (Reals{7, 600'000, kLength - 2}));
}

TEST_P(Expressions, AReductionOverNothingIsZeroOrNan) {
  Fusion f;
  const Value x = exp(f.input(TENON_F32, 2));
  f.output(sum(x, {1}));
  f.output(mean(x, {1}));
  const std::vector<Tensor> results = f.run(stream, {sample({2, 0}, TENON_F32)});
  EXPECT_EQ(read(results[0]), (Reals{0, 0}));
  EXPECT_THAT(read(results[1]), ::testing::ElementsAre(::testing::IsNan(), ::testing::IsNan()));
}

TEST_P(Expressions, OnlyTheResultsOfReductionsAreStoredBetweenSegments) {
  Fusion f;
  const Value x = f.input(TENON_F32, 2);
  const Value e = exp(x - max(x, {-1}, true));
  f.output(e / sum(e, {-1}, true));
  const Tensor scores = sample({5, 301}, TENON_F32, -9, 9);
  const Plan plan = f.plan(device, {scores});
  ASSERT_EQ(kinds(plan), "reduction reduction pointwise");
  EXPECT_STREQ(plan[1].operators, "sub, exp, sum");
  EXPECT_EQ(plan[0].scratch_bytes, 256U);
  EXPECT_TRUE(matches(f.run(stream, {scores})[0], ops::softmax(host(), wide(scores)), 1e-6));
}

TEST_P(Expressions, AScalarOnEitherSideNeitherWidensNorIsCopied) {
  Fusion f;
  const Value s = f.scalar(TENON_F64);
  const Value x = f.input(TENON_BF16, 1);
  const Value result = (s - x) * (x / s) + 0.5;
  EXPECT_EQ(result.dtype(), TENON_BF16);
  EXPECT_EQ((sum(x, {0}) * s).dtype(), TENON_BF16);
  f.output(result);
  const Tensor in = of({3}, TENON_BF16, {1, 2, 8});
  const Tensor out = Tensor::empty(stream, {3}, TENON_BF16);
  const uint64_t allocations = device.memory_stats().allocations;
  f.run_out(stream, {out}, {Tensor::scalar(4.0), in});
  if (device != host().device()) {
    EXPECT_EQ(device.memory_stats().allocations, allocations);
  }
  EXPECT_EQ(read(out), (Reals{1.25, 1.5, -7.5}));
  f.run_out(stream, {out}, {Tensor::scalar(2.0), in});
  EXPECT_EQ(read(out), (Reals{1, 0.5, -23.5}));
  if (!device.computes(TENON_F64)) return;
  f.run_out(stream, {out}, {of({}, TENON_F64, {4}), in});
  EXPECT_EQ(read(out), (Reals{1.25, 1.5, -7.5}));
}

// In f16, 2049 is 2048.
TEST_P(Expressions, AHalfIsRoundedByACastOrAComparisonButNotOnItsWayToAnotherOperator) {
  Fusion f;
  const Value x = f.input(TENON_F16, 1);
  const Value bumped = x + 1;
  f.output(bumped - x);
  f.output(bumped.cast(TENON_F16) - x);
  f.output(bumped.cast(TENON_F32));
  f.output(eq(bumped, x));
  const Tensor in = of({2}, TENON_F16, {2048, 4});
  const UpcastScope upcast(device, true);
  const std::vector<Tensor> results = f.run(stream, {in});
  EXPECT_EQ(read(results[0]), (Reals{1, 1}));
  EXPECT_EQ(read(results[1]), (Reals{0, 1}));
  EXPECT_EQ(read(results[2]), (Reals{2048, 5}));
  EXPECT_EQ(read(results[3]), (Reals{1, 0}));
}

TEST_P(Expressions, WithoutUpcastScalarsAndEachResultAreRoundedToTheHalf) {
  Fusion f;
  const Value x = f.input(TENON_F16, 1);
  f.output(f.scalar(TENON_F32) - x);
  f.output(x + 1 - x);
  const Tensor in = of({2}, TENON_F16, {2048, 1024});
  // Back and forth, as each has a plan of its own.
  for (const bool to_fp32 : {true, false, true}) {
    const UpcastScope upcast(device, to_fp32);
    const std::vector<Tensor> results = f.run(stream, {in, Tensor::scalar(2049.0F)});
    EXPECT_EQ(read(results[0]), to_fp32 ? (Reals{1, 1025}) : (Reals{0, 1024}));
    EXPECT_EQ(read(results[1]), to_fp32 ? (Reals{1, 1}) : (Reals{0, 1}));
  }
}

TEST_P(Expressions, AChainWithTooManyInputsIsSplitAndLosesNoPrecisionByIt) {
  Fusion f;
  std::vector<Tensor> inputs = {of({2}, TENON_F16, {2048, 0})};
  const Value first = f.input(TENON_F16, 1);
  Value total = first;
  for (int i = 0; i < 27; ++i) {
    inputs.push_back(of({2}, TENON_F16, {1, static_cast<double>(i)}));
    total = total + f.input(TENON_F16, 1);
  }
  f.output(total - first);
  const UpcastScope upcast(device, true);
  EXPECT_EQ(kinds(f.plan(device, inputs)), "pointwise pointwise pointwise");
  EXPECT_EQ(read(f.run(stream, inputs)[0]), (Reals{27, 351}));
}

TEST_P(Expressions, AMeanIsExactForEqualValuesAndDoesNotOverflow) {
  Fusion f;
  const Value x = f.input(TENON_F32, 2);
  f.output(x - mean(x, {1}, true));
  for (const int64_t n : {768, 300004}) {
    const Tensor rows = ops::full(stream, {2, n}, TENON_F32, 12345.678);
    ops::fill(stream, rows.select(0, 1), 0x1p127);
    EXPECT_EQ(std::ranges::count(read(f.run(stream, {rows})[0]), 0), 2 * n);
  }
}

// Each sum and product is 102,400, which is more than an f16 holds.
TEST_P(Expressions, AHalfSumOrProductIsRoundedOnlyAfterItsScale) {
  const Tensor forties = ops::full(stream, {64, 64}, TENON_F16, 40);
  Fusion f;
  const Value x = f.input(TENON_F16, 2);
  const Value terms = x.unsqueeze(2) * x.unsqueeze(0);
  f.output(matmul(x, x) * 0.125);
  f.output(relu(sum(terms, {1})).transpose() * 0.125);
  f.output(sum(x * x, {1}) * 0.125);
  f.output(mean(x * x * 64, {1}) * 0.125);
  f.output((matmul(x, x, x) - x) * 0.125);
  f.output((matmul(x, x) + x - x) * 0.125);
  const std::vector<Tensor> results = f.run(stream, {forties});
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_THAT(read(results[i]), ::testing::Each(12800)) << "output " << i;
  }
}

}  // namespace
}  // namespace tenon::fusion
