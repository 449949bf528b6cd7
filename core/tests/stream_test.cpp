// Streams and events, with work held up to see what waits for what.
#include <thread>

#include "work.hpp"

namespace tenon::testing {
namespace {

SIM_TEST(Stream, QueryIsNotReadyWhileWorkIsPendingAndNeverBlocks, ANY_EVENTS, "profile=npu") {
  ok(tenon_stream_query(stream));
  sim.hold(stream);
  EXPECT_EQ(tenon_stream_query(stream), TENON_NOT_READY);
  EXPECT_EQ(sim.blocks(), 0);
  sync(stream);
  ok(tenon_stream_query(stream));
}

SIM_TEST(Stream, WithoutTheTableWorkIsDoneWhenTheCallReturns, "stream=off", "minimal:0") {
  Words result(4);
  ok(tenon_copy(stream, nullptr, result.data(), device, upload(stream, pattern(4, 1)), 16));
  EXPECT_EQ(result, pattern(4, 1));
  ok(tenon_stream_query(stream));
  ok(tenon_event_query(mark(stream)));
}

SIM_TEST(Stream, TheDefaultOneWaitsForNoOtherAndNoneForIt, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  for (const auto& [held, free] : {std::pair(stream, other), std::pair(other, stream)}) {
    sim.hold(held);
    EXPECT_EQ(download(free, upload(free, {5}), 1), Words({5}));
    sim.resume(held);
  }
  EXPECT_EQ(sim.blocks(), 0);
}

SIM_TEST(Stream, AHigherPriorityRunsSooner) {
  tenon_stream* urgent = new_stream(device, 1);
  uint32_t* memory = allocate(stream, 4);
  ok(sim.control->stall(sim.self, nullptr, TENON_SIM_STALL_UNTIL_WAITED));
  ok(tenon_fill(stream, memory, 1, 4));
  for (int i = 0; i < 20; ++i) ok(tenon_fill(urgent, memory, 2, 4));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(download(stream, memory, 1), filled(1, 1));
}

SIM_TEST(Stream, ReleaseDoesNotWaitAndLeavesWorkAndMemoryAlive, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  uint32_t* memory = allocate(other, 16);
  sim.hold(other);
  ok(tenon_fill(other, memory, 7, 16));
  ok(tenon_stream_release(other));
  EXPECT_EQ(sim.blocks(), 0);
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(download(stream, memory, 4), filled(4, 7));
  ok(tenon_memory_free(memory));
}

SIM_TEST(Stream, ReleasedOnesDoNotPileUpInTheDriver, ANY_EVENTS) {
  for (int i = 0; i < 200; ++i) {
    tenon_stream* other = new_stream(device);
    uint32_t* memory = allocate(other, kMiB);
    ok(tenon_fill(other, memory, 1, 4));
    ok(tenon_memory_free(memory));
    sync(other);
    ok(tenon_stream_release(other));
  }
  EXPECT_LT(sim.counters().streams, 10);
  EXPECT_LT(sim.counters().memory_bytes, 64 * kMiB);
}

SIM_TEST(Stream, PastTheDevicesLimitStreamsShareQueues, "queues=2,lazy=on", "profile=npu,lazy=on") {
  uint32_t* memory = upload(stream, counting(0, 9));
  tenon_stream* last = stream;
  for (int i = 0; i < 8; ++i) {
    tenon_stream* next = new_stream(device);
    order(last, next);
    ok(copy(next, memory + i + 1, memory + i, 4));
    if (i % 2 == 1) ok(tenon_stream_release(last));
    last = next;
  }
  EXPECT_EQ(download(last, memory, 9), Words(9, 0));
  EXPECT_LE(sim.counters().streams, result_of(tenon_device_describe, device)->max_queues);
}

STARTUP_TEST(Stream, OneThatTheDriverFailedToDestroyStillCountsTowardTheLimit, "queues=2") {
  start({.log = "error"});
  sim.fail("stream.destroy");
  ok(tenon_stream_release(new_stream(device)));
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.counters().faults_injected, 1);
  sync(new_stream(device));
}

SIM_TEST(Stream, TheDefaultOneIsAlwaysTheSameAndCannotBeReleased) {
  EXPECT_EQ(result_of(tenon_stream_default, device), stream);
  EXPECT_EQ(result_of(tenon_stream_device, stream), device);
  refused(tenon_stream_release(stream), {"stream", "default"});
  sync(stream);
}

SIM_TEST(Stream, OneThatTheCoreLendsToAKernelCannotBeReleased) {
  int refusals = 0;
  for (const char* type : {"host", "sim"}) {
    tenon_op* op = define_op(type, {});
    define_kernel({.op = type, .device_type = type, .run = [&](const tenon_call& running) {
                     if (running.stream == stream) return TENON_OK;
                     refused(tenon_stream_release(running.stream), {"stream", "Tenon's own"});
                     ++refusals;
                     return TENON_OK;
                   }});
    ok(tenon_graph_launch(capture(stream, [&] { ok(call(op, stream, {})); }), stream));
  }
  EXPECT_EQ(refusals, 2) << "a fallback's stream, and the one that a graph is built on";
}

SIM_TEST(Stream, TheCurrentOneIsPerThreadAndDeviceAndEndsWithItsRelease) {
  tenon_device* second = device_named("sim:1");
  tenon_stream* other = new_stream(device);
  EXPECT_EQ(result_of(tenon_stream_current, device), stream);
  ok(tenon_stream_set_current(other));
  EXPECT_EQ(result_of(tenon_stream_current, device), other);
  EXPECT_EQ(result_of(tenon_stream_current, second), result_of(tenon_stream_default, second));
  run_threads(1, [&](int) {
    EXPECT_EQ(result_of(tenon_stream_current, device), stream);
    ok(tenon_stream_release(other));
  });
  new_stream(device);
  EXPECT_EQ(result_of(tenon_stream_current, device), stream);
}

SIM_TEST(Stream, DeviceSynchronizeWaitsForAllButThoseThatCapture, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  tenon_stream* capturing = new_stream(device);
  ok(tenon_capture_begin(capturing, 0));
  sim.hold(stream);
  sim.hold(other);
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(sim.counters().pending_work, 0);
  EXPECT_EQ(result_of(tenon_capture_active, capturing), 1);
}

SIM_TEST(Stream, AThreadThatWaitsForOneHoldsUpNoOtherCall, NATIVE_EVENTS) {
  tenon_stream* other = new_stream(device);
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  tenon_event* event = mark(stream);
  run_threads(4, [&](int thread) {
    if (thread == 0) return sync(stream);
    if (thread == 1) return ok(tenon_event_synchronize(event));
    if (thread == 2) return ok(tenon_device_synchronize(device));
    await([&] { return sim.counters().blocked_threads == 3; });
    EXPECT_EQ(tenon_stream_query(stream), TENON_NOT_READY);
    EXPECT_EQ(tenon_event_query(event), TENON_NOT_READY);
    ok(tenon_memory_free(allocate(stream, 64)));
    ok(tenon_stream_release(new_stream(device)));
    EXPECT_EQ(download(other, upload(other, {1}), 1), Words({1}));
    sim.resume(stream);
  });
}

SIM_TEST(Event, OneNeverRecordedIsComplete, ANY_EVENTS, "stream=off") {
  tenon_event* event = new_event(device);
  ok(tenon_event_query(event));
  ok(tenon_event_synchronize(event));
  ok(tenon_stream_wait_event(stream, event));
  ok(tenon_stream_query(stream));
}

SIM_TEST(Event, IsPendingUntilTheWorkBeforeItIsDone, ANY_EVENTS, "profile=npu") {
  sim.hold(stream);
  tenon_event* event = mark(stream);
  EXPECT_EQ(tenon_event_query(event), TENON_NOT_READY);
  EXPECT_EQ(sim.blocks(), 0);
  ok(tenon_event_synchronize(event));
  EXPECT_EQ(sim.blocks(), 1);
  ok(tenon_event_query(event));
}

SIM_TEST(Event, OnceCompleteItStaysSoWhateverIsQueuedLater, ANY_EVENTS) {
  tenon_event* event = new_event(device);
  for (const bool by_event : {true, false}) {
    ok(tenon_event_record(event, stream));
    ok(by_event ? tenon_event_synchronize(event) : tenon_stream_synchronize(stream));
    sim.hold(stream);
    ok(tenon_event_query(event));
    ok(tenon_event_synchronize(event));
    ok(tenon_stream_wait_event(new_stream(device), event));
    ok(tenon_event_record(event, stream));
    EXPECT_EQ(tenon_event_query(event), TENON_NOT_READY);
    sim.resume(stream);
  }
  EXPECT_EQ(sim.blocks(), 0);
}

SIM_TEST(Order, WaitBindsToTheRecordInForce, NATIVE_EVENTS) {
  tenon_stream* a = new_stream(device);
  tenon_stream* b = new_stream(device);
  tenon_stream* c = new_stream(device);
  uint32_t* memory = upload(a, {0, 0});
  sync(a);
  sim.hold(a);
  ok(tenon_fill(a, memory, 1, 4));
  tenon_event* event = mark(a);
  ok(tenon_stream_wait_event(b, event));
  ok(copy(b, memory + 1, memory, 4));
  ok(tenon_event_record(event, c));
  ok(tenon_event_synchronize(event));
  EXPECT_EQ(tenon_stream_query(b), TENON_NOT_READY);
  EXPECT_EQ(sim.blocks(), 0);
  EXPECT_EQ(download(b, memory, 2), filled(2, 1));
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, ACompleteOneIsNotRecycledBeforeItsWaitersHaveRun, "rerecord=off") {
  tenon_stream* waiter = new_stream(device);
  sim.hold(stream);
  sim.hold(waiter);
  order(stream, waiter);
  sim.resume(stream);
  sync(stream);
  for (int i = 0; i < 100; ++i) {
    ok(tenon_event_release(mark(stream)));
    sync(stream);
  }
  ok(tenon_stream_release(waiter));
  for (int i = 0; i < 100; ++i) ok(tenon_event_release(mark(stream)));
  EXPECT_EQ(sim.blocks(), 0);
}

SIM_TEST(Event, WaitsHoldAfterItIsReleased, NATIVE_EVENTS) {
  tenon_stream* other = new_stream(device);
  sim.hold(stream);
  order(stream, other);
  tenon_event* next = mark(new_stream(device));
  ok(tenon_event_synchronize(next));
  EXPECT_EQ(sim.blocks(), 0);
  sync(other);
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, OutlivesTheStreamThatItWasRecordedOn, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  sim.hold(other);
  tenon_event* event = mark(other);
  ok(tenon_stream_release(other));
  new_stream(device);
  EXPECT_EQ(tenon_event_query(event), TENON_NOT_READY);
  ok(tenon_event_synchronize(event));
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, NativeOnesArePooled, NATIVE_EVENTS) {
  tenon_stream* other = new_stream(device);
  for (int i = 0; i < 500; ++i) {
    order(stream, other);
    sync(other);
  }
  EXPECT_LT(sim.calls("event.create"), 50);
}

SIM_TEST(Event, ThePoolShrinksAgainAndDestroysNoneThatIsPending, NATIVE_EVENTS) {
  tenon_stream* other = new_stream(device);
  sim.hold(stream);
  std::vector<tenon_event*> events(1200);
  for (tenon_event*& event : events) ok(tenon_stream_wait_event(other, event = mark(stream)));
  for (tenon_event* event : events) ok(tenon_event_release(event));
  EXPECT_EQ(sim.blocks(), 0);
  ok(tenon_device_synchronize(device));
  EXPECT_LT(sim.counters().events, 1100);
}

SIM_TEST(Event, EmulatedWaitsAreFreeOnOneStreamAndBlockAcrossTwo, "event=off") {
  sim.hold(stream);
  order(stream, stream);
  EXPECT_EQ(sim.blocks(), 0);
  order(stream, new_stream(device));
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, AWaitAcrossDevicesBlocksOnlyIfThePluginCannotQueueIt, "", "rerecord=off",
         "cross_device=off", "1.event=off") {
  tenon_stream* other = new_stream(device_named("sim:1"));
  sim.hold(stream);
  order(stream, other);
  EXPECT_EQ(sim.blocks(), config.empty() || config == "rerecord=off" ? 0 : 1);
  for (int i = 0; i < 20; ++i) ok(tenon_event_release(mark(stream)));
  sync(other);
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, AWaitAcrossVendorsBlocks) {
  sim.hold(stream);
  order(stream, new_stream(device_named("minimal")));
  EXPECT_EQ(sim.blocks(), 1);
}

SIM_TEST(Event, ElapsedIsNotReadyWhileEitherIsPending, NATIVE_EVENTS) {
  tenon_event* done = new_event(device, TENON_EVENT_TIMED);
  tenon_event* pending = new_event(device, TENON_EVENT_TIMED);
  ok(tenon_event_record(done, stream));
  sync(stream);
  sim.hold(stream);
  ok(tenon_event_record(pending, stream));
  int64_t nanoseconds = -7;
  EXPECT_EQ(tenon_event_elapsed(done, pending, &nanoseconds), TENON_NOT_READY);
  EXPECT_EQ(tenon_event_elapsed(pending, done, &nanoseconds), TENON_NOT_READY);
  EXPECT_EQ(nanoseconds, -7);
  EXPECT_EQ(sim.blocks(), 0);
}

SIM_TEST(Event, ElapsedNeedsTwoTimedRecordsOfOneDevice) {
  const auto timed = [](tenon_stream* on) {
    tenon_event* event = new_event(result_of(tenon_stream_device, on), TENON_EVENT_TIMED);
    ok(tenon_event_record(event, on));
    sync(on);
    return event;
  };
  ok(tenon_event_release(mark(stream)));  // Leaves an untimed one in the pool.
  sync(stream);
  tenon_event* start = timed(stream);
  int64_t nanoseconds = -7;
  refused(tenon_event_elapsed(start, mark(stream), &nanoseconds), {"end"});
  refused(tenon_event_elapsed(new_event(device, TENON_EVENT_TIMED), start, &nanoseconds),
          {"start"});
  refused(tenon_event_elapsed(start, timed(new_stream(device_named("sim:1"))), &nanoseconds),
          {"sim:0", "sim:1"});
  EXPECT_EQ(nanoseconds, -7);
  ok(tenon_event_elapsed(start, timed(stream), &nanoseconds));
  EXPECT_GE(nanoseconds, 0);
}

SIM_TEST(Event, MayBeTimedWhileAnotherThreadRecordsIt) {
  tenon_event* event = new_event(device, TENON_EVENT_TIMED);
  ok(tenon_event_record(event, stream));
  run_threads(2, [&](int thread) {
    for (int i = 0; i < 300; ++i) {
      int64_t nanoseconds = 0;
      const tenon_status status = thread == 0 ? tenon_event_record(event, stream)
                                              : tenon_event_elapsed(event, event, &nanoseconds);
      if (status != TENON_NOT_READY) ok(status);
      std::this_thread::yield();
    }
  });
}

SIM_TEST(Event, TimingIsUnsupportedWhereTheDeviceHasNone, "timing=off", "event=off", "stream=off") {
  tenon_event* event = nullptr;
  fails(tenon_event_create(device, TENON_EVENT_TIMED, &event), TENON_UNSUPPORTED, {"sim:0"});
  EXPECT_EQ(event, nullptr);
}

SIM_TEST(Event, MayBeReleasedWhileAnotherThreadWaitsForIt) {
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  tenon_event* event = mark(stream);
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(tenon_event_synchronize(event));
    await([&] { return sim.counters().blocked_threads == 1; });
    EXPECT_EQ(tenon_event_release(event), TENON_OK);
    sim.resume(stream);
  });
}

SIM_TEST(Event, MayBeReleasedWhileAStreamOfAnotherVendorBlocksOnIt) {
  tenon_stream* other = new_stream(device_named("host:0"));
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  tenon_event* event = mark(stream);
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(tenon_stream_wait_event(other, event));
    await([&] { return sim.counters().blocked_threads == 1; });
    EXPECT_EQ(tenon_event_release(event), TENON_OK);
    sim.resume(stream);
  });
}

}  // namespace
}  // namespace tenon::testing
