// The options of a call, and asking whether a device takes a call.
#include <nlohmann/json.hpp>
#include <thread>

#include "work.hpp"

namespace tenon::testing {
namespace {

constexpr uint32_t kDeterministic = TENON_CALL_DETERMINISTIC;
constexpr uint32_t kTf32 = TENON_CALL_ALLOW_TF32;
constexpr uint32_t kNoFallback = TENON_CALL_NO_FALLBACK;
constexpr uint32_t kAllOptions = kDeterministic | kTf32 | kNoFallback;
static_assert((kAllOptions & TENON_REQUIRED_FLAGS) == 0, "a kernel of 1.0 would refuse the call");

uint32_t options_now() {
  uint32_t on = 0;
  ok(tenon_call_options_get(&on));
  return on;
}

void with_options(uint32_t on, const std::function<void()>& body) {
  ok(tenon_call_options_push(on, 0));
  body();
  ok(tenon_autocast_pop());
}

Run noting_options(Words& flags) {
  return [&](const tenon_call& call) {
    flags.push_back(call.flags & kAllOptions);
    return TENON_OK;
  };
}

Run declining(const char* reason) {
  return [=](const tenon_call&) { return tenon_fail(TENON_DECLINED, reason); };
}

tenon_status accepts(tenon_op* op, tenon_device* device, const Args& args = {},
                     const tenon_kernel** kernel = nullptr) {
  return tenon_op_accepts(op, device, args.data(), args.size(), kernel);
}

SIM_TEST(CallOptions, AScopeChangesOnlyThoseThatItNames) {
  EXPECT_EQ(options_now(), 0U);
  ok(tenon_call_options_push(kDeterministic | kTf32, 0));
  ok(tenon_autocast_push(device, 1, TENON_NO_DTYPE));
  ok(tenon_autocast_push_upcast(device, TENON_UPCAST_OFF));
  ok(tenon_call_options_push(kNoFallback, kTf32));
  EXPECT_EQ(options_now(), kDeterministic | kNoFallback);
  EXPECT_EQ(result_of(tenon_autocast_get_upcast, device), 0U);
  refused(tenon_call_options_push(TENON_CALL_FALLBACK, 0), {"`on`", "0x20000"});
  refused(tenon_call_options_push(0, 1), {"`off`", "0x1"});
  refused(tenon_call_options_push(kTf32, kAllOptions), {"`off`", "in both"});
  refused(tenon_call_options_get(nullptr), {"`options`"});
  ok(tenon_autocast_pop());
  EXPECT_EQ(options_now(), kDeterministic | kTf32);
  for (int i = 0; i < 3; ++i) ok(tenon_autocast_pop());
  EXPECT_EQ(options_now(), 0U);
}

SIM_TEST(CallOptions, OnlyASnapshotCarriesThemToAnotherThread) {
  with_options(kTf32, [] {
    tenon_autocast_snapshot* snapshot = nullptr;
    ok(tenon_autocast_snapshot_create(&snapshot));
    std::thread([&] {
      EXPECT_EQ(options_now(), 0U);
      ok(tenon_call_options_push(kNoFallback, 0));
      ok(tenon_autocast_push_snapshot(snapshot));
      EXPECT_EQ(options_now(), kTf32);
    }).join();
    ok(tenon_autocast_snapshot_release(snapshot));
  });
}

SIM_TEST(CallOptions, ArePartOfTheSignature) {
  Words prepared;
  Words ran;
  define_kernel(
      {.op = "test::op", .prepare = noting_options(prepared), .run = noting_options(ran)});
  tenon_op* op = define_op("test::op", {});
  const Words sequence = {0, kTf32, kAllOptions, kTf32, 0};
  for (const uint32_t on : sequence) with_options(on, [&] { ok(call(op, stream, {})); });
  EXPECT_EQ(prepared, (Words{0, kTf32, kAllOptions}));
  EXPECT_EQ(ran, sequence);
}

// On `minimal` the outer call falls back to the host.
SIM_TEST(CallOptions, ReachNestedCallsAndAReplayKeepsThoseOfItsCapture, "graph=off", "minimal:0") {
  Words inner_flags;
  tenon_op* inner = define_op("test::inner", {});
  tenon_op* outer = define_op("test::outer", {});
  define_kernel({.op = "test::inner", .run = noting_options(inner_flags)});
  for (const char* type : {"sim", "host"}) {
    define_kernel({.op = "test::outer", .device_type = type, .run = [&](const tenon_call& own) {
                     return call(inner, own.stream, {});
                   }});
  }
  tenon_graph* graph = nullptr;
  with_options(kTf32, [&] {
    ok(call(outer, stream, {}));
    graph = capture(stream, [&] { ok(call(outer, stream, {})); });
  });
  with_options(kDeterministic | kNoFallback, [&] {
    ok(tenon_graph_launch(graph, stream));
    EXPECT_EQ(options_now(), kDeterministic | kNoFallback);
  });
  ok(call(outer, stream, {}));
  EXPECT_EQ(inner_flags, (Words{kTf32, kTf32, 0}));
}

SIM_TEST(CallOptions, ADeterministicCallPassesOverAKernelWhoseBitsMayVary) {
  Words fast;
  Words steady;
  tenon_op* op = define_op("test::op", {});
  define_kernel({.op = "test::op",
                 .priority = 1,
                 .flags = TENON_KERNEL_NONDETERMINISTIC,
                 .name = "fast",
                 .run = noting_options(fast)});
  // Nor may the host run it.
  with_options(kDeterministic, [&] {
    fails(call(op, stream, {}), TENON_UNSUPPORTED, {"host:0 (fast: its bits may vary"});
  });
  define_kernel({.op = "test::op", .run = noting_options(steady)});
  ok(call(op, stream, {}));
  std::string json;
  with_options(kDeterministic, [&] {
    ok(call(op, stream, {}));
    const auto append = [](void* text, const void* bytes, size_t count) {
      static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
    };
    ok(tenon_op_explain(op, device, nullptr, 0, append, &json));
  });
  EXPECT_EQ(fast, Words{0});
  EXPECT_EQ(steady, Words{kDeterministic});
  const nlohmann::json first = nlohmann::json::parse(json)["candidates"][0];
  EXPECT_EQ(first["verdict"], "declined");
  EXPECT_TRUE(contains(first["reason"].get<std::string>(), "deterministic"));
}

SIM_TEST(CallOptions, WithNoFallbackACallFailsWithTheKernelsReasons) {
  tenon_op* op = define_op("test::op", {});
  define_kernel({.op = "test::op", .device_type = "host"});
  define_kernel(
      {.op = "test::op", .device_type = "sim", .name = "early", .prepare = declining("too odd")});
  ok(call(op, stream, {}));
  with_options(kNoFallback, [&] {
    fails(call(op, stream, {}), TENON_UNSUPPORTED, {"early: too odd", "options forbid"});
    define_kernel(
        {.op = "test::op", .device_type = "sim", .name = "late", .run = declining("busy")});
    fails(call(op, stream, {}), TENON_UNSUPPORTED, {"late: busy", "too odd", "options forbid"});
    ok(call(op, result_of(tenon_stream_default, device_named("host")), {}));
  });
  EXPECT_EQ(fallbacks(device, op), 1U);
}

SIM_TEST(Accepts, NamesTheDevicesOwnKernelAndNeedsNoAddresses) {
  Words ran;
  tenon_op* op = define_op("test::op", {kOut, kIn});
  const tenon_tensor x = view(nullptr, device, TENON_F32, {4});
  const Args args = {arg(x), arg(x)};
  define_kernel({.op = "test::op", .device_type = "host", .run = noting_options(ran)});
  fails(accepts(op, device, args), TENON_DECLINED, {"test::op", "sim:0", "none is registered"});
  define_kernel({.op = "test::op", .priority = 1, .name = "picky", .prepare = declining("no")});
  fails(accepts(op, device, args), TENON_DECLINED, {"picky: no"});

  define_kernel({.op = "test::op",
                 .flags = TENON_KERNEL_DECOMPOSITION | TENON_KERNEL_NONDETERMINISTIC,
                 .name = "own",
                 .run = noting_options(ran)});
  const tenon_kernel* kernel = nullptr;
  ok(accepts(op, device, args));
  ok(accepts(op, device, args, &kernel));
  EXPECT_STREQ(kernel->name, "own");
  EXPECT_NE(kernel->flags & TENON_KERNEL_DECOMPOSITION, 0U);
  with_options(kDeterministic,
               [&] { fails(accepts(op, device, args), TENON_DECLINED, {"own: its bits"}); });
  EXPECT_TRUE(ran.empty());
  EXPECT_EQ(fallbacks(device), 0U);
}

SIM_TEST(Accepts, ACallWithNoWorkNeedsNoKernel) {
  const tenon_tensor empty = view(nullptr, device, TENON_F32, {0});
  const tenon_kernel stale{};
  const tenon_kernel* kernel = &stale;
  ok(accepts(define_op("test::op", {kOut}), device, {arg(empty)}, &kernel));
  EXPECT_EQ(kernel, nullptr);
}

SIM_TEST(Accepts, AWrongCallOrAFailingKernelIsNoMereRefusal) {
  tenon_op* op = define_op("test::op", {kOut}, [](const tenon_call& call, tenon_inference&) {
    return call.args[0].as.tensor->rank == 1 ? TENON_OK : tenon_fail(TENON_INVALID_ARGUMENT, "odd");
  });
  define_kernel(
      {.op = "test::op", .prepare = [](auto&) { return tenon_fail(TENON_FAILED, "bad"); }});
  const tenon_tensor vector = view(nullptr, device, TENON_F32, {2});
  const tenon_tensor matrix = view(nullptr, device, TENON_F32, {2, 2});
  fails(accepts(op, device, {arg(vector)}), TENON_FAILED, {"bad"});
  fails(accepts(op, device, {arg(matrix)}), TENON_INVALID_ARGUMENT, {"test::op: odd"});
  refused(accepts(op, device), {"`out`"});
  refused(accepts(op, device, {arg(vector), arg(vector)}), {"`count`"});
  refused(accepts(op, device_named("host"), {arg(vector)}), {"`out`", "host:0"});
  refused(tenon_op_accepts(op, device, nullptr, 1, nullptr), {"`args`"});
  refused(accepts(nullptr, device), {"`op`"});
  refused(accepts(op, nullptr), {"`device`"});
}

}  // namespace
}  // namespace tenon::testing
