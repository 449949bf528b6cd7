// Defining operators, and choosing and preparing their kernels.
#include <atomic>
#include <nlohmann/json.hpp>
#include <tenon/helpers/guard.hpp>
#include <tenon/helpers/layout.hpp>

#include "work.hpp"

namespace tenon::testing {
namespace {

tenon_op* find_op(const char* name, uint32_t version) {
  tenon_op* op = nullptr;
  ok(tenon_op_find(name, version, &op));
  return op;
}

// Writes `letter` in `log`, and answers `status`.
Run noting(std::string& log, char letter, tenon_status status = TENON_OK) {
  return [=, &log](const tenon_call&) {
    log += letter;
    return status == TENON_OK ? status : tenon_fail(status, "as the test asked");
  };
}

SIM_TEST(Registry, AnOperatorThatAlreadyExistsCanBeFound) {
  std::atomic<uint32_t> newest = 1;
  run_threads(4, [&](int) {
    for (uint32_t version = 1; version < 5000; version = newest) {
      const std::string name = "test::op" + std::to_string(version);
      const tenon_schema schema = {TENON_SIZED(tenon_schema), .name = name.c_str(), .version = 1};
      const tenon_status status = tenon_schema_register(&schema, nullptr);
      ASSERT_TRUE(status == TENON_OK || status == TENON_ALREADY_EXISTS);
      find_op(name.c_str(), 1);
      newest.compare_exchange_strong(version, version + 1);
    }
  });
}

SIM_TEST(Registry, ASchemaIsCopiedAndFoundByNameAndVersion) {
  tenon_op* ops[3] = {};
  for (const uint32_t version : {2, 1}) {
    std::string texts[] = {"test::op", "out", "[4]", "bad data"};
    const std::vector<tenon_param> params = {
        {texts[1].c_str(), TENON_ARG_TENSOR, TENON_PARAM_OUT, texts[2].c_str()}};
    const tenon_schema schema = {TENON_SIZED(tenon_schema), .name = texts[0].c_str(),
                                 .version = version,        .params = params.data(),
                                 .param_count = 1,          .fault = texts[3].c_str()};
    ok(tenon_schema_register(&schema, &ops[version]));
    fails(tenon_schema_register(&schema, nullptr), TENON_ALREADY_EXISTS, {"test::op"});
    for (std::string& text : texts) text[0] = '?';
  }
  EXPECT_EQ(find_op("test::op", 1), ops[1]);
  EXPECT_EQ(find_op("test::op", 0), ops[2]);
  fails(tenon_op_find("test::op", 3, ops), TENON_NOT_FOUND, {"test::op", "3"});
  fails(tenon_op_find("test::absent", 0, ops), TENON_NOT_FOUND, {"test::absent"});
  const tenon_schema* schema = result_of(tenon_op_schema, ops[1]);
  EXPECT_STREQ(schema->name, "test::op");
  EXPECT_STREQ(schema->fault, "bad data");
  EXPECT_STREQ(schema->params[0].name, "out");
  EXPECT_STREQ(schema->params[0].example, "[4]");

  tenon_op* first = define_op("test::a", {kOut});
  define_kernel({.op = "test::no_schema"});
  const tenon_schema internal = {TENON_SIZED(tenon_schema), .flags = TENON_SCHEMA_INTERNAL,
                                 .name = "test::internal", .version = 1};
  ok(tenon_schema_register(&internal, nullptr));
  tenon_op* unlisted = nullptr;
  ok(tenon_op_find("test::internal", 1, &unlisted));
  uint32_t count = 0;
  ok(tenon_op_list(nullptr, 0, &count));
  EXPECT_EQ(count, 3);
  tenon_op* listed[3] = {};
  ok(tenon_op_list(listed, 2, &count));
  EXPECT_EQ(std::vector(listed, listed + 3), (std::vector<tenon_op*>{first, ops[1], nullptr}));
}

SIM_TEST(Registry, TheHighestPriorityRunsAndAmongEqualsTheLastHoweverLate) {
  std::string log;
  define_kernel({.op = "test::op", .run = noting(log, 'a')});
  tenon_op* op = define_op("test::op", {kOut});
  const tenon_tensor out = upload_tensor(stream, {0});
  ok(call(op, stream, {arg(out)}));
  for (const Kernel& kernel : std::initializer_list<Kernel>{
           {.op = "test::op", .priority = -1, .run = noting(log, 'b')},
           {.op = "test::op", .run = noting(log, 'c')},
           {.op = "test::op", .device_type = "minimal", .priority = 9, .run = noting(log, 'd')},
           {.op = "test::op", .device_type = "sim", .priority = 1, .run = noting(log, 'e')}}) {
    run_threads(1, [&](int) { define_kernel(kernel); });
    ok(call(op, stream, {arg(out)}));
  }
  EXPECT_EQ(log, "aacce");
}

SIM_TEST(Registry, AKernelBindsOnlyToItsVersion) {
  const tenon_schema schema = {TENON_SIZED(tenon_schema), .name = "test::op", .version = 2,
                               .params = &kOut, .param_count = 1};
  define_kernel({.op = "test::op"});
  fails(call(result_of(tenon_schema_register, &schema), stream, {arg(upload_tensor(stream, {0}))}),
        TENON_UNSUPPORTED, {"test::op", "sim:0", "for version 2 there, only for version 1 on "});
}

SIM_TEST(Registry, AKernelForTheWrongDeviceTypeIsRefusedOrNamed) {
  const tenon_kernel kernel = {
      TENON_SIZED(tenon_kernel), .op = "test::op", .op_version = 1, .device_type = "host:0",
      .run = [](void*, void*, const tenon_call*) { return tenon_status{}; }};
  fails(tenon_kernel_register(&kernel), TENON_INVALID_ARGUMENT, {"kernel.device_type", "host:0"});
  define_kernel({.op = "test::op", .device_type = "cpu"});
  fails(call(define_op("test::op", {kOut}), stream, {arg(upload_tensor(stream, {0}))}),
        TENON_UNSUPPORTED, {"only for version 1 on cpu"});
}

SIM_TEST(Registry, AMissingOperatorComesWithTheLikelyCause) {
  tenon_op* op = nullptr;
  fails(tenon_op_find("add", 1, &op), TENON_NOT_FOUND, {"tenon_ops_register()"});
  define_op("add", {kOut});
  fails(tenon_op_find("add", 2, &op), TENON_NOT_FOUND, {"its newest is 1"});
  fails(tenon_op_find("ad", 1, &op), TENON_NOT_FOUND);
  EXPECT_STREQ(tenon_last_error(), "there is no operator \"ad\" of version 1");
}

SIM_TEST(Registry, DecliningPassesTheCallOnAndFailingEndsIt) {
  std::string log;
  tenon_op* op = define_op("test::op", {kOut});
  define_kernel({.op = "test::op", .priority = 1, .run = noting(log, 'c')});
  define_kernel({.op = "test::op", .priority = 2, .run = noting(log, 'b', TENON_DECLINED)});
  define_kernel({.op = "test::op", .priority = 3, .prepare = noting(log, 'a', TENON_DECLINED)});
  const tenon_tensor out = upload_tensor(stream, {0});
  for (int i = 0; i < 2; ++i) ok(call(op, stream, {arg(out)}));
  EXPECT_EQ(log, "abcbc");
  log.clear();
  define_kernel({.op = "test::op", .priority = 4, .run = noting(log, 'r', TENON_FAILED)});
  fails(call(op, stream, {arg(out)}), TENON_FAILED, {"test::op", "as the test asked"});
  define_kernel(
      {.op = "test::op", .priority = 5, .prepare = noting(log, 'p', TENON_OUT_OF_MEMORY)});
  for (int i = 0; i < 2; ++i) fails(call(op, stream, {arg(out)}), TENON_OUT_OF_MEMORY, {"asked"});
  EXPECT_EQ(log, "rpp") << "a failure to prepare is not remembered";
}

SIM_TEST(Registry, TheSchemaChecksFirstAndOnlyThenIsEmptyWorkSkipped) {
  std::string log;
  tenon_op* op =
      define_op("test::op", {kOut, {"mode", TENON_ARG_INT}}, [&](auto& call, auto& inference) {
        log += 'c';
        EXPECT_EQ(call.stream, nullptr);
        EXPECT_EQ(inference.no_work, 0);
        EXPECT_EQ(inference.outputs[0].dtype, TENON_NO_DTYPE);
        inference.no_work = call.args[1].as.integer == 2;
        return call.args[1].as.integer == 1 ? tenon_fail(TENON_INVALID_ARGUMENT, "no") : TENON_OK;
      });
  define_kernel({.op = "test::op", .prepare = noting(log, 'p'), .run = noting(log, 'r')});
  const tenon_tensor out = upload_tensor(stream, {0});
  const tenon_tensor empty = view(nullptr, device, TENON_F32, {3, 0, 2});
  fails(call(op, stream, {arg(empty), int_arg(1)}), TENON_INVALID_ARGUMENT, {"test::op", "no"});
  ok(call(op, stream, {arg(empty), int_arg(0)}));
  ok(call(op, stream, {arg(out), int_arg(2)}));
  EXPECT_EQ(log, "ccc");
  ok(call(op, stream, {arg(out), int_arg(0)}));
  EXPECT_EQ(log, "ccccpr");
}

SIM_TEST(Registry, PrepareRunsOncePerSignatureAndThread) {
  int prepared = 0;
  tenon_op* op =
      define_op("test::op", {kOut,
                             {"s", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR},
                             {"i", TENON_ARG_INT},
                             {"f", TENON_ARG_FLOAT},
                             {"is", TENON_ARG_INTS},
                             {"t", TENON_ARG_TEXT},
                             {"d", TENON_ARG_DTYPE, TENON_PARAM_OPTIONAL}});
  define_kernel({.op = "test::op", .prepare = [&](auto&) { return ++prepared, TENON_OK; }});
  uint32_t* memory = allocate(stream, kKiB);
  alignas(16) float scalars[8] = {1, 2, 3, 4, 5};
  int64_t list[] = {1, 2};
  char text[] = "abc";
  tenon_tensor out = view(memory, device, TENON_F32, {2, 2});
  tenon_tensor scalar = view(scalars, nullptr, TENON_F32, {});
  Args args = {arg(out),
               arg(scalar),
               int_arg(1),
               {TENON_ARG_FLOAT, 0, {.real = 0.0}},
               {TENON_ARG_INTS, 2, {.integers = list}},
               {TENON_ARG_TEXT, 2, {.text = text}}};
  const auto expect = [&](int more, Where where = Where::current()) {
    const int before = prepared;
    for (int i = 0; i < 2; ++i) ok(call(op, stream, args), where);
    EXPECT_EQ(prepared - before, more) << "line " << where.line();
  };
  expect(1);
  out.address = memory + 4, scalar.address = scalars + 4, text[2] = 'x', out.shape[2] = 7;
  stream = new_stream(device);
  expect(0);
  out.address = memory + 2, expect(1);
  out.dtype = TENON_I32, expect(1);
  out.shape[0] = 3, expect(1);
  out.strides[0] = 4, expect(1);
  out.rank = 1, expect(1);
  scalar.dtype = TENON_I32, expect(1);
  scalar = view(memory + 64, device, TENON_I32, {}), expect(1);
  args[2].as.integer = 1 + (int64_t{1} << 40), expect(1);
  args[3].as.real = -0.0, expect(1);
  list[1] = 3, expect(1);
  args[4].count = 1, expect(1);
  text[1] = 'x', expect(1);
  args.push_back({TENON_ARG_DTYPE, 0, {.dtype = TENON_F16}}), expect(1);
  args[6].as.dtype = TENON_BF16, expect(1);
  args.pop_back(), expect(0);
  run_threads(1, [&](int) { expect(1); });
  device = device_named("sim:1");
  stream = new_stream(device);
  out.address = allocate(stream, kKiB) + 2, scalar.address = allocate(stream, 4);
  out.device = scalar.device = device, expect(1);
}

SIM_TEST(Registry, PreparedStateReachesRunAndIsReleasedOnceAndDoesNotPileUp) {
  static std::atomic<int> live = 0;
  tenon_op* op = define_op("test::op", {kOut, {"n", TENON_ARG_INT}});
  tenon_kernel kernel = {TENON_SIZED(tenon_kernel), .op = "test::op", .op_version = 1};
  kernel.prepare = [](void*, const tenon_call* call, void** state) -> tenon_status {
    ++live;
    *state = new int64_t(call->args[1].as.integer);
    return TENON_OK;
  };
  kernel.run = [](void*, void* state, const tenon_call* call) -> tenon_status {
    return *static_cast<int64_t*>(state) == call->args[1].as.integer ? TENON_OK : TENON_FAILED;
  };
  kernel.release = [](void*, void* state) {
    --live;
    delete static_cast<int64_t*>(state);
  };
  ok(tenon_kernel_register(&kernel));
  const tenon_tensor out = upload_tensor(stream, {0});
  tenon_graph* graph = nullptr;
  run_threads(1, [&](int) {
    graph = capture(stream, [&] { ok(call(op, stream, {arg(out), int_arg(-1)})); });
    for (int n = 0; n < 20'000; ++n) ok(call(op, stream, {arg(out), int_arg(n)}));
    EXPECT_LT(live, 10'000);
  });
  ok(tenon_graph_launch(graph, stream));
  ok(tenon_graph_release(graph));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(live, 0);
}

SIM_TEST(Registry, AThreadInsideAColdCallHoldsUpNoOther) {
  std::atomic<int> stage = 0;
  tenon_op* op = define_op("test::op", {kOut, {"slow", TENON_ARG_INT}});
  define_kernel({.op = "test::op", .prepare = [&](const tenon_call& call) {
                   if (call.args[1].as.integer == 0) return TENON_OK;
                   stage = 1;
                   await([&] { return stage == 2; });
                   return TENON_OK;
                 }});
  const tenon_tensor out = upload_tensor(stream, {0});
  run_threads(2, [&](int slow) {
    tenon_stream* own = new_stream(device);
    if (slow == 0) await([&] { return stage == 1; });
    for (int i = 0; i < 2; ++i) ok(call(op, own, {arg(out), int_arg(slow)}));
    stage = 2;
  });
}

SIM_TEST(Registry, KernelsCanBeAddedWhileOtherThreadsCall) {
  tenon_op* op = define_op("test::op", {kOut});
  thread_local int ran = -1;
  std::atomic<int> newest = 0;
  const auto add_kernel = [&](int n) {
    define_kernel({.op = "test::op", .run = [n](auto&) { return ran = n, TENON_OK; }});
    newest = n;
  };
  add_kernel(0);
  const tenon_tensor out = upload_tensor(stream, {0});
  run_threads(3, [&](int thread) {
    tenon_stream* own = new_stream(device);
    for (int n = 1; n < 200; ++n) {
      if (thread == 0) add_kernel(n);
      const int at_least = newest;
      ok(call(op, own, {arg(out)}));
      ASSERT_GE(ran, at_least);
    }
  });
}

SIM_TEST(Registry, InferDescribesTheOutputsThatFollowFromTheInputs) {
  const tenon_tensor in = view(nullptr, device, TENON_I32, {2, 3}, {1, 2});
  const Args args = {{}, arg(in), arg(in)};
  tenon_tensor outputs[3] = {in, in, in};
  ok(tenon_op_infer(add_op(), device, args.data(), 3, outputs));
  EXPECT_EQ(outputs[0].device, device);
  EXPECT_EQ(outputs[0].dtype, TENON_I32);
  EXPECT_EQ(list_text(shape_of(outputs[0])), "[2, 3]");
  EXPECT_TRUE(is_dense(outputs[0]));
  EXPECT_EQ(outputs[1].dtype, TENON_NO_DTYPE);

  const tenon_tensor other = view(nullptr, device, TENON_I32, {4});
  const Args wrong = {{}, arg(in), arg(other)};
  outputs[0] = outputs[1] = other;
  refused(tenon_op_infer(add_op(), device, wrong.data(), 3, outputs), {"b"});
  EXPECT_EQ(outputs[0].rank, 1);
  EXPECT_EQ(outputs[1].dtype, TENON_I32);
}

SIM_TEST(Registry, ExplainSaysWhichKernelRunsAndWhyNoOther) {
  std::string log;
  tenon_op* op = define_op("test::op", {kOut});
  const tenon_tensor out = view(nullptr, device, TENON_F32, {4});
  const auto explain = [&] {
    std::string text;
    const tenon_arg only = arg(out);
    ok(tenon_op_explain(op, device, &only, 1, append_to_string, &text));
    return nlohmann::json::parse(text);
  };
  const auto verdicts = [&] {
    std::string text;
    const auto answer = explain();
    for (const auto& candidate : answer.at("candidates")) {
      text += candidate.at("name").get<std::string>() + ":" +
              candidate.at("verdict").get<std::string>() + " ";
    }
    return text;
  };
  EXPECT_TRUE(explain().at("runs_on").is_null());
  EXPECT_NE(explain().at("reason"), "");
  define_kernel({.op = "test::op", .device_type = "host", .name = "h"});
  EXPECT_EQ(explain().at("runs_on"), "host:0");
  define_kernel({.op = "test::op", .device_type = "sim", .name = "z\"\n"});
  define_kernel({.op = "test::op",
                 .device_type = "sim",
                 .priority = 1,
                 .name = "a",
                 .run = noting(log, 'a')});
  define_kernel({.op = "test::op",
                 .device_type = "sim",
                 .priority = 2,
                 .name = "b",
                 .prepare = noting(log, 'b', TENON_DECLINED)});
  EXPECT_EQ(explain().at("runs_on"), "sim:0");
  EXPECT_EQ(explain().at("candidates").at(0).at("reason"), "as the test asked");
  EXPECT_EQ(verdicts(), "b:declined a:chosen z\"\n:outranked ");
  define_kernel({.op = "test::op",
                 .device_type = "sim",
                 .priority = 3,
                 .name = "c",
                 .prepare = noting(log, 'c', TENON_FAILED)});
  EXPECT_TRUE(verdicts().starts_with("c:failed "));
  EXPECT_TRUE(explain().at("runs_on").is_null());
  EXPECT_FALSE(contains(log, "a"));
  EXPECT_EQ(fallbacks(device), 0);
}

}  // namespace
}  // namespace tenon::testing
