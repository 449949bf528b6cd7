// What tenon/ops/custom.h makes of signatures, and how calls are held against them.
#include <random>
#include <tenon/ops/custom.hpp>

#include "ops/tests/contracts/devices.hpp"

namespace tenon::testing {
namespace {

using Signatures = OnMinimal;

std::string repeated(const std::string& before, int count, const std::string& after = "") {
  std::string text;
  for (int i = 0; i < count; ++i) text.append(before).append(std::to_string(i)).append(after);
  return text;
}

TEST_F(Signatures, BadTextIsRefusedWithWhatWasExpectedAndWhere) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "expected the operator's name at offset 0, given the end"},
      {"f(out y f32[n])", "expected \":\" at offset 8, given \"f32[n])\""},
      {"f(x: f32[n])", "a parameter that is marked out or inout"},
      {"f(out y: float[n])", "a dtype such as f32, or a variable such as T at offset 9"},
      {"f(out y: f32)", "the axes of an output"},
      {"f(out y: T[n], k: T)", "bool, an integer, f32 or f64 for a number at offset 18"},
      {"f(out y: T[n], k: f16)", "bool, an integer, f32 or f64 for a number"},
      {"f(out y: T[n], x: T[n] = 0)", "no default for a tensor at offset 23"},
      {"f(out y: T[n], k: i32 = 1.5)", "a default that is i32 at offset 24, given \"1.5)\""},
      {"f(out y: T[n], k: u8 = -1)", "a default that is u8 at offset 23"},
      {"f(out y: T[n], k: f32 = )", "a default that is f32 at offset 24"},
      {"f(out y: T[n], k: f32 = +-1)", "a default that is f32 at offset 24"},
      {"f(out y: T[n], k: bool = 2)", "true or false at offset 25"},
      {"f(out y: T[n], y: T[n])", "a new name at offset 15"},
      {"f(out y: T[a..., b...])", "at most one run of axes"},
      {"f(out y: T[n], x: T[n...])", "n as one axis"},
      {"f(out y: T[-1])", "a size at offset 11"},
      {"f(out y: T[99999999999999999999])", "a size at offset 11"},
      {"f(out y: T[n]) where U: f32", "a dtype variable of the signature"},
      {"f(out y: T[n]) where T: f8", "a dtype that T allows"},
      {"f(out y: T[n]) \x1b[2J\xc3", "expected the end at offset 15, given \"?[2J?\""},
      {"f(out y: T[" + repeated("a", 17, ",") + "])", "at most 16 axes"},
      {"f(" + repeated("out y", 65, ": T[],") + ")", "at most 64 parameters"},
      {std::string(TENON_MAX_SIGNATURE_BYTES + 1, 'f'), "at most 16384 bytes"}};
  for (const auto& [text, message] : cases) EXPECT_REFUSED(ops::CustomOp(text.c_str()), message);
  EXPECT_REFUSED(ops::CustomOp(nullptr), "`definition.signature`: expected text, given null");
  EXPECT_THAT(refusal([] { Op("f"); }, TENON_NOT_FOUND), HasSubstr("no operator"));
}

TEST_F(Signatures, DamagedTextIsEitherTakenOrRefused) {
  const std::string whole =
      "(out y: T[a..., n], inout x: U[a..., 2], k: i32) where T: f16|f32, U: u8";
  std::mt19937 random(3);
  int taken = 0;
  for (int i = 0; i < 500; ++i) {
    std::string text = whole;
    text.replace(random() % text.size(), random() % 3, random() % 2,
                 whole[random() % whole.size()]);
    const std::string outcome =
        refusal([&] { ops::CustomOp(("damaged::f" + std::to_string(i) + text).c_str()); });
    taken += outcome == "accepted" ? 1 : 0;
    EXPECT_THAT(outcome, ::testing::AnyOf("accepted", HasSubstr(" at offset "))) << text;
  }
  EXPECT_GT(taken, 0);
  EXPECT_LT(taken, 400);
}

TEST_F(Signatures, ACallIsHeldAgainstItEvenWhenEmpty) {
  const ops::CustomOp op(
      "held::f(out y: T[b..., n], x: T[b..., k], w: T[k, n], ids: i32[2], count: i64)"
      " where T: f16 | f32");
  const Tensor x = make({0, 3});
  const Tensor w = make({3, 4});
  const Tensor ids = make({2}, TENON_I32);
  EXPECT_EQ(type_of(op(s_, make({5, 0, 3}), w, ids, 1)), "f32[5, 0, 4]");
  EXPECT_REFUSED(op(s_, x, make({2, 4}), ids, 1),
                 "held::f: `w`: expected size 3 on axis 0 (k, bound by axis 1 of x), given 2");
  EXPECT_REFUSED(op(s_, x, make({3, 4}, TENON_F16), ids, 1),
                 "`w`: expected dtype f32 (T, bound by x), given f16");
  EXPECT_REFUSED(op(s_, make({0, 3}, TENON_F64), w, ids, 1), "`x`: expected dtype f16 or f32");
  EXPECT_REFUSED(op(s_, x, w, make({3}, TENON_I32), 1), "`ids`: expected size 2 on axis 0");
  EXPECT_REFUSED(op(s_, x, w, make({2}), 1), "`ids`: expected dtype i32, given f32");
  EXPECT_REFUSED(op(s_, x, w, ids, 1.5), "`count`: expected a number that is i64, given f64");
  EXPECT_REFUSED(op(s_, x, w, ids, make({}, TENON_I64)), "`count`: expected a host scalar");
  EXPECT_REFUSED(op.call(s_, make({0, 5}), x, w, ids, 1),
                 "`y`: expected size 4 on axis 1 (n, bound by axis 1 of w), given 5");
}

TEST_F(Signatures, ANumberMayHaveADefault) {
  const ops::CustomOp op(
      "defaults::f(out y: f32[n], x: f32[n], a: f32 = -1e-3, b: f64=+2, c: i8 = -128,"
      " d: bool = true, e: bool = False)");
  static std::vector<double> numbers;
  const auto run = [](void* /*self*/, void* /*state*/, const tenon_call* call) -> tenon_status {
    numbers.clear();
    for (const tenon_arg& given : std::span(call->args, call->arg_count).subspan(2)) {
      numbers.push_back(load_as<double>(given.as.tensor->address, given.as.tensor->dtype));
    }
    return TENON_OK;
  };
  register_kernel({TENON_SIZED(tenon_kernel), .op = "defaults::f", .op_version = 1, .run = run});
  op(s_, make({1}));
  EXPECT_THAT(numbers, ElementsAre(-1e-3, 2, -128, 1, 0));
  op(s_, make({1}), 0.5, 3, 4, false);
  EXPECT_THAT(numbers, ElementsAre(0.5, 3, 4, 0, 0));
  EXPECT_REFUSED(op(s_, make({1}), 0.5, 3, 4, 0.5), "`d`: expected a number that is bool");
}

TEST_F(Signatures, AnOutputThatDoesNotFollowFromTheInputsIsTheCallersToChoose) {
  const ops::CustomOp op("chosen::f(out y: f32[m, n], x: f32[n])");
  EXPECT_REFUSED(op(s_, make({0})), "one whose output follows from its inputs");
  op.call(s_, make({7, 0}), make({0}));
  const ops::CustomOp deeper("deeper::f(out y: f32[1, a...], x: f32[a...])");
  EXPECT_REFUSED(deeper(s_, make(std::vector<int64_t>(16))), "`y`: expected at most 16 axes");
}

TEST_F(Signatures, ABadImplementationIsRefusedWhenItIsAdded) {
  const ops::CustomOp op("added::f(out y: T[n]) where T: f16 | f32");
  const auto add = [&](const ops::Implementation& given) {
    return refusal([&] { op.implement(given); });
  };
  EXPECT_THAT(add({}), HasSubstr("`source.data`"));
  EXPECT_THAT(add({.source = "x", .options = {nullptr}}), HasSubstr("`source.options`"));
  EXPECT_THAT(add({.source = "x", .grid = "m"}), HasSubstr("a size of the signature at offset 0"));
  EXPECT_THAT(add({.source = "x", .grid = "n / 0"}), HasSubstr("a number above 0 at offset 4"));
  EXPECT_THAT(add({.source = "x", .grid = "4 / n"}), HasSubstr("a number above 0 at offset 4"));
  EXPECT_THAT(add({.source = "x", .grid = "1,1,1,1"}), HasSubstr("the end at offset 5"));
  EXPECT_THAT(add({.source = "x", .where = "T: f64"}), HasSubstr("a dtype that T allows"));
  EXPECT_THAT(add({.source = "x", .format = TENON_PROGRAM_NATIVE}), HasSubstr("language"));
  EXPECT_THAT(add({.source = "x", .format = TENON_PROGRAM_BINARY, .device_type = "cuda"}),
              HasSubstr("one dtype for T in a binary, given f16 or f32"));
  const tenon_custom_implementation bare = {TENON_SIZED(tenon_custom_implementation)};
  EXPECT_REFUSED(check(tenon_custom_implement(ops::find("add").get(), &bare)),
                 "tenon_custom_define()");
  EXPECT_REFUSED(check(tenon_custom_implement(op.op().get(), &bare)), "`implementation.source`");
  EXPECT_REFUSED(check(tenon_custom_implement(op.op().get(), nullptr)), "`implementation`");
  EXPECT_THAT(refusal([] { ops::CustomOp("added::f(out y: T[])"); }, TENON_ALREADY_EXISTS),
              HasSubstr("added::f"));
}

TEST_F(Signatures, ADefinitionIsReadByItsSizeAndFlags) {
  const auto define = [](uint32_t size, uint32_t flags) {
    const tenon_custom_definition definition = {
        .size = size, .flags = flags, .signature = "sized::f(out y: f32[])"};
    tenon_op* op = nullptr;
    check(tenon_custom_define(&definition, &op));
  };
  constexpr uint32_t kBefore = offsetof(tenon_custom_definition, signature);
  EXPECT_REFUSED(define(0, 0), "`definition.size`: expected the size of the struct, given 0");
  EXPECT_REFUSED(define(kBefore + 4, 0), "`definition.signature`: expected text, given null");
  EXPECT_THAT(refusal([&] { define(kBefore + 8, 1U << 15); }, TENON_UNSUPPORTED),
              HasSubstr("`definition` has flags of a later version"));
  define(kBefore + 8, 1U << 30);
}

}  // namespace
}  // namespace tenon::testing
