// The dtypes and shapes that the schemas give their outputs, and what they declare.
#include <set>

#include "ops/families/catalog.hpp"
#include "ops/tests/calls/fixture.hpp"

namespace tenon::testing {
namespace {

using Inference = OnMinimal;

TEST_F(Inference, PointwiseOperandsBroadcastAndPromote) {
  const Tensor bytes = make({3, 1}, TENON_U8);
  const Tensor halves = make({2, 1, 4}, TENON_F16);
  EXPECT_EQ(type_of(ops::add(s_, bytes, halves)), "f16[2, 3, 4]");
  EXPECT_EQ(type_of(ops::mul(s_, bytes, make({0}, TENON_I8))), "i16[3, 0]");
  EXPECT_EQ(type_of(ops::div(s_, bytes, bytes)), "f32[3, 1]");
  EXPECT_EQ(type_of(ops::ge(s_, bytes, halves)), "bool[2, 3, 4]");
  EXPECT_EQ(type_of(ops::clamp(s_, bytes, {}, halves)), "f16[2, 3, 4]");
  EXPECT_EQ(type_of(ops::where(s_, make({5}, TENON_BOOL), 1, 2)), "i32[5]");
}

TEST_F(Inference, ANumberWidensNoTensorOfItsCategory) {
  const Tensor bytes = make({2}, TENON_U8);
  EXPECT_EQ(type_of(ops::mul(s_, 0.1, make({2}, TENON_BF16))), "bf16[2]");
  EXPECT_EQ(type_of(ops::add(s_, bytes, size_t{1})), "u8[2]");
  EXPECT_EQ(type_of(ops::add(s_, bytes, 0.5F)), "f32[2]");
  EXPECT_EQ(type_of(ops::add(s_, bytes, 0.5)), "f64[2]");
  EXPECT_EQ(type_of(ops::neg(s_, uint32_t{1})), "i64[]");
}

TEST_F(Inference, ReductionsDropOrKeepTheirAxes) {
  const Tensor x = make({2, 3, 4}, TENON_I16);
  EXPECT_EQ(type_of(ops::sum(s_, x, {-1, 0})), "i64[3]");
  EXPECT_EQ(type_of(ops::sum(s_, x, {})), "i64[2, 3, 4]");
  EXPECT_EQ(type_of(ops::mean(s_, x, {1}, true, TENON_F16)), "f16[2, 1, 4]");
  EXPECT_EQ(type_of(ops::max(s_, x, {0, 1, 2})), "i16[]");
  EXPECT_EQ(type_of(ops::min(s_, make({0, 2}), {1})), "f32[0]");
  EXPECT_EQ(type_of(ops::argmax(s_, x, -2, true)), "i64[2, 1, 4]");
  EXPECT_EQ(type_of(ops::cumsum(s_, make({3}, TENON_BOOL), 0)), "i64[3]");
  EXPECT_EQ(type_of(ops::softmax(s_, x, 0, TENON_F64)), "f64[2, 3, 4]");
  EXPECT_EQ(type_of(ops::layer_norm(s_, make({2, 4}, TENON_BF16), make({4}))), "bf16[2, 4]");
}

TEST_F(Inference, ProductsBroadcastBatchesAndTakeTheValuesWidth) {
  const Tensor a = make({5, 1, 2, 0}, TENON_BF16);
  const Tensor b = make({3, 0, 4}, TENON_BF16);
  EXPECT_EQ(type_of(ops::matmul(s_, a, b)), "bf16[5, 3, 2, 4]");
  EXPECT_EQ(type_of(ops::matmul(s_, a, b, {}, TENON_F32)), "f32[5, 3, 2, 4]");
  EXPECT_EQ(type_of(ops::attention(s_, make({2, 4, 3, 8}), make({2, 2, 5, 8}), make({2, 2, 5, 6}))),
            "f32[2, 4, 3, 6]");
}

TEST_F(Inference, AGatherIsInferredAlthoughItEditsItsOutput) {
  const Tensor rows = ops::gather_rows(s_, make({5, 3, 2}, kFp8), make({7}, TENON_I32));
  EXPECT_EQ(rows.dtype(), kFp8);
  EXPECT_EQ(list_text(rows.shape()), "[7, 3, 2]");
}

TEST_F(Inference, AnOutputThatTheCallerChoosesIsNotInferred) {
  const Tensor x = make({2});
  EXPECT_EQ(ops::find("copy").infer(device_, {arg::none(), arg::tensor(x)})[0].dtype,
            tenon_dtype{TENON_NO_DTYPE});
  EXPECT_REFUSED(ops::call_new(ops::find("copy"), s_, {arg::tensor(x)}),
                 "expected one whose output follows from its inputs, given copy");
}

TEST_F(Inference, NoKernelRunsForAnEmptyDrawOrAnEmptyScatter) {
  const uint64_t before = device_.fallback_count();
  ops::normal(s_, {0, 3}, TENON_F32, ops::random_state(s_, 1));
  ops::scatter_rows(s_, make({4, 2}), make({0, 2}), make({0}, TENON_I64));
  EXPECT_EQ(device_.fallback_count(), before);
  ops::scatter_rows(s_, make({4, 2}), make({1, 2}), make({1}, TENON_I64));
  EXPECT_EQ(device_.fallback_count(), before + 1);
}

TEST_F(Inference, AFaultIsToldInTheSchemasWords) {
  const Tensor table = make({2, 2});
  ops::gather_rows(s_, table, values({1}, {2}, TENON_I32));
  EXPECT_THAT(refusal([&] { s_.synchronize(); }, TENON_KERNEL_FAULT),
              HasSubstr("an index is out of range"));
}

TEST(Schemas, OnlyPointwiseOperatorsAndCopyWorkInPlace) {
  ASSERT_EQ(tenon_ops_register(), TENON_OK);
  ASSERT_EQ(tenon_ops_register(), TENON_OK);
  std::set<std::string> expected = {"copy"};
  for (const auto& listed : ops::catalog::kPointwise) expected.emplace(listed.name);
  std::set<std::string> in_place;
  for (const Op op : Op::list()) {
    for (const tenon_param& param : op.params()) {
      if ((param.flags & TENON_PARAM_IN_PLACE) != 0) in_place.insert(op.schema().name);
    }
  }
  EXPECT_EQ(in_place, expected);
}

}  // namespace
}  // namespace tenon::testing
