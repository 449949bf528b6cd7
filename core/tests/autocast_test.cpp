// Autocast's state and policies, and profiler ranges.
#include "work.hpp"

namespace tenon::testing {
namespace {

using State = std::pair<uint32_t, tenon_dtype>;
using Dtypes = std::vector<tenon_dtype>;

State state(tenon_device* device) {
  State result = {9, 9};
  ok(tenon_autocast_get(device, &result.first, &result.second));
  return result;
}

// What becomes of op(out, a, b, kept, dtype?), or nothing if there is no change.
Dtypes resolve(tenon_stream* stream, tenon_autocast_policy policy, tenon_dtype a, tenon_dtype b,
               tenon_dtype asked = TENON_NO_DTYPE) {
  static int defined = 0;
  const std::string name = "test::op" + std::to_string(++defined);
  tenon_op* op = define_op(name.c_str(),
                           {kOut,
                            {"a", TENON_ARG_TENSOR, TENON_PARAM_IN},
                            {"b", TENON_ARG_TENSORS, TENON_PARAM_IN},
                            {"kept", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_NO_AUTOCAST},
                            {"dtype", TENON_ARG_DTYPE, TENON_PARAM_OPTIONAL}},
                           {}, policy);
  tenon_device* device = result_of(tenon_stream_device, stream);
  uint32_t* memory = allocate(stream, 64);
  const tenon_tensor tensors[] = {view(memory, device, a, {2}), view(memory, device, b, {2}),
                                  view(memory, device, TENON_F32, {2})};
  const Args args = {{},
                     arg(tensors[0]),
                     {TENON_ARG_TENSORS, 1, {.tensor = &tensors[1]}},
                     arg(tensors[2]),
                     {TENON_ARG_DTYPE, 0, {.dtype = asked}}};
  Dtypes dtypes(5, 9);
  uint32_t changed = 9;
  ok(tenon_autocast_resolve(op, stream, args.data(), asked == TENON_NO_DTYPE ? 4 : 5, dtypes.data(),
                            &changed));
  return changed == 0 ? Dtypes() : dtypes;
}

SIM_TEST(Autocast, StartsOffWithTheDevicesDefault, "", "autocast=off") {
  EXPECT_EQ(state(device), State(0, config.empty() ? TENON_F16 : TENON_BF16));
  for (const tenon_dtype dtype : {TENON_BF16, TENON_F16}) {
    ok(tenon_autocast_push(device, 1, dtype));
    EXPECT_EQ(state(device), State(1, dtype));
  }
}

SIM_TEST(Autocast, ScopesNestAndKeepTheDtypeInForce) {
  ok(tenon_autocast_push(device, 1, TENON_BF16));
  ok(tenon_autocast_push(device, 0, TENON_NO_DTYPE));
  EXPECT_EQ(state(device), State(0, TENON_BF16));
  ok(tenon_autocast_push(device, 7, TENON_NO_DTYPE));
  for (const State& expected : {State(1, TENON_BF16), State(0, TENON_BF16), State(1, TENON_BF16)}) {
    EXPECT_EQ(state(device), expected);
    ok(tenon_autocast_pop());
  }
  EXPECT_EQ(state(device), State(0, TENON_F16));
  fails(tenon_autocast_pop(), TENON_INVALID_STATE);
}

SIM_TEST(Autocast, ADtypeThatTheDeviceDoesNotListIsRefused, "profile=npu") {
  refused(tenon_autocast_push(device, 1, TENON_BF16), {"dtype", "f16", "bf16"});
  refused(tenon_autocast_push(device, 1, TENON_F32), {"dtype", "f32"});
  EXPECT_EQ(state(device), State(0, TENON_F16));
  fails(tenon_autocast_pop(), TENON_INVALID_STATE);
}

SIM_TEST(Autocast, DepthHasItsStatedLimit) {
  for (int i = 0; i < TENON_MAX_AUTOCAST_DEPTH; ++i) ok(tenon_autocast_push(device, 1, TENON_F16));
  fails(tenon_autocast_push(device, 0, TENON_BF16), TENON_INVALID_STATE, {"4096"});
  EXPECT_EQ(state(device), State(1, TENON_F16));
}

SIM_TEST(Autocast, TheVendorsDtypeFollowsWorkToAnotherThread) {
  tenon_device* other = device_named("minimal");
  ok(tenon_autocast_push(device, 1, TENON_NO_DTYPE));
  EXPECT_EQ(state(device_named("sim:1")), State(1, TENON_F16));
  EXPECT_EQ(state(other), State(0, TENON_BF16));
  tenon_autocast_snapshot* snapshot = nullptr;
  ok(tenon_autocast_snapshot_create(&snapshot));
  ok(tenon_autocast_pop());
  ok(tenon_autocast_push(device, 1, TENON_BF16));
  run_threads(1, [&](int) {
    EXPECT_EQ(state(device), State(0, TENON_F16));
    ok(tenon_autocast_push(other, 1, TENON_F16));
    ok(tenon_autocast_push_snapshot(snapshot));
    ok(tenon_autocast_snapshot_release(snapshot));
    EXPECT_EQ(state(device), State(1, TENON_F16));
    EXPECT_EQ(state(other), State(0, TENON_BF16));
    ok(tenon_autocast_pop());
    EXPECT_EQ(state(device), State(0, TENON_F16));
    EXPECT_EQ(state(other), State(1, TENON_F16));
  });
  EXPECT_EQ(state(device), State(1, TENON_BF16));
}

SIM_TEST(Autocast, EachPolicyChoosesItsCasts) {
  constexpr tenon_dtype kF16 = TENON_F16;
  constexpr tenon_dtype kBf16 = TENON_BF16;
  constexpr tenon_dtype kF32 = TENON_F32;
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_LOWER, kF32, kF32), Dtypes());
  ok(tenon_autocast_push(device, 1, kBf16));
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_UNTOUCHED, kF32, kF16), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_LOWER, kF32, kF16), Dtypes({0, kBf16, kBf16, 0, 0}));
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_LOWER, kBf16, kBf16), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_LOWER, TENON_F64, TENON_I32), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32, kBf16, kF16), Dtypes({0, kF32, kF32, 0, 0}));
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32, kF32, TENON_F64), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32_UNLESS_DTYPE, kF16, kF16),
            Dtypes({0, 0, 0, 0, kF32}));
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32_UNLESS_DTYPE, kF16, kF16, kF16), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32_UNLESS_DTYPE, TENON_F64, TENON_F64), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_FP32_UNLESS_DTYPE, TENON_I32, TENON_I32), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_PROMOTE, kBf16, kF32).at(1), kF32);
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_PROMOTE, kBf16, kF16), Dtypes({0, kF32, kF32, 0, 0}));
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_PROMOTE, kBf16, kBf16), Dtypes());
  EXPECT_EQ(resolve(stream, TENON_AUTOCAST_PROMOTE, kBf16, TENON_F64), Dtypes());
  EXPECT_EQ(resolve(new_stream(device_named("minimal")), TENON_AUTOCAST_LOWER, kF32, kF32),
            Dtypes());
}

SIM_TEST(Autocast, APlainCallAppliesNone) {
  ok(tenon_autocast_push(device, 1, TENON_F16));
  const tenon_tensor x = upload_tensor(stream, {4097});
  ok(add(stream, x, x, x));
  EXPECT_EQ(download_tensor(stream, x), Floats({8194}));
}

SIM_TEST(Range, NestsPerThreadAndDevice, "", "profiler=off") {
  ok(tenon_range_push(device, "outer"));
  ok(tenon_range_push(device, "inner"));
  EXPECT_EQ(sim.counters().open_ranges, config.empty() ? 2 : 0);
  fails(tenon_range_pop(device_named("sim:1")), TENON_INVALID_STATE);
  run_threads(1, [&](int) { fails(tenon_range_pop(device), TENON_INVALID_STATE); });
  ok(tenon_range_pop(device));
  ok(tenon_range_pop(device));
  fails(tenon_range_pop(device), TENON_INVALID_STATE);
  EXPECT_EQ(sim.counters().open_ranges, 0);
}

SIM_TEST(Range, OneThatFailedToOpenIsNotPopped) {
  sim.fail("profiler.push");
  fails(tenon_range_push(device, "range"), TENON_FAILED, {"injected"});
  fails(tenon_range_pop(device), TENON_INVALID_STATE);
}

bool upcasts(tenon_device* device) { return result_of(tenon_autocast_get_upcast, device) != 0; }

SIM_TEST(Upcast, ScopesNestWithThoseOfAutocastAndNeitherChangesTheOther, "1.profile=npu") {
  tenon_device* npu = device_named("sim:1");
  const auto modes = [&] { return std::pair(upcasts(device), upcasts(npu)); };
  const State usual = state(device);
  EXPECT_EQ(modes(), std::pair(true, false));
  ok(tenon_autocast_push_upcast(device, TENON_UPCAST_OFF));
  EXPECT_EQ(state(device), usual);
  EXPECT_TRUE(upcasts(device_named("host")));
  ok(tenon_autocast_push(device, 1, TENON_NO_DTYPE));
  EXPECT_EQ(modes(), std::pair(false, false));
  ok(tenon_autocast_push_upcast(npu, TENON_UPCAST_ON));
  EXPECT_EQ(modes(), std::pair(true, true));
  EXPECT_EQ(state(device).first, 1U);
  ok(tenon_autocast_push_upcast(device, TENON_UPCAST_DEFAULT));
  EXPECT_EQ(modes(), std::pair(true, false));
  refused(tenon_autocast_push_upcast(device, 3), {"upcast"});
  refused(tenon_autocast_get_upcast(device, nullptr), {"enabled"});
  for (int i = 0; i < 3; ++i) ok(tenon_autocast_pop());
  EXPECT_EQ(modes(), std::pair(false, false));
  ok(tenon_autocast_pop());
}

SIM_TEST(Upcast, ACallThatAKernelMakesHasTheModeOfItsOwnCall, "", "graph=off", "minimal:0") {
  std::vector<uint32_t> modes;
  tenon_op* inner = define_op("test::inner", {});
  tenon_op* outer = define_op("test::outer", {});
  define_kernel({.op = "test::inner", .run = [&](const tenon_call& call) {
                   modes.push_back(call.flags & TENON_CALL_COMPUTE_IN_HALF);
                   return TENON_OK;
                 }});
  for (const char* type : {"sim", "host"}) {
    define_kernel({.op = "test::outer", .device_type = type, .run = [&](const tenon_call& own) {
                     return call(inner, own.stream, {});
                   }});
  }
  ok(tenon_graph_launch(capture(stream,
                                [&] {
                                  ok(tenon_autocast_push_upcast(device, TENON_UPCAST_OFF));
                                  ok(call(outer, stream, {}));
                                  ok(tenon_autocast_pop());
                                }),
                        stream));
  ok(call(outer, stream, {}));
  EXPECT_EQ(modes, (std::vector<uint32_t>{TENON_CALL_COMPUTE_IN_HALF, 0}));
}

}  // namespace
}  // namespace tenon::testing
