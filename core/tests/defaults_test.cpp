// The defaults of a schema: how they are checked, and what a call that leaves them out becomes.
#include <tenon/helpers/dtype.hpp>

#include "work.hpp"

namespace tenon::testing {
namespace {

constexpr tenon_param kScalarParam = {"k", TENON_ARG_TENSOR,
                                      TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR};
constexpr tenon_param kAxesParam = {"axes", TENON_ARG_INTS};
constexpr tenon_param kCountParam = {"count", TENON_ARG_INT};
constexpr tenon_arg kEveryAxis = {TENON_ARG_INTS, TENON_EVERY_AXIS};
constexpr tenon_arg kOneHalf = {TENON_ARG_FLOAT, 0, {.real = 0.5}};

// What the last `check` or `run` was given.
std::string last_args;

std::string arg_text(const tenon_arg& given) {
  switch (given.kind) {
    case TENON_ARG_NONE: return "none";
    case TENON_ARG_INT: return std::to_string(given.as.integer);
    case TENON_ARG_INTS:
      return ::testing::PrintToString(Ints(given.as.integers, given.as.integers + given.count));
    case TENON_ARG_FLOAT: return ::testing::PrintToString(given.as.real);
    case TENON_ARG_DTYPE: return dtype_name(given.as.dtype);
    case TENON_ARG_TEXT: return {given.as.text, given.count};
    default: break;
  }
  const tenon_tensor& tensor = *given.as.tensor;
  if (tensor.rank != 0) return "tensor";
  return dtype_name(tensor.dtype) + ":" +
         ::testing::PrintToString(load_as<double>(tensor.address, tensor.dtype));
}

tenon_status note_args(const tenon_call& call) {
  last_args.clear();
  for (uint32_t i = 0; i < call.arg_count; ++i)
    last_args += (i == 0 ? "" : " ") + arg_text(call.args[i]);
  return TENON_OK;
}

tenon_status define_with_defaults(const std::vector<tenon_param>& params, const Args& defaults,
                                  tenon_op** op, uint32_t size = sizeof(tenon_schema)) {
  const tenon_schema schema = {
      .size = size,
      .name = "test::op",
      .version = 1,
      .params = params.data(),
      .param_count = static_cast<uint32_t>(params.size()),
      .check = [](void*, const tenon_call* call, tenon_inference*) { return note_args(*call); },
      .defaults = defaults.data()};
  return tenon_schema_register(&schema, op);
}

// Its kernel is the host's, so on another device the defaults go through a fallback.
tenon_op* op_with(const std::vector<tenon_param>& params, const Args& defaults) {
  tenon_op* op = nullptr;
  ok(define_with_defaults(params, defaults, &op));
  define_kernel({.op = "test::op", .device_type = "host", .run = note_args});
  return op;
}

std::string args_run(tenon_op* op, tenon_stream* stream, const Args& args) {
  ok(call(op, stream, args));
  last_args.clear();
  ok(call(op, stream, args));  // Now only `run` sees it.
  return last_args;
}

SIM_TEST(Defaults, StandInForWhatIsLeftOffTheEndOrGivenAsNone, "", "host:0") {
  Ints list = {7, 8};
  std::string text = "mean";
  tenon_op* op = op_with({kCountParam,
                          {"list", TENON_ARG_INTS},
                          {"real", TENON_ARG_FLOAT},
                          {"dtype", TENON_ARG_DTYPE},
                          {"text", TENON_ARG_TEXT},
                          {"optional", TENON_ARG_INT, TENON_PARAM_OPTIONAL},
                          kScalarParam,
                          kScalarParam},
                         {int_arg(-1),
                          {TENON_ARG_INTS, 2, {.integers = list.data()}},
                          kOneHalf,
                          {TENON_ARG_DTYPE, 0, {.dtype = TENON_BF16}},
                          {TENON_ARG_TEXT, 4, {.text = text.data()}},
                          {},
                          int_arg(3),
                          kOneHalf});
  list[0] = 0;  // The core has copies.
  text[0] = '?';
  const std::string rest = " bf16 mean none i64:3 f64:0.5";
  EXPECT_EQ(args_run(op, stream, {}), "-1 { 7, 8 } 0.5" + rest);
  EXPECT_EQ(args_run(op, stream, {int_arg(2)}), "2 { 7, 8 } 0.5" + rest);
  EXPECT_EQ(args_run(op, stream, {{}, {TENON_ARG_INTS}, {TENON_ARG_FLOAT}}), "-1 {} 0" + rest);

  tenon_graph* graph = capture(stream, [&] { ok(call(op, stream, {})); });
  last_args.clear();
  ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(last_args, "-1 { 7, 8 } 0.5" + rest);

  const tenon_arg* stated = result_of(tenon_op_schema, op)->defaults;
  EXPECT_EQ(arg_text(stated[1]) + arg_text(stated[4]) + arg_text(stated[6]), "{ 7, 8 }mean3");
}

SIM_TEST(Defaults, EveryAxisIsThatOfTheFirstTensorThatIsOnlyRead) {
  const tenon_param edited = {"state", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_OUT};
  tenon_op* op = op_with({edited, kAxesParam, kIn}, {{}, kEveryAxis, {}});
  const tenon_tensor state = upload_tensor(stream, {0});
  tenon_tensor in = view(allocate(stream, 4), device, TENON_F32, {1, 1, 1});
  EXPECT_EQ(args_run(op, stream, {arg(state), {}, arg(in)}), "tensor { 0, 1, 2 } tensor");
  in.rank = 1;
  EXPECT_EQ(args_run(op, stream, {arg(state), {}, arg(in)}), "tensor { 0 } tensor");

  // The tensor is blamed, and not the axes that would have come from it.
  in.rank = 1000;
  refused(call(op, stream, {arg(state), {}, arg(in)}), {"`in`", "rank"});
  refused(call(op, stream, {arg(state), {}, {TENON_ARG_TENSOR}}), {"`in`", "null"});
  refused(call(op, stream, {arg(state)}), {"`in`", "nothing"});
  refused(call(op, stream, {arg(state), kEveryAxis}), {"`axes`", "at most"});
}

SIM_TEST(Defaults, HoldWhenACallIsOnlyAskedAbout, "host:0") {
  tenon_op* op = op_with({kIn, kAxesParam, kCountParam}, {{}, kEveryAxis, int_arg(4)});
  const tenon_tensor in = view(nullptr, device, TENON_F32, {2, 2});
  const tenon_arg only = arg(in);
  const auto expect_defaults = [](tenon_status status) {
    ok(status);
    EXPECT_EQ(std::exchange(last_args, ""), "tensor { 0, 1 } 4");
  };
  tenon_tensor output;
  expect_defaults(tenon_op_infer(op, device, &only, 1, &output));
  expect_defaults(tenon_op_accepts(op, device, &only, 1, nullptr));
  expect_defaults(tenon_op_explain(op, device, &only, 1, [](auto...) {}, nullptr));
}

SIM_TEST(Defaults, ASchemaOfTheFirstReleaseHasNone) {
  tenon_op* op = nullptr;
  ok(define_with_defaults({kCountParam}, {int_arg(1)}, &op, offsetof(tenon_schema, defaults)));
  EXPECT_EQ(result_of(tenon_op_schema, op)->defaults, nullptr);
  refused(call(op, stream, {}), {"`count`", "nothing"});
}

SIM_TEST(Defaults, OneThatItsParameterCannotTakeIsRefused) {
  const auto expect_refused = [](const tenon_param& param, const tenon_arg& value,
                                 std::string_view cause) {
    refused(define_with_defaults({kOut, param}, {{}, value}, nullptr),
            {"schema.defaults[1]", cause});
  };
  expect_refused(kCountParam, kOneHalf, "expected an integer, given a float");
  expect_refused(kCountParam, {99}, "unknown kind 99");
  expect_refused({"count", TENON_ARG_INT, TENON_PARAM_OPTIONAL}, int_arg(1), "optional");
  expect_refused(kIn, int_arg(1), "host scalar");
  expect_refused({"list", TENON_ARG_TENSORS, kScalarParam.flags}, int_arg(1), "host scalar");
  expect_refused(kScalarParam, {TENON_ARG_TENSOR}, "an integer or a float");
  expect_refused(kAxesParam, {TENON_ARG_INTS, 2}, "given null");
  expect_refused(kAxesParam, {TENON_ARG_INTS, TENON_MAX_LIST + 1}, "at most 65536");
  expect_refused(kAxesParam, kEveryAxis, "no tensor is only read");
  expect_refused({"text", TENON_ARG_TEXT}, {TENON_ARG_TEXT, TENON_EVERY_AXIS}, "at most 65536");
  expect_refused({"dtype", TENON_ARG_DTYPE}, {TENON_ARG_DTYPE}, "expected a dtype");
  ok(define_with_defaults({kOut, kCountParam}, {{}, int_arg(1)}, nullptr));
}

}  // namespace
}  // namespace tenon::testing
