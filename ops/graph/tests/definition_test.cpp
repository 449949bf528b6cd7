// Shapes, and what is refused as a fusion is defined or run.
#include <cmath>

#include "support.hpp"

namespace tenon::fusion {
namespace {

using ::testing::HasSubstr;

struct Refused {
  std::function<void()> body;
  const char* message;
};

void expect_refusals(std::initializer_list<Refused> cases) {
  for (const auto& [body, message] : cases) EXPECT_THAT(refusal(body), HasSubstr(message));
}

TEST(Definitions, OutputShapesFollowFromEachRunsSizes) {
  Fusion f;
  const Value x = f.input(TENON_I8, 2);
  const int64_t n = f.size_input();
  f.output(x.broadcast({x.size(0), n, x.size(-1), 2}, {0, 2}));
  f.output(sum(x, {0}, true) / 2);
  f.output(f.normal({n}, TENON_BF16));
  for (const int64_t size : {0, 1, 5}) {
    std::string text;
    for (const tenon_tensor& output :
         f.infer(host().device(), {described({size, 3}, TENON_I8)}, {{size + 1}})) {
      EXPECT_TRUE(is_dense(output));
      text += dtype_name(output.dtype) + list_text(shape_of(output));
    }
    EXPECT_EQ(text, "i8" + list_text(Sizes{size, size + 1, 3, 2}) + "f32[1, 3]bf16" +
                        list_text(Sizes{size + 1}));
  }
}

TEST(Definitions, AFusionThatHasRunMayGrow) {
  Fusion f;
  const Value x = f.input(TENON_F32, 1);
  for (size_t outputs = 1; outputs < 3; ++outputs) {
    f.output(x);
    EXPECT_EQ(f.infer(host().device(), {described({2}, TENON_F32)}).size(), outputs);
  }
}

TEST(Definitions, ABadNodeIsRefusedAndChangesNothing) {
  Fusion f;
  Fusion other;
  const Value x = f.input(TENON_F32, 2);
  const Value flag = gt(x, 0);
  const Value half = x.cast(TENON_F16);
  const Value row = sum(x, {0});
  const auto size_node = static_cast<tenon_fusion_value>(-2 - x.size(0));
  expect_refusals({
      {[&] { f.input(TENON_DTYPE(10, 8, 1), 1); }, "input: `dtype`: expected a standard dtype"},
      {[&] { f.input(TENON_F32, 17); }, "`shape`: expected at most 16 entries, given 17"},
      {[&] { f.input_of(TENON_F32, {-2}); }, "or symbols of this fusion, given -2"},
      {[&] { f.input_of(TENON_F32, {INT64_MIN}); }, "or symbols of this fusion"},
      {[&] { f.full({kAny}, TENON_F32, 1); }, "given TENON_FUSION_ANY"},
      {[&] { f.full({2}, TENON_F32, x); }, "fill: `value`: expected rank 0"},
      {[&] { f.uniform({2}, TENON_I32); },
       "uniform: `out`: expected dtype f16, bf16, f32 or f64, given i32"},
      {[&] { f.uniform({2}, TENON_F32, 1, 0); }, "uniform: `high`: expected at least 1, given 0"},
      {[&] { f.normal({2}, TENON_F32, NAN); },
       "normal: `mean`: expected a finite number, given nan"},
      {[&] { x.size(2); }, "`axis`: expected a value in [-2, 2), given 2"},
      {[&] { x.cast(TENON_NO_DTYPE); }, "a standard dtype"},
      {[&] { x.broadcast({2}); }, "`rank`: expected at least 2, given 1"},
      {[&] { x.broadcast({2, 2, 2}, {2, 0}); }, "ascending axes"},
      {[&] { x.broadcast({2, 2, 2}, {0}); }, "one for each of the 2 axes"},
      {[&] { x.permute({0, -2}); }, "distinct axes, given 0 twice"},
      {[&] { x.permute({0}); }, "one for each of the 2 axes"},
      {[&] { x.unsqueeze(3); }, "a value in [-3, 3), given 3"},
      {[&] { x.unsqueeze(Dice(1).order(16)); }, "a rank of at most 16"},
      {[&] { pointwise("exp(v0)", {x}); }, "expected a pointwise operator, given \"exp(v0)\""},
      {[&] { pointwise("add", {x}); }, "add: `b`: expected a value, given none"},
      {[&] { pointwise("neg", {x, x}); }, "neg: `count`: expected at most 1, given 2"},
      {[&] { x + Value(); }, "add: `b`: expected a value, given none"},
      {[&] { x + Value(f.get(), 999); }, "a value of this fusion, given 999"},
      {[&] { x + Value(f.get(), size_node); }, "a value of this fusion"},
      {[&] { x + other.input(TENON_F32, 2); }, "given one of another"},
      {[&] { neg(flag); }, "neg: `x`: expected an integer or float dtype, given bool"},
      {[&] { bitwise_or(x, x); }, "bool or an integer dtype, given f32"},
      {[&] { where(x, x, x); }, "where: `condition`: expected dtype bool"},
      {[&] { clamp(x, {}); }, "clamp: `low`: expected a tensor, as high is left out"},
      {[&] { reduce("prod", x, {0}); }, "sum, mean, max, min or argmax"},
      {[&] { reduce("argmax", x, {0, 1}); }, "one axis for argmax"},
      {[&] { reduce("max", x, {0}, false, TENON_F64); }, "max: `dtype`: expected f32, given f64"},
      {[&] { mean(flag, {0}); }, "mean: `in`: expected a float dtype"},
      {[&] { sum(x, {0}, false, TENON_BOOL); },
       "sum: `dtype`: expected u8, i8, i16, i32, i64, f16, bf16, f32 or f64, given bool"},
      {[&] { matmul(x, row); }, "matmul: `b`: expected rank at least 2"},
      {[&] { matmul(x, half); }, "`b`: expected dtype f32 (bound by a), given f16"},
      {[&] { matmul(x, x, half); }, "`bias`: expected dtype f32 (bound by a), given f16"},
      {[&] { matmul(half, half, {}, TENON_F64); }, "f16 or f32, given f64"},
      {[&] { softmax(x, 2); }, "softmax: `axis`: expected an axis in [-2, 2)"},
      {[&] { layer_norm(x, x); }, "layer_norm: `weight`: expected rank 1"},
      {[&] { rms_norm(x, row, -1); }, "rms_norm: `epsilon`: expected at least 0, given -1"},
      {[&] { gather_rows(x, row.cast(TENON_I32), {0, -1}); }, "gather_rows: `range`"},
      {[&] { call("softmax", {x, x}); }, "softmax: `axis`: expected an integer, given a value"},
      {[&] { call("softmax", {x, arg::real(1)}); }, "`axis`: expected an integer, given a float"},
      {[&] { call("max_pool", {x, arg::none()}); },
       "`window`: expected a list of integers, given none"},
      {[&] { call("add", {x, arg::integer(1)}); }, "add: `b`: expected a value, given an integer"},
      {[&] { call("add", {x, arg::tensor(Tensor::scalar(1))}); }, "of this fusion, given a tensor"},
      {[&] { f.output({}); }, "output: `value`: expected a value of this fusion"},
  });
  f.output(row);
  const Tensor in = Tensor::from_host(host(), {2, 1}, {1.0F, 2.0F});
  EXPECT_EQ(f.run(host(), {in})[0].item<float>(host()), 3);
}

TEST(Definitions, AnInputOfRank0IsPromotedAsATensorAndAScalarAsANumber) {
  Fusion f;
  const Value half = f.input(TENON_F16, 0);
  EXPECT_EQ((half * 0.5).dtype(), TENON_F16);
  EXPECT_EQ((half * f.scalar(TENON_F64)).dtype(), TENON_F16);
  EXPECT_EQ((half * f.input(TENON_F64, 0)).dtype(), TENON_F64);
  EXPECT_EQ((f.scalar(TENON_F16) * 0.5).dtype(), TENON_F64);
}

TEST(Definitions, UnknownRequiredFlagsAreUnsupportedAndHintsAreIgnored) {
  tenon_fusion* made = nullptr;
  EXPECT_EQ(tenon_fusion_create(1U << 15, &made), TENON_UNSUPPORTED);
  ASSERT_EQ(tenon_fusion_create(1U << 31, &made), TENON_OK);
  tenon_fusion_release(made);

  Fusion f;
  f.output(f.constant(1));
  tenon_tensor output;
  tenon_fusion_args args = {TENON_SIZED(tenon_fusion_args), .flags = 1U << 15, .output_count = 1};
  EXPECT_EQ(tenon_fusion_infer(f.get(), host().device().get(), &args, &output), TENON_UNSUPPORTED);
  EXPECT_EQ(tenon_fusion_run(f.get(), host().get(), &args), TENON_UNSUPPORTED);
  args.flags = 1U << 31;
  EXPECT_EQ(tenon_fusion_infer(f.get(), host().device().get(), &args, &output), TENON_OK);
  EXPECT_NE(Op("fusion").schema().flags & TENON_SCHEMA_INTERNAL, 0U);
}

TEST(Definitions, AListOfTensorsKeepsThemAlive) {
  const Tensors list = {Tensor::empty(host(), {4}, TENON_F32)};
  tenon_memory_info info = {TENON_SIZED(tenon_memory_info)};
  check(tenon_memory_query(list[0].address, &info));
  EXPECT_EQ(info.kind, TENON_MEMORY_DEVICE);
}

TEST(Definitions, ANullPointerIsRefused) {
  Fusion f;
  const tenon_fusion_value x = f.input(TENON_F32, 1).get();
  tenon_fusion_value value = 0;
  const tenon_fusion_args unsized = {};
  expect_refusals({
      {[&] { check(tenon_fusion_create(0, nullptr)); }, "`fusion`: expected a pointer, given null"},
      {[&] { check(tenon_fusion_cast(nullptr, x, TENON_F32, &value)); }, "`fusion`"},
      {[&] { check(tenon_fusion_cast(f.get(), x, TENON_F32, nullptr)); }, "the result"},
      {[&] { check(tenon_fusion_size_input(f.get(), nullptr)); }, "the result"},
      {[&] { check(tenon_fusion_input(f.get(), TENON_F32, nullptr, 1, &value)); }, "`shape`"},
      {[&] { check(tenon_fusion_constant(f.get(), TENON_F32, nullptr, &value)); }, "`element`"},
      {[&] { check(tenon_fusion_pointwise(f.get(), nullptr, &x, 1, &value)); }, "`op`"},
      {[&] { check(tenon_fusion_pointwise(f.get(), "neg", nullptr, 1, &value)); }, "`operands`"},
      {[&] { check(tenon_fusion_call(f.get(), nullptr, nullptr, 0, &value)); }, "`op`"},
      {[&] { check(tenon_fusion_call(f.get(), "neg", nullptr, 1, &value)); }, "`args`"},
      {[&] { call("sum", {Value(f.get(), x), tenon_arg{TENON_ARG_INTS, 1, {}}}); }, "sum: `axes`"},
      {[&] { check(tenon_fusion_run(f.get(), host().get(), nullptr)); }, "`args`"},
      {[&] { check(tenon_fusion_run(f.get(), host().get(), &unsized)); }, "TENON_SIZED"},
  });
  EXPECT_EQ(tenon_fusion_release(nullptr), TENON_OK);
  EXPECT_EQ(tenon_fusion_plan_release(nullptr), TENON_OK);
}

TEST(Definitions, ARunThatDoesNotSuitTheGraphIsRefusedEvenIfItIsEmpty) {
  Fusion f;
  const Value x = f.input_of(TENON_F32, {kAny, 1});
  const Value y = f.input_of(TENON_F32, {x.size(0), kAny});
  f.output(max(x + y + f.uniform({f.size_input()}, TENON_F32), {1}));
  const auto tensor = [](Ints shape, tenon_dtype dtype = TENON_F32) {
    return ops::zeros(host(), shape, dtype);
  };
  const Tensor a = tensor({0, 1});
  const Tensor b = tensor({0, 3});
  const Tensor out = tensor({0});
  const Tensor state = ops::random_state(host(), 1);
  const auto run = [&](const Tensors& outputs, const Tensors& inputs, const Extras& extras) {
    return [=, &f] { f.run_out(host(), outputs, inputs, extras); };
  };
  const Extras good = {{3}, state};
  const Tensor elsewhere = Tensor::empty(Stream(Device("minimal:0")), {0, 1}, TENON_F32);
  const Tensor none = tensor({0, 0});
  const Tensor one = tensor({1});
  const Tensor doubles = tensor({0, 1}, TENON_F64);
  const Tensor taller = tensor({1, 3});
  EXPECT_EQ(refusal(run({out}, {a, b}, good)), "accepted");
  expect_refusals({
      {run({out}, {a}, good), "fusion: the number of `inputs`: expected 2, given 1"},
      {run({}, {a, b}, good), "the number of `outputs`: expected 1, given 0"},
      {run({out}, {a, b}, {{}, state}), "the number of `sizes`: expected 1, given 0"},
      {run({out}, {a, b}, {{-1}, state}), "`sizes[0]`: expected 0 or more, given -1"},
      {run({out}, {a, b}, {{INT64_MAX}, state}), "fewer than 2^46 elements"},
      {run({out}, {a, b}, {{3}}), "`state`: expected i64[2] for the random values"},
      {run({out}, {a, b}, {{3}, one}),
       "uniform (value 4): `state`: expected size 2 on axis 0, given 1"},
      {run({out}, {doubles, b}, good), "`inputs[0]`: expected dtype f32, given f64"},
      {run({out}, {out, b}, good), "`inputs[0]`: expected rank 2, given shape [0]"},
      {run({out}, {b, b}, good), "`inputs[0]`: expected size 1 on axis 1, given shape [0, 3]"},
      {run({out}, {a, taller}, good), "`inputs[1]`: expected size 0 on axis 0"},
      {run({out}, {elsewhere, b}, good), "`inputs[0]`: expected a tensor on host:0"},
      {run({one}, {a, b}, good), "`outputs[0]`: expected size 0 on axis 0, given shape [1]"},
      {run({out}, {a, b}, {{2}, state}),
       "add (value 6): `b`: expected size 1 or 3 on axis 0 (bound by axis 1 of a), given 2"},
      {run({out}, {a, none}, {{0}, state}),
       "max (value 7): `in`: expected elements on the reduced axis 1"},
      {[] { Fusion().run_out(host(), {}, {}); }, "the graph: expected an output, given none"},
  });
}

TEST(Definitions, ProductsAndBroadcastsCheckTheirSizesAtEachRun) {
  Fusion f;
  const Value a = f.input(TENON_F32, 2);
  const Value b = f.input(TENON_F32, 2);
  f.output(matmul(a, b, f.input(TENON_F32, 1)).broadcast({4, 4}));
  const auto infer = [&](int64_t m, int64_t k, int64_t bias) {
    return [=, &f] {
      f.infer(host().device(), {described({m, 2}, TENON_F32), described({k, 1}, TENON_F32),
                                described({bias}, TENON_F32)});
    };
  };
  EXPECT_EQ(refusal(infer(4, 2, 1)), "accepted");
  expect_refusals({{infer(4, 3, 1), "matmul (value 3): `b`: expected size 2 on axis 0"},
                   {infer(4, 2, 4), "`bias`: expected size 1 on axis 0 to broadcast to out[4, 1]"},
                   {infer(3, 2, 1), "a shape that broadcasts to [4, 4], given [3, 1]"}});
}

TEST(Definitions, TheOperatorRefusesAGraphThatNoFusionMade) {
  Fusion f;
  f.output(f.constant(1));
  f.infer(host().device(), {});
  Dice dice(1);
  for (int i = 0; i < 200; ++i) {
    Sizes words(dice.between(1, 12));
    for (int64_t& word : words) word = dice.one_in(2) ? -1 : dice.between(0, 1 << 20);
    const auto call = [&] {
      Op("fusion").call(host(), {arg::tensors({}), arg::tensors({}), arg::integers({}), arg::none(),
                                 arg::integers(words)});
    };
    EXPECT_THAT(refusal(call), ::testing::StartsWith("fusion: "));
  }
}

}  // namespace
}  // namespace tenon::fusion
