// Tenon as a guest.
#include <atomic>
#include <memory>
#include <thread>

#include "framework.hpp"

namespace tenon::testing {
namespace {

SIM_TEST(Interop, IsUnsupportedWithoutTheTable, "interop=off", "minimal:0") {
  void* native = this;
  tenon_stream* wrapped = nullptr;
  for (const tenon_status status : {tenon_device_export(device, TENON_NATIVE_DEVICE, &native),
                                    tenon_stream_export(stream, &native),
                                    tenon_memory_export(device, allocate(stream, 4), &native),
                                    tenon_device_check_context(device, this),
                                    tenon_stream_wrap(device, nullptr, nullptr, 0, &wrapped),
                                    tenon_memory_wrap(device, this, 4, 0, &native)}) {
    fails(status, TENON_UNSUPPORTED, {"interop"});
  }
  EXPECT_TRUE(native == this && wrapped == nullptr);
}

SIM_TEST(Interop, APluginIsNeverHandedAnEmulatedStream, "stream=off") {
  void* native = nullptr;
  tenon_stream* wrapped = nullptr;
  fails(tenon_stream_export(stream, &native), TENON_UNSUPPORTED);
  fails(tenon_stream_wrap(device, nullptr, nullptr, 0, &wrapped), TENON_UNSUPPORTED);
}

SIM_TEST(Interop, ExportedHandlesAreTheDrivers, "lazy=on") {
  void* context = nullptr;
  ok(tenon_device_export(device, TENON_NATIVE_CONTEXT, &context));
  EXPECT_EQ(context, sim.self);
  refused(tenon_device_export(device, TENON_NATIVE_STREAM, &context), {"kind"});
  ok(tenon_device_check_context(device, context));
  refused(tenon_device_check_context(device_named("sim:1"), context), {"context"});

  uint32_t* memory = upload(stream, {1, 2});
  void* native = nullptr;
  ok(tenon_memory_export(device, memory + 1, &native));
  ok(sim.control->stream->fill(sim.self, result_of(tenon_stream_export, stream), native, 0, 4));
  EXPECT_EQ(download(stream, memory, 2), Words({1, 0}));
}

SIM_TEST(Interop, TheFrameworksAddressesAreOperandsOnItsStream, "lazy=on", "lazy=on,kernels=off") {
  const Framework framework(sim);
  tenon_stream* wrapped = framework.wrap(device);
  EXPECT_EQ(result_of(tenon_stream_export, wrapped), framework.stream);
  const tenon_tensor x = view(framework.allocate(4), device, TENON_F32, {1});
  ok(sim.control->stream->fill(sim.self, framework.stream, x.address, 0, 4));
  ok(add(wrapped, x, x, upload_tensor(wrapped, {5})));
  order(wrapped, stream);
  EXPECT_EQ(download_tensor(stream, x), Floats({5}));
  EXPECT_EQ(pointer_info(x.address).kind, TENON_MEMORY_UNKNOWN);
  refused(tenon_memory_free(x.address), {"address"});
}

SIM_TEST(Interop, ReleasingAWrappedStreamWaitsForItAndThenLeavesItAlone, ANY_EVENTS) {
  const Framework framework(sim);
  tenon_stream* wrapped = framework.wrap(device);
  uint32_t* memory = allocate(wrapped, 4);
  uint32_t* visited = allocate(stream, 4);
  ok(tenon_memory_record_stream(visited, wrapped));
  sim.hold(wrapped);
  tenon_event* event = mark(wrapped);
  ok(tenon_stream_release(wrapped));
  EXPECT_EQ(sim.counters().pending_work, 0);
  EXPECT_EQ(sim.counters().wrapped, 0);
  ok(sim.control->stream->destroy(sim.self, framework.stream));
  ok(tenon_memory_free(memory));
  ok(tenon_memory_free(visited));
  ok(tenon_event_synchronize(event));
  ok(tenon_memory_trim(device));
}

SIM_TEST(Interop, NullWrapsTheDefaultStreamAndJunkIsRefused) {
  tenon_stream* wrapped = nullptr;
  refused(tenon_stream_wrap(device, this, nullptr, 0, &wrapped), {"native"});
  const tenon_scratch_allocator half = {TENON_SIZED(tenon_scratch_allocator)};
  refused(tenon_stream_wrap(device, nullptr, &half, 0, &wrapped), {"scratch"});
  EXPECT_EQ(sim.counters().wrapped, 0);
  ok(tenon_stream_wrap(device, nullptr, nullptr, 0, &wrapped));
  EXPECT_EQ(download(wrapped, upload(wrapped, {1}), 1), Words({1}));
}

SIM_TEST(Interop, WrappedMemoryIsKnownAndStaysTheFrameworks, "", "profile=npu") {
  void* own = nullptr;
  void* native = nullptr;
  void* address = nullptr;
  ok(sim.control->device->allocate(sim.self, 64, &own));
  ok(sim.control->interop->export_native(sim.self, TENON_NATIVE_MEMORY, own, &native));
  refused(tenon_memory_wrap(device, native, 0, 0, &address), {"bytes"});
  ok(tenon_memory_wrap(device, native, 32, 0, &address));
  const auto info = pointer_info(static_cast<char*>(address) + 31);
  EXPECT_TRUE(info.kind == TENON_MEMORY_WRAPPED && info.device == device && info.base == address &&
              info.bytes == 32);
  write(stream, address, pattern(8, 1));
  refused(tenon_memory_record_stream(address, stream),
          {"address"});  // Tenon does not decide its reuse.
  refused(tenon_fill(stream, address, 0, 33), {"to"});
  refused(tenon_memory_free(address), {"address"});
  refused(tenon_memory_unwrap(allocate(stream, 4)), {"address"});
  sync(stream);
  ok(tenon_memory_unwrap(address));
  refused(tenon_memory_unwrap(address), {"address"});
  EXPECT_EQ(pointer_info(address).kind, TENON_MEMORY_UNKNOWN);
  EXPECT_EQ(sim.counters().wrapped, 0);
  EXPECT_EQ(download(stream, own, 8), pattern(8, 1));
}

SIM_TEST(Interop, ScratchComesFromTheFrameworksAllocator) {
  struct Pool {
    void* memory;
    std::string log;
  };
  const Framework framework(sim);
  Pool pool = {framework.allocate(kKiB)};
  tenon_scratch_allocator scratch = {TENON_SIZED(tenon_scratch_allocator), .self = &pool};
  scratch.allocate = [](void* self, uint64_t, void** address) -> tenon_status {
    static_cast<Pool*>(self)->log += 'a';
    *address = static_cast<Pool*>(self)->memory;
    return TENON_OK;
  };
  scratch.free = [](void* self, void*) { static_cast<Pool*>(self)->log += 'f'; };
  tenon_stream* wrapped = framework.wrap(device, &scratch);
  scratch = {};
  const tenon_tensor in = upload_tensor(wrapped, {3});
  const tenon_tensor out = upload_tensor(wrapped, {0});
  sim.hold(wrapped);
  ok(call(scratch_op(), wrapped, {arg(out), arg(in)}));
  EXPECT_EQ(pool.log, "af");
  EXPECT_EQ(sim.blocks(), 0);
  EXPECT_EQ(download_floats(wrapped, pool.memory, 1), Floats({3}));
}

SIM_TEST(Interop, NothingIllegalHappensWhileTheFrameworkCaptures, ANY_EVENTS) {
  const Framework framework(sim);
  tenon_stream* wrapped = framework.wrap(device);
  const Program program(device);
  const tenon_tensor x = upload_tensor(wrapped, {1});
  const tenon_tensor y = upload_tensor(wrapped, {0});
  const tenon_tensor n = view(upload(wrapped, Words(kBlock)), device, TENON_I32, {1});
  uint32_t* visited = allocate(stream, 4);
  ok(tenon_memory_record_stream(visited, wrapped));
  ok(tenon_memory_free(allocate(wrapped, 30 * kMiB)));
  sync(wrapped);

  framework.begin_capture();
  ok(add(wrapped, x, x, x));
  ok(copy(wrapped, y.address, x.address, 4));
  ok(program.iota(wrapped, n.address, 1, kBlock));
  uint32_t word = 0;
  fails(tenon_stream_synchronize(wrapped), TENON_INVALID_STATE, {"captur"});
  fails(tenon_stream_query(wrapped), TENON_INVALID_STATE, {"captur"});
  fails(add(wrapped, n, n, n), TENON_INVALID_STATE, {"captur"});
  fails(tenon_copy(wrapped, nullptr, &word, device, n.address, 4), TENON_INVALID_STATE, {"captur"});
  fails(tenon_copy(wrapped, device, n.address, nullptr, &word, 4), TENON_INVALID_STATE, {"captur"});
  EXPECT_EQ(result_of(tenon_capture_active, wrapped), 0);
  ok(tenon_memory_free(visited));
  ok(tenon_memory_free(allocate(stream, 40 * kMiB)));
  ok(tenon_device_synchronize(device));
  ok(tenon_memory_trim(device));
  framework.end_capture_and_launch(3);
  EXPECT_EQ(download_tensor(wrapped, y), Floats({8}));
  EXPECT_EQ(download(wrapped, n.address, kBlock), counting(1, kBlock));
}

SIM_TEST(Interop, NoEventCrossesTheEdgeOfTheFrameworksGraph, ANY_EVENTS) {
  const Framework framework(sim);
  tenon_stream* wrapped = framework.wrap(device);
  sim.hold(stream);
  tenon_event* outside = mark(stream);
  framework.begin_capture();
  tenon_event* inside = mark(wrapped);
  ok(tenon_stream_wait_event(wrapped, inside));
  fails(tenon_stream_wait_event(wrapped, outside), TENON_INVALID_STATE, {"captur"});
  fails(tenon_stream_wait_event(stream, inside), TENON_INVALID_STATE, {"captur"});
  fails(tenon_event_query(inside), TENON_INVALID_STATE, {"captur"});
  fails(tenon_event_synchronize(inside), TENON_INVALID_STATE, {"captur"});
  ok(tenon_event_release(mark(wrapped)));
  framework.end_capture_and_launch(1);
  ok(tenon_event_record(inside, wrapped));
  ok(tenon_event_synchronize(inside));
}

SIM_TEST(Interop, ScratchInTheFrameworksGraphIsNotHandedOutWhileThatLives) {
  const Framework framework(sim);
  tenon_stream* wrapped = framework.wrap(device);
  const tenon_tensor in = upload_tensor(wrapped, {3});
  const tenon_tensor out = upload_tensor(wrapped, {0});
  sync(wrapped);
  framework.begin_capture();
  ok(call(scratch_op(), wrapped, {arg(out), arg(in)}));
  void* graph = framework.end_capture();
  uint32_t* bystander = upload(wrapped, {8});
  framework.launch(graph);
  EXPECT_EQ(download_tensor(wrapped, out), Floats({3}));
  EXPECT_EQ(download(wrapped, bystander, 1), Words({8}));
}

SIM_TEST(Interop, ATemporaryOfTheOwnersGraphIsNotHandedOutWhileThatLives, "lazy=on") {
  const Framework framework(sim);
  tenon_stream* guest = framework.wrap(device);
  framework.begin_capture();
  void* scratch = nullptr;
  ok(tenon_scratch_allocate(guest, 4, &scratch));
  uint32_t* plain = allocate(guest, 4);
  ok(tenon_fill(guest, scratch, 9, 4));
  ok(tenon_fill(guest, plain, 9, 4));
  ok(tenon_scratch_free(guest, scratch));
  ok(tenon_memory_free(plain));
  void* graph = framework.end_capture();

  uint32_t* first = upload(guest, {1});
  uint32_t* second = upload(guest, {2});
  framework.launch(graph);
  EXPECT_EQ(download(guest, first, 1), Words{1});
  EXPECT_EQ(download(guest, second, 1), Words{2});
}

// Its kernel builds a program in `prepare`, and releases it in `release`.
tenon_op* prepared_iota_op() {
  const tenon_kernel kernel = {
      TENON_SIZED(tenon_kernel),
      .op = "test::iota",
      .op_version = 1,
      .prepare = [](void*, const tenon_call* given, void** state) -> tenon_status {
        *state = new Program(given->device);
        return TENON_OK;
      },
      .run =
          [](void*, void* state, const tenon_call* given) {
            void* out = given->args[0].as.tensor->address;
            return static_cast<Program*>(state)->iota(given->stream, out, 7, kBlock);
          },
      .release =
          [](void*, void* state) {
            const std::unique_ptr<Program> program(static_cast<Program*>(state));
            ok(tenon_program_release(program->handle));
          }};
  ok(tenon_kernel_register(&kernel));
  return define_op("test::iota", {kOut});
}

SIM_TEST(Interop, OnlyKernelsInTheFrameworksGraphOutliveTheirThreadAndStream, "", "lazy=on") {
  const Framework framework(sim);
  tenon_op* iota = prepared_iota_op();
  const tenon_tensor out = view(upload(stream, Words(kBlock)), device, TENON_I32, {kBlock});
  sync(stream);
  const auto call_on_a_thread = [&] {
    tenon_stream* guest = framework.wrap(device);
    std::thread([&] { EXPECT_EQ(call(iota, guest, {arg(out)}), TENON_OK); }).join();
    ok(tenon_stream_release(guest));
  };
  call_on_a_thread();
  ok(tenon_fill(stream, out.address, 0, 4 * uint64_t{kBlock}));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.counters().modules, 0);

  framework.begin_capture();
  call_on_a_thread();
  void* graph = framework.end_capture();
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.counters().modules, 1);
  framework.launch(graph);
  EXPECT_EQ(download(framework.wrap(device), out.address, kBlock), counting(7, kBlock));
}

SIM_TEST(Interop, KernelsAndScratchGoWithTheFrameworksGraph, "", "lazy=on") {
  const Framework framework(sim);
  tenon_stream* guest = framework.wrap(device);
  tenon_op* iota = prepared_iota_op();
  tenon_op* through_scratch = scratch_op();
  const tenon_tensor counted = view(upload(guest, Words(kBlock)), device, TENON_I32, {kBlock});
  const tenon_tensor in = upload_tensor(guest, {3});
  const tenon_tensor out = upload_tensor(guest, {0});
  sync(guest);
  const uint64_t used = stats(device).used_bytes;
  for (int round = 0; round < 20; ++round) {
    framework.begin_capture();
    // The thread's own plans end with it.
    run_threads(1, [&](int) {
      ok(call(iota, guest, {arg(counted)}));
      ok(call(through_scratch, guest, {arg(out), arg(in)}));
    });
    void* graph = framework.end_capture();
    ok(tenon_device_synchronize(device));
    EXPECT_EQ(sim.counters().modules, 1);
    EXPECT_GT(stats(device).used_bytes, used);
    framework.launch(graph);
    framework.destroy(graph);
  }
  EXPECT_EQ(sim.calls("interop.watch_capture"), 20);
  EXPECT_EQ(download(guest, counted.address, kBlock), counting(7, kBlock));
  EXPECT_EQ(download_tensor(guest, out), Floats({3}));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.counters().modules, 0);
  EXPECT_EQ(stats(device).used_bytes, used);
}

SIM_TEST(Interop, ScratchIsKeptWhereThePluginCannotSayWhenAGraphEnds) {
  const Framework framework(sim);
  tenon_stream* guest = framework.wrap(device);
  framework.begin_capture();
  sim.fail("interop.watch_capture", TENON_UNSUPPORTED);
  uint32_t* captured = allocate(guest, 4);
  ok(tenon_memory_free(captured));
  framework.destroy(framework.end_capture());
  ok(tenon_device_synchronize(device));
  EXPECT_NE(allocate(guest, 4), captured);
}

SIM_TEST(Interop, CleanUpLeavesAStreamsEventsAloneWhileItsOwnerCaptures, NATIVE_EVENTS) {
  const Framework framework(sim);
  tenon_stream* guest = framework.wrap(device);
  uint32_t* visited = allocate(stream, 4);
  ok(tenon_memory_record_stream(visited, guest));
  sim.hold(guest, TENON_SIM_STALL_UNTIL_RESUMED);
  ok(tenon_memory_free(visited));
  ok(tenon_event_release(mark(guest)));
  sim.resume(guest);

  framework.begin_capture();
  const uint64_t queries = sim.calls("event.query");
  ok(tenon_memory_free(allocate(guest, 40 * kMiB)));
  ok(tenon_memory_trim(device));
  EXPECT_EQ(sim.calls("event.query"), queries);
  EXPECT_EQ(sim.calls("event.synchronize"), 0);
  framework.destroy(framework.end_capture());
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(stats(device).used_bytes, 256) << "only the word that held the stream is live";
}

SIM_TEST(Interop, ASuspendedStreamIsWaitedForButNeverTouched, ANY_EVENTS, "thread_safe=off") {
  const Framework framework(sim);
  tenon_stream* guest = framework.wrap(device);
  const tenon_tensor out = upload_tensor(guest, {0});
  uint32_t* visited = allocate(stream, 4);
  ok(tenon_memory_record_stream(visited, guest));
  sim.hold(guest);
  ok(call(faulting_op("sim"), guest, {arg(out)}));
  tenon_event* event = mark(guest);
  ok(tenon_stream_suspend(guest));
  fails(tenon_fill(guest, visited, 0, 4), TENON_INVALID_STATE, {"suspended"});
  fails(tenon_stream_suspend(guest), TENON_INVALID_STATE, {"suspended"});
  fails(tenon_device_synchronize(device), TENON_KERNEL_FAULT);
  EXPECT_EQ(sim.counters().pending_work, 0);

  // Any use of the native stream would now be a breach.
  framework.begin_capture();
  const uint64_t asked = sim.calls("interop.is_capturing");
  ok(tenon_memory_free(visited));
  ok(tenon_memory_free(out.address));
  ok(tenon_event_synchronize(event));
  ok(tenon_memory_trim(device));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.calls("interop.is_capturing"), asked);
  framework.destroy(framework.end_capture());

  ok(tenon_stream_resume(guest));
  ok(tenon_stream_resume(guest));
  ok(tenon_stream_suspend(guest));
  EXPECT_EQ(download(guest, upload(guest, {4}), 1), Words({4}));
  ok(tenon_stream_suspend(guest));
  ok(tenon_stream_release(guest));
  refused(tenon_stream_suspend(stream), {"wrapped"});
}

SIM_TEST(Interop, AFaultInTheFrameworksGraphIsNotBlamedOnALaterStream) {
  const Framework framework(sim);
  const tenon_tensor out = upload_tensor(stream, {0});
  tenon_op* faulting = faulting_op("sim");
  tenon_stream* guest = framework.wrap(device);
  framework.begin_capture();
  ok(call(faulting, guest, {arg(out)}));
  void* graph = framework.end_capture();
  ok(tenon_stream_release(guest));
  ok(tenon_device_synchronize(device));

  define_kernel({.op = "test::sound", .run = [](const tenon_call& given) {
                   void* word = nullptr;
                   uint32_t code = 0;
                   return given.host->fault_word(&given, &word, &code);
                 }});
  tenon_stream* later = new_stream(device);
  ok(call(define_op("test::sound", {}), later, {}));
  framework.launch(graph);
  framework.synchronize();
  EXPECT_EQ(tenon_stream_synchronize(later), TENON_OK);
  fails(tenon_device_synchronize(device), TENON_KERNEL_FAULT, {"test::fault"});
}

SIM_TEST(Interop, ATemporaryComesFromTheOwnersAllocatorUnlessOurGraphNeedsIt) {
  struct Lender {
    void* block;
    int out = 0;
  } lender{Framework(sim).allocate(4)};
  const tenon_scratch_allocator allocator = {
      TENON_SIZED(tenon_scratch_allocator), .self = &lender,
      .allocate = [](void* self, uint64_t, void** address) -> tenon_status {
        ++static_cast<Lender*>(self)->out;
        *address = static_cast<Lender*>(self)->block;
        return TENON_OK;
      },
      .free = [](void* self, void*) { --static_cast<Lender*>(self)->out; }};
  tenon_stream* guest = Framework(sim).wrap(device, &allocator);
  void* scratch = nullptr;
  ok(tenon_scratch_allocate(guest, 4, &scratch));
  EXPECT_EQ(scratch, lender.block);
  ok(tenon_scratch_free(guest, scratch));
  refused(tenon_scratch_free(guest, scratch), {"`address`"});
  capture(guest, [&] {
    ok(tenon_scratch_allocate(guest, 4, &scratch));
    EXPECT_EQ(pointer_info(scratch).kind, TENON_MEMORY_DEVICE);
    ok(tenon_scratch_free(guest, scratch));
  });
  EXPECT_EQ(lender.out, 0);
}

SIM_TEST(Interop, AReleasedStreamIsNotTouchedByAThreadThatWalksTheDevice) {
  std::atomic<bool> done = false;
  run_threads(2, [&](int thread) {
    while (thread == 0 && !done) ok(tenon_device_synchronize(device));
    for (int round = 0; thread == 1 && round < 2000; ++round) {
      const Framework framework(sim);
      EXPECT_EQ(tenon_stream_release(framework.wrap(device)), TENON_OK);
      EXPECT_EQ(sim.control->stream->destroy(sim.self, framework.stream), TENON_OK);
    }
    done = true;
  });
}

}  // namespace
}  // namespace tenon::testing
