// Each way to write a matrix product, and things that only look like one.
#include "support.hpp"

namespace tenon::fusion {
namespace {

constexpr int64_t kM = 504;
constexpr int64_t kN = 136;
constexpr int64_t kK = 2048;
// Of a sum of kK products in f32, each of them at most 1.
constexpr double kSumError = 2e-4;

struct Matmuls : DeviceTest {
  // Runs it, and checks that it is one matmul segment which needs far less memory than M x K x N.
  Plan expect_product(const Fusion& f, const Tensors& inputs, const Tensor& expected,
                      double tolerance, const Extras& extras = {}) {
    Plan plan = f.plan(device, inputs, extras);
    EXPECT_EQ(kinds(plan), "matmul") << plan;
    const auto& [size, kernels, kind, operators, scratch, batch, m, n, k, a, b, out] = plan[0];
    EXPECT_LE(scratch, 8 * batch * (m * k + k * n + 2 * m * n) + 4096) << plan;
    EXPECT_TRUE(matches(f.run(stream, inputs, extras)[0], expected, tolerance)) << plan;
    return plan;
  }

  static Tensor times(const Tensor& a, const Tensor& b) { return ops::matmul(host(), a, b); }
};
TENON_RUN_ON(Matmuls, tested_devices());

// "f16 row-major", or "f16 row-major staged".
std::string text(const tenon_fusion_matrix& matrix) {
  return dtype_name(matrix.dtype) + " " + matrix.layout + (matrix.staged != 0 ? " staged" : "");
}

// a[m, k] times b[k, n], with both widened to f32.
Value spelled_out(Value a, Value b) {
  return sum(a.cast(TENON_F32).unsqueeze(2) * b.cast(TENON_F32).unsqueeze(0), {1});
}

Fusion already_broadcast() {
  Fusion f;
  const Value a = f.input_of(TENON_F16, {kAny, kAny, 1});
  const Value b = f.input_of(TENON_F16, {1, a.size(1), kAny});
  f.output(sum(a.cast(TENON_F32) * b.cast(TENON_F32), {1}));
  return f;
}

TEST_P(Matmuls, HalvesThatAreAlreadyBroadcastAreMultipliedWhereTheyAre) {
  const Tensor a = sample({kM, kK}, TENON_F16);
  const Tensor b = sample({kK, kN}, TENON_F16);
  const Plan plan = expect_product(already_broadcast(), {a.unsqueeze(2), b.unsqueeze(0)},
                                   times(wide(a), wide(b)), kSumError);
  EXPECT_THAT(plan->text, ::testing::EndsWith("1 segment, 0 scratch bytes\n"
                                              "  1. matmul (matmul): 1 kernel, 0 scratch bytes\n"
                                              "     batch 1, m 504, n 136, k 2048\n"
                                              "     a: f16 row-major, strides [2048, 1]\n"
                                              "     b: f16 row-major, strides [136, 1]\n"
                                              "     out: f32 row-major, strides [136, 1]\n"));
}

TEST_P(Matmuls, AMatrixTimesItselfIsReadTwiceFromOneInput) {
  Fusion gram;
  const Value tall = gram.input(TENON_F16, 2);
  gram.output(spelled_out(tall.transpose(), tall));
  const Tensor a = sample({kK, kN}, TENON_F16);
  const Plan plan = expect_product(gram, {a}, times(wide(a).transpose(), wide(a)), kSumError);
  EXPECT_EQ(text(plan[0].a), "f16 column-major");
  EXPECT_EQ(text(plan[0].b), "f16 row-major");
  EXPECT_EQ(plan->scratch_bytes, 0U);

  Fusion squared;
  const Value square = squared.input(TENON_F16, 2);
  squared.output(spelled_out(square, square));
  const Tensor b = sample({kK, kK}, TENON_F16);
  const Plan whole = squared.plan(device, {b});
  ASSERT_EQ(kinds(whole), "matmul");
  EXPECT_EQ(text(whole[0].a) + ", " + text(whole[0].b), "f16 row-major, f16 row-major");
  EXPECT_EQ(whole->scratch_bytes, 0U);
  const Tensor rows = squared.run(stream, {b})[0].slice(0, kK - 40);
  EXPECT_TRUE(matches(rows, times(wide(b).slice(0, kK - 40), wide(b)), kSumError));
}

TEST_P(Matmuls, OperandsMayBeFilledFromARunTimeScalar) {
  Fusion f;
  const Value s = f.scalar(TENON_F64);
  const int64_t m = f.size_input();
  const int64_t n = f.size_input();
  const int64_t k = f.size_input();
  f.output(spelled_out(f.full({m, k}, TENON_F16, s), f.full({k, n}, TENON_F16, s)));
  // In f16 the second is 1.
  for (const auto& [value, square] : {std::pair(0.75, 0.5625), std::pair(1.0001, 1.0)}) {
    const Tensor expected = ops::full(host(), {kM, kN}, TENON_F64, kK * square);
    const Plan plan = expect_product(f, {Tensor::scalar(value)}, expected, 0, {{kM, kN, kK}});
    EXPECT_EQ(text(plan[0].a) + ", " + text(plan[0].b),
              "f16 row-major staged, f16 row-major staged");
  }
}

TEST_P(Matmuls, AFilledMatrixThatMultipliesAVectorIsOneElement) {
  Fusion f;
  const Value matrix = f.full({kM, kK}, TENON_F16, f.scalar(TENON_F64));
  f.output(spelled_out(matrix, f.uniform({kK, 1}, TENON_F16, -1, 1)));
  const Tensor v = ops::uniform(host(), {kK, 1}, TENON_F16, ops::random_state(host(), 3), -1, 1);
  const Tensor expected =
      times(ops::full(host(), {kM, kK}, TENON_F64, 0.5), ops::cast(host(), v, TENON_F64));
  const Plan plan = expect_product(f, {Tensor::scalar(0.5)}, expected, kSumError,
                                   {.state = ops::random_state(stream, 3)});
  EXPECT_EQ(text(plan[0].a), "f16 strided staged");
  EXPECT_LT(plan->scratch_bytes, 4U * kK) << plan;
}

TEST_P(Matmuls, AnOperandMayBeRandom) {
  Fusion f;
  const Value a = f.full({kM, kK}, TENON_F16, f.scalar(TENON_F64));
  f.output(spelled_out(a, f.uniform({kK, kN}, TENON_F16, -1, 1)));
  const Tensor b = ops::uniform(host(), {kK, kN}, TENON_F16, ops::random_state(host(), 3), -1, 1);
  const Tensor expected =
      times(ops::full(host(), {kM, kK}, TENON_F64, 0.5), ops::cast(host(), b, TENON_F64));
  const Plan plan = expect_product(f, {Tensor::scalar(0.5)}, expected, kSumError,
                                   {.state = ops::random_state(stream, 3)});
  EXPECT_EQ(text(plan[0].b), "f16 row-major staged");
}

TEST_P(Matmuls, BatchesAndAnyOrderOfAxesNeedNoCopy) {
  Fusion f;
  const Value a = f.input(TENON_F16, 3);                        // k, batch, m
  const Value b = f.input(TENON_F16, 3);                        // batch, n, k
  const Value product = b.permute({1, 2, 0}).unsqueeze(3) * a;  // n, k, batch, m
  f.output(sum(product, {1}).permute({1, 2, 0}));
  const Tensor x = sample({40, 3, 24}, TENON_F16);
  const Tensor y = sample({3, 16, 40}, TENON_F16);
  const UpcastScope upcast(device, true);
  const Plan plan =
      expect_product(f, {x, y}, times(wide(x).permute({1, 2, 0}), wide(y).transpose()), 6e-4);
  EXPECT_EQ(plan[0].batch, 3);
  EXPECT_EQ(plan->scratch_bytes, 0U) << plan;
}

TEST_P(Matmuls, AMatrixTimesAVectorIsOneFromEitherSide) {
  const Tensor matrix = sample({kN, kK}, TENON_F32);
  for (const int64_t axis : {0, 1}) {
    Fusion f;
    const Value v = f.input(TENON_F32, 1).unsqueeze(1 - axis);
    f.output(sum(v * f.input(TENON_F32, 2), {axis}));
    const Tensor vector = sample({matrix.size(axis)}, TENON_F32);
    const Tensor expected = times(wide(matrix).transpose(axis, 1), wide(vector).unsqueeze(1));
    const Plan plan = expect_product(f, {vector, matrix}, expected.select(1, 0), kSumError);
    EXPECT_EQ(text(plan[0].a), axis == 1 ? "f32 row-major" : "f32 column-major");
    EXPECT_EQ(plan[0].n, 1);
  }
}

TEST_P(Matmuls, ABiasGoesIntoTheProductAndAnActivationFollowsInItsSegment) {
  const Tensor x = sample({33, 64}, TENON_F32);
  const Tensor w = sample({64, 20}, TENON_F32);
  const Tensor bias = sample({20}, TENON_F32);
  const Tensor linear = ops::matmul(host(), wide(x), wide(w), wide(bias));
  for (const bool activates : {false, true}) {
    Fusion f;
    const Value a = f.input(TENON_F32, 2);
    const Value product = spelled_out(a, f.input(TENON_F32, 2));
    const Value biased = f.input(TENON_F32, 1) + product;
    f.output(activates ? gelu(biased) : biased);
    const Plan plan =
        expect_product(f, {x, w, bias}, activates ? ops::gelu(host(), linear) : linear, 1e-5);
    EXPECT_STREQ(plan[0].operators, activates ? "matmul, bias; gelu" : "matmul, bias");
  }
}

TEST_P(Matmuls, AStatedProductOfWidenedHalvesIsFedTheHalves) {
  Fusion f;
  const Value a = f.input(TENON_F16, 2).cast(TENON_F32);
  const Value b = f.input(TENON_F16, 2).cast(TENON_F32);
  f.output(matmul(a, b, f.input(TENON_F32, 1)));
  const Tensor bias = sample({20}, TENON_F32);
  for (const int64_t k : {48, 0}) {
    const Tensor x = sample({33, k}, TENON_F16);
    const Tensor w = sample({k, 20}, TENON_F16);
    const Tensor expected = ops::matmul(host(), wide(x), wide(w), wide(bias));
    if (k == 0) {
      EXPECT_TRUE(matches(f.run(stream, {x, w, bias})[0], expected));
    } else {
      EXPECT_EQ(text(expect_product(f, {x, w, bias}, expected, 1e-5)[0].a), "f16 row-major");
    }
  }
}

// The sum is far past the range of f16.
TEST_P(Matmuls, AMeanOverAProductIsDividedBeforeItIsRounded) {
  Fusion f;
  const Value a = f.input(TENON_F16, 3);
  f.output(mean(a * f.input(TENON_F16, 2), {1}));
  const Tensor x = upload(ops::full(host(), {16, kK, 1}, TENON_F16, 20));
  const Tensor y = upload(ops::full(host(), {kK, 16}, TENON_F16, 30));
  const UpcastScope upcast(device, true);
  expect_product(f, {x, y}, ops::full(host(), {16, 16}, TENON_F64, 600), 0);
}

// In f16, 63 * 65 = 4095 is 4096.
TEST_P(Matmuls, AProductThatIsRoundedBeforeTheSumIsNone) {
  Fusion f;
  const Value a = f.input(TENON_F16, 3);
  f.output(sum(a * f.input(TENON_F16, 3), {1}, false, TENON_F32));
  const Tensor x = of({2, 2, 1}, TENON_F16, Reals(4, 63));
  const Tensor y = of({1, 2, 2}, TENON_F16, Reals(4, 65));
  EXPECT_EQ(kinds(f.plan(device, {x, y})), "reduction");
  EXPECT_EQ(read(f.run(stream, {x, y})[0]), Reals(4, 8192));
}

TEST(Products, AMatrixThatMustBeComputedIsReducedWithItsVectorInOneKernel) {
  Fusion f;
  const Value matrix = exp(f.input(TENON_F32, 2));
  f.output(sum(matrix * f.input(TENON_F32, 1), {1}));
  const Plan plan =
      f.plan(host().device(), {described({kM, kK}, TENON_F32), described({kK}, TENON_F32)});
  EXPECT_EQ(kinds(plan), "reduction");
}

TEST(Products, GoToTheBestKernelInTheRegistry) {
  // A vendor's kernel on a device with no compiler. It takes only products with this K.
  constexpr int64_t kOddK = 77;
  static std::string seen;
  const auto prepare = [](void*, const tenon_call* call, void**) -> tenon_status {
    return call->args[1].as.tensor->shape[1] == kOddK ? TENON_OK
                                                      : tenon_fail(TENON_DECLINED, "another K");
  };
  const auto run = [](void*, void*, const tenon_call* call) -> tenon_status {
    for (const tenon_arg& operand : std::span(call->args, 3)) {
      seen += dtype_name(operand.as.tensor->dtype) + list_text(shape_of(*operand.as.tensor));
    }
    return TENON_OK;
  };
  register_kernel({TENON_SIZED(tenon_kernel), .op = "matmul", .op_version = TENON_OPERATORS_VERSION,
                   .device_type = "minimal", .prepare = prepare, .run = run});
  const Stream stream(Device("minimal:0"));
  const Tensor a = Tensor::empty(stream, {5, kOddK, 1}, TENON_F16);
  const Tensor b = Tensor::empty(stream, {1, kOddK, 6}, TENON_F16);
  const uint64_t fallbacks = stream.device().fallback_count();
  EXPECT_EQ(already_broadcast().plan(stream.device(), {a, b})->fallback, nullptr);
  already_broadcast().run(stream, {a, b});
  EXPECT_EQ(std::exchange(seen, ""), "f32[5, 6]f16[5, 77]f16[77, 6]");
  EXPECT_EQ(stream.device().fallback_count(), fallbacks);
}

}  // namespace
}  // namespace tenon::fusion
