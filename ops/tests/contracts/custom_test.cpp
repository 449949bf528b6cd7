// The kernels of tenon/ops/custom.h.
#include <tenon/ops/custom.hpp>
#include <thread>

#include "ops/tests/contracts/devices.hpp"
#include "plugin_api/tests/allocations.hpp"

namespace tenon::testing {
namespace {

using ops::CustomOp;

std::vector<std::string> devices_that_build() {
  std::vector<std::string> ids = compiling_devices();
  ids.emplace_back("host:0");
  return ids;
}

TENON_SUITE_ON(Custom, every_device());
TENON_SUITE_ON(CustomWithCompiler, devices_that_build());
TENON_SUITE_ON(CustomWithoutCompiler, (std::vector<std::string>{"minimal:0", "sim:0"}));
TENON_SUITE_ON(CustomOnSimulator, (std::vector<std::string>{"sim:0", "sim:1"}));

// An operator can be defined only once, so each has a namespace of its own.
CustomOp fresh(const std::string& signature, tenon_autocast_policy autocast = 0,
               const char* fault = nullptr) {
  static int count = 0;
  return CustomOp(("test" + std::to_string(++count) + "::" + signature).c_str(), autocast, fault);
}

// total[row] += shift, and y[row, i] = x[row, i] * weight[i] + shift. A negative x is a fault.
constexpr std::string_view kAffine = R"(
TN_KERNEL(2) void affine(TN_GLOBAL T* y, TN_GLOBAL const T* x, TN_GLOBAL const tn_f32* weight,
                         tn_i16 shift, TN_GLOBAL tn_f32* total, tn_i64 rows, tn_i64 n,
                         TN_GLOBAL tn_u32* fault, tn_u32 code) {
  const tn_i64 i = tn_block_id(0) * 2 + tn_thread_id(0);
  const tn_i64 row = tn_block_id(1);
  if (i >= n || row >= rows) return;
  const T_value value = T_load(x[row * n + i]);
  if (value < 0) *fault = code;
  y[row * n + i] = T_store(value * weight[i] + shift);
  if (i == 0) total[row] += shift + T_IS_F16 * 0.5F;
})";

TEST(CustomNames, OneWithNoPrefixIsKeptForTenon) {
  EXPECT_REFUSED(CustomOp("scan(out y: f32[n])"), "expected a name with a prefix");
}

TEST(CustomNames, ALaterVersionDoesNotChangeWhatANameFinds) {
  const CustomOp first("versioned::f(out y: f32[n])");
  const CustomOp second(tenon_custom_definition{TENON_SIZED(tenon_custom_definition),
                                                .signature = "versioned::f(out y: i32[n])",
                                                .version = 2});
  EXPECT_EQ(Op("versioned::f"), first.op());
  EXPECT_EQ(Op("versioned::f", 0), second.op());
}

CustomOp affine() {
  const CustomOp op = fresh(
      "affine(out y: T[rows..., n], x: T[rows..., n], weight: f32[n], shift: i16,"
      " inout total: f32[rows...]) where T: f16 | f32",
      TENON_AUTOCAST_LOWER, "x is negative");
  op.implement({.source = kAffine, .grid = "n / 2, rows", .block = 2});
  return op;
}

TEST_P(Custom, AKernelGetsItsTensorsNumbersAndSizes) {
  const Tensor total = values({2, 1}, {10, 20});
  const Tensor y = affine()(s_, counting({2, 1, 3}), values({3}, {1, 2, 3}), -1, total);
  EXPECT_EQ(type_of(y), "f32[2, 1, 3]");
  EXPECT_THAT(read(y), ElementsAre(-1, 1, 5, 2, 7, 14));
  EXPECT_THAT(read(total), ElementsAre(9, 19));
}

TEST_P(Custom, AnyViewWorksWithItsGapsUntouchedAlsoInAGraph) {
  const CustomOp op = affine();
  const Tensor x = counting({2, 2});
  const Tensor around = counting({2, 3}, 100);
  const Tensor weight = values({}, {2}).expand({2});
  const auto queue = [&] {
    op.call(s_, around.slice(1, 0, 2), x.transpose(), weight, 1, around.select(1, 2));
  };
  queue();
  EXPECT_THAT(read(around), ElementsAre(1, 5, 103, 3, 7, 106));
  const Graph graph = Graph::capture(s_, queue);
  x.upload(s_, std::array{4.0F, 5.0F, 6.0F, 7.0F});
  graph.launch(s_);
  EXPECT_THAT(read(around), ElementsAre(9, 13, 104, 11, 15, 107));
  op.call(s_, x, x.flip(0), weight, 0, counting({2}));
  EXPECT_THAT(read(x), ElementsAre(12, 14, 8, 10));
}

TEST_P(Custom, AutocastCastsOnlyInputsWhoseDtypeIsAVariable) {
  const AutocastScope scope(device_, TENON_F16);
  const Tensor total = values({}, {0});
  // In f16 the first x is 2048, and the second weight would be infinite.
  const Tensor y =
      affine()(s_, values({2}, {2049, 0x1p-10}), values({2}, {1, 0x1p20}), -1000, total);
  EXPECT_EQ(type_of(y), "f16[2]");
  EXPECT_THAT(read(y), ElementsAre(1048, 24));
  EXPECT_THAT(read(total), ElementsAre(-999.5));
}

TEST_P(CustomWithCompiler, AProgramIsBuiltOnceByItsFirstCallAndAWarmCallAllocatesNothing) {
  const CustomOp op = affine();
  const Tensor x = counting({4});
  const Tensor y = counting({4});
  const Tensor total = values({}, {0});
  const auto from_three_threads = [&] {
    std::vector<std::jthread> threads;
    for (const int64_t n : {1, 2, 3}) {
      threads.emplace_back([&, n] { op(s_, x.slice(0, 0, n), x.slice(0, 0, n), 0, total); });
    }
  };
  EXPECT_EQ(counts_in(from_three_threads).builds, 1U);
  op.call(s_, y, x, x, 1, total);
  EXPECT_EQ(allocations_in([&] { op.call(s_, y, x, x, 2, total); }), 0U);
}

TEST_P(Custom, AFaultIsReportedOnceAndANumberMustFit) {
  const CustomOp op = affine();
  const Tensor x = values({1}, {-1});
  op(s_, x, x, 0, values({}, {0}));
  EXPECT_THAT(refusal([&] { s_.synchronize(); }, TENON_KERNEL_FAULT),
              HasSubstr("affine: x is negative"));
  s_.synchronize();
  EXPECT_REFUSED(op(s_, x, x, 40000, values({}, {0})), "`shift`: expected a number that fits i16");
}

TEST_P(CustomWithCompiler, ABinaryRunsWhereItIsMeantToAndSourceElsewhere) {
  const auto source = [](const char* value) {
    return "TN_KERNEL(256) void put(TN_GLOBAL tn_i32* y) { if (tn_thread_id(0) == 0) *y = " +
           std::string(value) + "; }";
  };
  const std::string binary = Program::compile(device_, source("2"));
  const std::string language = Program::language(device_);
  const CustomOp op = fresh("put(inout y: T[]) where T: i32 | f32");
  op.implement({.source = binary,
                .format = TENON_PROGRAM_BINARY,
                .language = language.c_str(),
                .architecture = device_.info().architecture,
                .where = "T: i32"});
  op.implement({.source = source("0")});
  op.implement({.source = "junk", .format = TENON_PROGRAM_NATIVE, .language = "other"});
  op.implement({.source = "junk", .architecture = "other"});
  op.implement({.source = "junk", .block = {1U << 16, 1U << 16, 1U << 16}});
  for (const tenon_dtype dtype : {TENON_I32, TENON_F32}) {
    const Tensor y = values({}, {9}, dtype);
    op.call(s_, y);
    EXPECT_THAT(read(y), ElementsAre(dtype == TENON_I32 ? 2 : 0));
  }
}

TEST_P(Custom, ADeterministicCallPassesOverAnImplementationWhoseBitsMayVary) {
  const CustomOp op = fresh("put(inout y: f32[])");
  const auto implement = [&](const char* value, bool deterministic) {
    op.implement({.source = "TN_KERNEL(1) void put(TN_GLOBAL tn_f32* y) { *y = VALUE; }",
                  .options = {value},
                  .block = 1,
                  .deterministic = deterministic});
  };
  implement("-DVALUE=1", true);
  implement("-DVALUE=2", false);
  const Tensor y = values({}, {0});
  op.call(s_, y);
  EXPECT_THAT(read(y), ElementsAre(2));
  const CallOptionsScope strict(TENON_CALL_DETERMINISTIC);
  op.call(s_, y);
  EXPECT_THAT(read(y), ElementsAre(1));
}

TEST_P(Custom, SourceThatDoesNotBuildGivesTheLogWithItsOwnLineNumbers) {
  const CustomOp op = fresh("broken(inout y: T[])");
  op.implement({.source = "\n\nTN_KERNEL(256) void broken(TN_GLOBAL T* y) { *y = nonsense; }"});
  EXPECT_THAT(
      refusal([&] { op.call(s_, values({}, {0})); }),
      AllOf(HasSubstr("::broken"), HasSubstr("nonsense"), ::testing::ContainsRegex("[:(]3[:)]")));
}

TEST_P(CustomWithoutCompiler, PortableSourceRunsOnTheHostAndIsCounted) {
  const uint64_t before = device_.fallback_count();
  const Tensor x = counting({2});
  EXPECT_THAT(read(affine()(s_, x, x, 1, values({}, {0}))), ElementsAre(1, 2));
  EXPECT_EQ(device_.fallback_count(), before + 1);
}

TEST_P(CustomWithoutCompiler, SourceForAnotherDeviceIsRefusedUnlessTheHostHasAKernel) {
  const CustomOp op = fresh("seven(inout y: f32[])");
  op.implement({.source = "never built", .format = TENON_PROGRAM_NATIVE, .language = "other"});
  const Tensor y = values({}, {0});
  EXPECT_THAT(refusal([&] { op.call(s_, y); }, TENON_UNSUPPORTED),
              HasSubstr("it is for the language other"));
  register_kernel({TENON_SIZED(tenon_kernel), .op = op.op().schema().name, .op_version = 1,
                   .device_type = "host", .run = [](void*, void*, const tenon_call* call) {
                     *static_cast<float*>(call->args[0].as.tensor->address) = 7;
                     return tenon_status{TENON_OK};
                   }});
  op.call(s_, y);
  EXPECT_THAT(read(y), ElementsAre(7));
}

TEST(HostsCompiler, IsNotStartedByStandardOperatorsOrTheCoresCopies) {
  const Stream s(Device("host"));
  const Tensor x = Tensor::from_host(s, {256, 256}, std::vector(256UL * 256, 1.0F));
  const auto work = [&] {
    const AutocastScope scope(s.device(), TENON_F16);
    ops::matmul(s, x, ops::exp(s, x), x.select(0, 0));
    ops::add_out(s, x.slice(1, 0, 2), x.slice(1, 1, 3), x.slice(1, 0, 2).flip(0));
  };
  EXPECT_EQ(counts_in(work).builds, 0U);
}

// The simulator has no kernel for `copy`, so the view goes through the host, at each replay too.
TEST_P(CustomOnSimulator, NativeSourceRunsWithItsOptionsOnAViewInAGraph) {
  const CustomOp op = fresh("triple(inout x: i32[4], factor: i32)");
  op.implement({.source = "f = WANTED",
                .format = TENON_PROGRAM_NATIVE,
                .options = {"-DWANTED=scale"},
                .function = "f",
                .language = "sim",
                .block = 4});
  const Tensor x = counting({4, 2}, 0, TENON_I32);
  const Graph graph = Graph::capture(s_, [&] { op.call(s_, x.select(1, 1), 3); });
  graph.launch(s_);
  graph.launch(s_);
  EXPECT_THAT(read(x), ElementsAre(0, 9, 2, 27, 4, 45, 6, 63));
}

}  // namespace
}  // namespace tenon::testing
