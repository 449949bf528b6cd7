// Two plugins that are not thread-safe: neither is entered under the other's lock.
#include <thread>

#include "framework.hpp"
#include "work.hpp"

namespace tenon::testing {
namespace {

// Its kernel copies the four bytes at `source` on `other` to its output.
tenon_op* fetching_op(const char* type, tenon_device* other, const void* source) {
  const std::string name = std::string("test::fetch_to_") + type;
  define_kernel({.op = name.c_str(), .device_type = type, .run = [=](const tenon_call& call) {
                   return tenon_copy(call.stream, call.device, call.args[0].as.tensor->address,
                                     other, source, 4);
                 }});
  return define_op(name.c_str(), {kOut});
}

SIM_TEST(LockOrder, KernelsOfTwoPluginsMayCopyFromEachOther, "thread_safe=off") {
  tenon_device* minimal = device_named("minimal:0");
  tenon_stream* streams[] = {stream, new_stream(minimal)};
  const uint32_t* sources[] = {upload(streams[0], {1}), upload(streams[1], {2})};
  sync(stream);
  tenon_op* ops[] = {fetching_op("sim", minimal, sources[1]),
                     fetching_op("minimal", device, sources[0])};
  run_threads(2, [&](int side) {
    const tenon_tensor out = upload_tensor(streams[side], {0});
    for (int round = 0; round < 3000; ++round) ok(call(ops[side], streams[side], {arg(out)}));
    EXPECT_EQ(download(streams[side], out.address, 1)[0], 2 - side);
  });
}

SIM_TEST(LockOrder, AKernelThatWaitsInAnotherPluginHoldsNotItsOwn, "thread_safe=off") {
  tenon_stream* own = new_stream(device_named("minimal:0"));
  define_kernel({.op = "test::wait", .device_type = "minimal", .run = [&](const tenon_call&) {
                   return tenon_stream_synchronize(stream);
                 }});
  tenon_op* op = define_op("test::wait", {});
  void* native = result_of(tenon_stream_export, stream);
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(call(op, own, {}));
    await([&] { return sim.counters().blocked_threads == 1; });
    EXPECT_EQ(download(own, upload(own, {3}), 1), Words({3}));
    ok(sim.control->stall(sim.self, native, TENON_SIM_RUNNING));
  });
}

SIM_TEST(LockOrder, AKernelMayReleaseAWrappedStreamThatAnotherThreadAsksAbout, "thread_safe=off") {
  tenon_stream* wrapped = Framework(sim).wrap(device);
  tenon_event* event = mark(wrapped);
  std::atomic<bool> inside = false;
  define_kernel({.op = "test::release", .run = [&](const tenon_call&) {
                   inside = true;
                   // Nothing shows when the query has reached the plugin's lock.
                   std::this_thread::sleep_for(std::chrono::milliseconds(50));
                   return tenon_stream_release(wrapped);
                 }});
  tenon_op* op = define_op("test::release", {});
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(call(op, stream, {}));
    await([&] { return inside.load(); });
    await([&] { return tenon_event_query(event) == TENON_OK; });
  });
}

SIM_TEST(LockOrder, AKernelsScratchPollsNoOtherPlugin, "thread_safe=off", "profile=npu") {
  tenon_device* minimal = device_named("minimal:0");
  tenon_stream* own = new_stream(minimal);
  uint32_t* shared = allocate(own, 4);
  ok(tenon_memory_record_stream(shared, stream));
  sim.hold(stream);
  ok(tenon_memory_free(shared));
  define_kernel({.op = "test::scratch", .run = [](const tenon_call& call) {
                   void* scratch = nullptr;
                   return call.host->scratch(&call, 8 * kMiB, &scratch);
                 }});
  const uint64_t before = sim.calls();
  ok(call(define_op("test::scratch", {}), own, {}));
  EXPECT_EQ(sim.calls(), before);
  sync(stream);
  EXPECT_EQ(stats(minimal).used_bytes, 0) << "a later call cleans up";
}

}  // namespace
}  // namespace tenon::testing
