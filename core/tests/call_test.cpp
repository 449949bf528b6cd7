// What a kernel is given: its operands, scratch memory and the fault word, on the device or staged
// through the host.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "work.hpp"

namespace tenon::testing {
namespace {

#define WITH_AND_WITHOUT_KERNELS \
  "lazy=on", "lazy=on,kernels=off", "stream=off", "minimal:0", "host:0"

constexpr tenon_param kEdited = {"data", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_OUT};

const tenon_tensor& tensor_at(const tenon_call& call, int index) {
  return *call.args[index].as.tensor;
}

// out[i] = in[n - 1 - i] on the host, in an order that goes wrong if they overlap.
tenon_op* reverse_op() {
  define_kernel({.op = "test::reverse", .device_type = "host", .run = [](const tenon_call& call) {
                   const tenon_tensor& out = tensor_at(call, 0);
                   const tenon_tensor& in = tensor_at(call, 1);
                   for (int64_t i = 0; i < out.shape[0]; ++i) {
                     static_cast<uint32_t*>(out.address)[i * out.strides[0]] =
                         static_cast<uint32_t*>(in.address)[(in.shape[0] - 1 - i) * in.strides[0]];
                   }
                   return TENON_OK;
                 }});
  return define_op("test::reverse", {kOut, kIn});
}

SIM_TEST(Call, TheKernelIsToldItsDeviceStreamAndEveryParameter, "", "stream=off", "profile=npu") {
  int runs = 0;
  tenon_op* op = define_op("test::op", {kOut, {"n", TENON_ARG_INT, TENON_PARAM_OPTIONAL}});
  void* native = config == "stream=off" ? nullptr : result_of(tenon_stream_export, stream);
  const auto inspect = [&](const tenon_call& call, bool running) {
    EXPECT_EQ(call.size, sizeof(tenon_call));
    EXPECT_EQ(call.flags, config == "profile=npu" ? TENON_CALL_COMPUTE_IN_HALF : 0);
    EXPECT_STREQ(call.op, "test::op");
    EXPECT_EQ(call.arg_count, 2);
    EXPECT_EQ(call.args[1].kind, TENON_ARG_NONE);
    EXPECT_EQ(call.device, device);
    EXPECT_EQ(call.device_info->alignment, result_of(tenon_device_describe, device)->alignment);
    EXPECT_EQ(call.native_device, sim.self);
    EXPECT_EQ(call.native_stream, running ? native : nullptr);
    EXPECT_EQ(call.stream, running ? stream : nullptr);
    EXPECT_STREQ(call.host->device_id(call.device), "sim:0");
    EXPECT_STREQ(call.host->device_id(nullptr), "host memory");
    void* scratch = nullptr;
    EXPECT_EQ(call.host->scratch(&call, 4, &scratch) == TENON_OK, running);
    return ++runs, TENON_OK;
  };
  define_kernel({.op = "test::op",
                 .prepare = [&](auto& call) { return inspect(call, false); },
                 .run = [&](auto& call) { return inspect(call, true); }});
  ok(call(op, stream, {arg(upload_tensor(stream, {0}))}));
  EXPECT_EQ(runs, 2);
}

SIM_TEST(Call, AHostScalarIsReadDuringTheCall, WITH_AND_WITHOUT_KERNELS) {
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  alignas(4) char bytes[5];
  for (tenon_device* owner : {static_cast<tenon_device*>(nullptr), device_named("host")}) {
    const float value = 10;
    std::memcpy(bytes + 1, &value, 4);
    ok(add(stream, x, x, view(bytes + 1, owner, TENON_F32, {})));
    std::memset(bytes, 0, sizeof(bytes));
  }
  EXPECT_EQ(download_tensor(stream, x), Floats({21, 22}));
}

SIM_TEST(Call, AddressesNeedNoAlignment, WITH_AND_WITHOUT_KERNELS) {
  const float values[] = {1, 2, 3};
  char* memory = reinterpret_cast<char*>(upload(stream, filled(16, 0xff)));
  ok(tenon_copy(stream, device, memory + 1, nullptr, values, 12));
  const tenon_tensor in = view(memory + 1, device, TENON_F32, {3});
  ok(add(stream, view(memory + 34, device, TENON_F32, {3}, {2}), in, in));
  const Words out = download(stream, memory + 30, 7);
  constexpr uint32_t kGap = UINT32_MAX;
  EXPECT_EQ(out, Words({kGap, 0x40000000, kGap, 0x40800000, kGap, 0x40c00000, kGap}));
}

SIM_TEST(Call, AnOutputMayOverlapAnInputAsIfAllWereReadFirst, WITH_AND_WITHOUT_KERNELS) {
  auto* memory = static_cast<float*>(upload_tensor(stream, {1, 2, 3, 4}).address);
  const tenon_tensor front = view(memory, device, TENON_F32, {3});
  const tenon_tensor apart = upload_tensor(stream, {0, 0, 0});
  ok(add(stream,
         view(static_cast<float*>(upload_tensor(stream, Floats(4)).address) + 1, device, TENON_F32,
              {3}),
         front, apart));  // The same signature, with no overlap.
  ok(add(stream, view(memory + 1, device, TENON_F32, {3}), front, apart));
  EXPECT_EQ(download_floats(stream, memory, 4), Floats({1, 1, 2, 3}));

  const tenon_tensor square = view(memory, device, TENON_F32, {2, 2});
  ok(add(stream, square, square, view(memory, device, TENON_F32, {2, 2}, {1, 2})));
  EXPECT_EQ(download_floats(stream, memory, 4), Floats({2, 3, 3, 6}));

  const tenon_tensor all = view(memory, device, TENON_F32, {4});
  ok(call(reverse_op(), stream, {arg(all), arg(all)}));
  EXPECT_EQ(download_floats(stream, memory, 4), Floats({6, 3, 3, 2}));
}

SIM_TEST(Call, OutputsThatOverlapAreRefusedAndInterleavedOnesAreNot) {
  tenon_op* op = define_op("test::op", {kOut, {"second", TENON_ARG_TENSOR, TENON_PARAM_OUT}});
  define_kernel({.op = "test::op"});
  uint32_t* memory = allocate(stream, kKiB);
  const auto at = [&](int offset, const Ints& shape, const Ints& strides) {
    return view(memory + offset, device, TENON_I32, shape, strides);
  };
  const tenon_tensor far = at(128, {4}, {1});
  ok(call(op, stream, {arg(at(0, {8}, {1})), arg(at(8, {4}, {1}))}));
  ok(call(op, stream, {arg(at(0, {1, 4}, {0, 1})), arg(far)}));
  ok(call(op, stream, {arg(at(0, {4, 2}, {4, 1})), arg(at(2, {4, 2}, {4, 1}))}));
  refused(call(op, stream, {arg(at(0, {8}, {1})), arg(at(4, {4}, {1}))}), {"out", "second"});
  refused(call(op, stream, {arg(at(0, {2}, {0})), arg(far)}), {"out"});
  refused(call(op, stream, {arg(at(0, {3, 3}, {2, 1})), arg(far)}), {"out"});
}

SIM_TEST(Call, AnyDlpackTypeReachesAKernel) {
  int runs = 0;
  tenon_op* op = define_op("test::op", {kOut});
  define_kernel(
      {.op = "test::op", .device_type = "sim", .run = [&](auto&) { return ++runs, TENON_OK; }});
  constexpr tenon_dtype kFp4 = TENON_DTYPE(17, 4, 1);
  uint32_t* memory = allocate(stream, 64);
  ok(call(op, stream, {arg(view(memory, device, kFp4, {3, 5}))}));
  ok(call(op, stream, {arg(view(memory, device, TENON_DTYPE(10, 8, 1), {4}, {2}))}));
  ok(call(op, stream, {arg(view(memory, device, TENON_DTYPE(TENON_CODE_FLOAT, 32, 3), {2}))}));
  refused(call(op, stream, {arg(view(memory, device, kFp4, {4}, {2}))}), {"out", "dense"});
  EXPECT_EQ(runs, 3);
}

SIM_TEST(Call, ScratchIsTheKernelsUntilItsWorkHasRunAndIsThenFreed, ANY_EVENTS) {
  tenon_op* op = define_op("test::op", {kOut, kIn, {"status", TENON_ARG_INT}});
  define_kernel({.op = "test::op", .run = [](const tenon_call& call) {
                   void* scratch[2] = {};
                   for (void*& address : scratch) ok(call.host->scratch(&call, 4, &address));
                   EXPECT_NE(scratch[0], scratch[1]);
                   EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch[1]) % call.device_info->alignment,
                             0);
                   ok(copy(call.stream, scratch[0], tensor_at(call, 1).address, 4));
                   ok(tenon_fill(call.stream, scratch[1], 0, 4));
                   ok(copy(call.stream, tensor_at(call, 0).address, scratch[0], 4));
                   return static_cast<tenon_status>(call.args[2].as.integer);
                 }});
  const tenon_tensor in = upload_tensor(stream, {3});
  const tenon_tensor out = upload_tensor(stream, {0});
  sim.hold(stream);
  const uint64_t used = stats(device).used_bytes;
  ok(call(op, stream, {arg(out), arg(in), int_arg(TENON_OK)}));
  EXPECT_EQ(sim.blocks(), 0);
  EXPECT_EQ(download_tensor(stream, out), Floats({3}));
  fails(call(op, stream, {arg(out), arg(in), int_arg(TENON_FAILED)}), TENON_FAILED);
  sync(stream);
  EXPECT_EQ(stats(device).used_bytes, used);
}

SIM_TEST(Call, AFaultIsReportedOnceByTheSynchronizeOfItsStream, ALL_KINDS) {
  tenon_op* op = faulting_op(nullptr);
  tenon_stream* other = new_stream(device);
  const tenon_tensor out = upload_tensor(stream, {0});
  const auto step = [&] { ok(call(op, stream, {arg(out)})); };
  for (int i = 0; i < 2; ++i) {
    step();
    sync(other);
    fails(tenon_stream_synchronize(stream), TENON_KERNEL_FAULT, {"test::fault", "the data is bad"});
    sync(stream);
  }
  step();
  fails(tenon_device_synchronize(device), TENON_KERNEL_FAULT, {"test::fault"});
  sync(stream);

  tenon_graph* graph = capture(stream, [&] { step(), step(); });
  sync(stream);
  for (tenon_stream* on : {other, stream, other}) {
    ok(tenon_graph_launch(graph, on));
    fails(tenon_stream_synchronize(on), TENON_KERNEL_FAULT, {"test::fault"});
    sync(stream);
    sync(other);
  }
}

SIM_TEST(Fallback, AFaultOnTheHostIsReportedByTheDevicesStream, "", "minimal:0") {
  ok(call(faulting_op("host"), stream, {arg(upload_tensor(stream, {0}))}));
  fails(tenon_stream_synchronize(stream), TENON_KERNEL_FAULT, {"test::fault"});
  sync(stream);
  ok(tenon_device_synchronize(device_named("host")));
}

SIM_TEST(Fallback, StagesListsAndEditedTensorsAndKeepsAliases, "lazy=on", "profile=npu",
         "minimal:0") {
  tenon_op* op =
      define_op("test::op", {kEdited,
                             {"same", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_IN_PLACE},
                             {"absent", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_OPTIONAL},
                             {"ins", TENON_ARG_TENSORS, TENON_PARAM_IN},
                             {"outs", TENON_ARG_TENSORS, TENON_PARAM_OUT}});
  define_kernel({.op = "test::op", .device_type = "host", .run = [&](const tenon_call& call) {
                   EXPECT_NE(call.flags & TENON_CALL_FALLBACK, 0);
                   EXPECT_EQ(result_of(tenon_stream_device, call.stream), call.device);
                   EXPECT_EQ(call.native_stream, nullptr);
                   EXPECT_STREQ(tenon_device_id(call.device), "host:0");
                   EXPECT_EQ(tensor_at(call, 0).address, tensor_at(call, 1).address);
                   EXPECT_EQ(call.args[2].kind, TENON_ARG_NONE);
                   for (uint32_t i = 0; i < 2; ++i) {
                     const tenon_tensor& in = call.args[3].as.tensor[i];
                     EXPECT_EQ(in.device, call.device);
                     const float value = *static_cast<float*>(in.address);
                     *static_cast<float*>(tensor_at(call, 0).address) += value;
                     *static_cast<float*>(call.args[4].as.tensor[i].address) = -value;
                   }
                   return TENON_OK;
                 }});
  const tenon_tensor data = upload_tensor(stream, {100, 200});
  const tenon_tensor ins[] = {upload_tensor(stream, {1}), upload_tensor(stream, {2})};
  const tenon_tensor outs[] = {upload_tensor(stream, {0}), upload_tensor(stream, {0})};
  ok(call(op, stream,
          {arg(data),
           arg(data),
           {},
           {TENON_ARG_TENSORS, 2, {.tensor = ins}},
           {TENON_ARG_TENSORS, 2, {.tensor = outs}}}));
  EXPECT_EQ(download_tensor(stream, data), Floats({103, 200}));
  EXPECT_EQ(download_tensor(stream, outs[0]), Floats({-1}));
  EXPECT_EQ(download_tensor(stream, outs[1]), Floats({-2}));
}

SIM_TEST(Fallback, NeverWritesAGapThatAnotherStreamMayBeFilling) {
  tenon_stream* other = new_stream(device);
  uint32_t* memory = upload(stream, {0, 0, 0});
  tenon_op* op = define_op("test::op", {kOut});
  define_kernel({.op = "test::op", .device_type = "host", .run = [&](const tenon_call& call) {
                   const tenon_tensor& out = tensor_at(call, 0);
                   for (int i = 0; i < 2; ++i)
                     static_cast<uint32_t*>(out.address)[i * out.strides[0]] = 5;
                   write(other, memory + 1, {7});
                   return tenon_stream_synchronize(other);
                 }});
  sync(stream);
  ok(call(op, stream, {arg(view(memory, device, TENON_I32, {2}, {2}))}));
  EXPECT_EQ(download(stream, memory, 3), Words({5, 7, 5}));
}

SIM_TEST(Fallback, AHostKernelThatFailsLeavesTheOutputAlone) {
  tenon_op* op = define_op("test::op", {kOut});
  define_kernel({.op = "test::op", .device_type = "host", .run = [](const tenon_call& call) {
                   *static_cast<float*>(tensor_at(call, 0).address) = 9;
                   return tenon_fail(TENON_FAILED, "half way");
                 }});
  const tenon_tensor out = upload_tensor(stream, {1});
  fails(call(op, stream, {arg(out)}), TENON_FAILED, {"half way"});
  EXPECT_EQ(download_tensor(stream, out), Floats({1}));
}

STARTUP_TEST(Fallback, IsCountedAndWarnedOfOncePerOperator) {
  start({.fallback = "warn"});
  tenon_op* reverse = reverse_op();
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  const tenon_tensor n = view(upload(stream, {1, 2}), device, TENON_I32, {2});
  ::testing::internal::CaptureStderr();
  ok(add(stream, x, x, x));
  for (int i = 0; i < 3; ++i) ok(add(stream, n, n, n));
  run_threads(1, [&](int) { ok(add(stream, n, n, n)); });
  ok(call(reverse, stream, {arg(x), arg(n)}));
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(log, '\n'), 2) << log;
  EXPECT_TRUE(contains(log, "add") && contains(log, "test::reverse") && contains(log, "sim:0"))
      << log;
  EXPECT_EQ(fallbacks(device, add_op()), 4);
  EXPECT_EQ(fallbacks(device), 5);
  EXPECT_EQ(fallbacks(device_named("sim:1")), 0);
}

STARTUP_TEST(Fallback, UnderErrorAMissingKernelIsAnErrorWithTheCause) {
  setenv("TENON_FALLBACK", "error", 1);
  start();
  const tenon_tensor n = view(upload(stream, {1}), device, TENON_I32, {1});
  const auto expect_refusal = [&] {
    fails(add(stream, n, n, n), TENON_UNSUPPORTED, {"add", "sim:0", "only f32", "TENON_FALLBACK"});
  };
  expect_refusal();
  ok(tenon_graph_launch(capture(stream, expect_refusal), stream));
  EXPECT_EQ(download(stream, n.address, 1), Words({1}));
  EXPECT_EQ(fallbacks(device), 0);

  tenon_device* host = device_named("host");
  uint32_t value = 2;
  const tenon_tensor there = view(&value, host, TENON_I32, {1});
  ok(add(new_stream(host), there, there, there));
  EXPECT_EQ(value, 4);
  EXPECT_EQ(fallbacks(host), 0);
}

STARTUP_TEST(Fallback, WithNoHostPluginItIsAnErrorThatSaysSo) {
  start({.disable = "host"});
  const tenon_tensor n = view(upload(stream, {1}), device, TENON_I32, {1});
  fails(add(stream, n, n, n), TENON_UNSUPPORTED, {"add", "host"});
}

SIM_TEST(Call, AKernelMayOpenTheHostWhileAnotherThreadOpensItsSibling, "profile=npu") {
  std::atomic<bool> inside = false;
  define_kernel({.op = "test::opens", .run = [&](const tenon_call&) {
                   inside = true;
                   std::this_thread::sleep_for(
                       std::chrono::milliseconds(100));  // Invites the clash.
                   tenon_device* host = nullptr;
                   return tenon_device_get("host", &host);
                 }});
  tenon_op* op = define_op("test::opens", {});
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(call(op, stream, {}));
    await([&] { return inside.load(); });
    EXPECT_NE(device_named("sim:1"), device);
  });
}

SIM_TEST(Call, PlansOfCallsThatAKernelMakesAreBoundedToo) {
  static int64_t live = 0;
  const tenon_kernel counted = {
      TENON_SIZED(tenon_kernel),
      .op = "test::inner",
      .op_version = 1,
      .prepare = [](void*, const tenon_call*, void**) -> tenon_status { return ++live, TENON_OK; },
      .run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_OK; },
      .release = [](void*, void*) { --live; }};
  ok(tenon_kernel_register(&counted));
  tenon_op* inner = define_op("test::inner", {{"n", TENON_ARG_INT}});
  int64_t next = 0;
  define_kernel({.op = "test::outer", .run = [&](const tenon_call& outer) {
                   return call(inner, outer.stream, {int_arg(++next)});
                 }});
  tenon_op* op = define_op("test::outer", {});
  for (int i = 0; i < 20000; ++i) ok(call(op, stream, {}));
  EXPECT_LE(live, 16384);
}

}  // namespace
}  // namespace tenon::testing
