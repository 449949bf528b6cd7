// Capture and replay, native and emulated.
#include <atomic>

#include "work.hpp"

namespace tenon::testing {
namespace {

#define GRAPH_SIMS "lazy=on", "lazy=on,graph=off", "lazy=on,event=off"

SIM_TEST(Graph, CapturedWorkReachesNoStreamUntilItIsLaunched, GRAPH_SIMS, "stream=off") {
  uint32_t* memory = upload(stream, {1});
  sync(stream);
  EXPECT_EQ(result_of(tenon_capture_active, stream), 0);
  tenon_graph* graph = capture(stream, [&] {
    EXPECT_EQ(result_of(tenon_capture_active, stream), 1);
    ok(tenon_fill(stream, memory, 2, 4));
    fails(tenon_stream_query(stream), TENON_INVALID_STATE, {"captur"});
    fails(tenon_stream_synchronize(stream), TENON_INVALID_STATE, {"captur"});
    fails(tenon_capture_begin(stream, 0), TENON_INVALID_STATE, {"captur"});
  });
  EXPECT_EQ(result_of(tenon_capture_active, stream), 0);
  EXPECT_EQ(download(stream, memory, 1), Words({1}));
  ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(download(stream, memory, 1), filled(1, 2));
  fails(tenon_capture_end(stream, &graph), TENON_INVALID_STATE, {"captur"});
}

SIM_TEST(Graph, AnEmptyOneIsLegal, GRAPH_SIMS) {
  tenon_graph* graph = capture(stream, [] {});
  ok(tenon_graph_launch(graph, stream));
  sync(stream);
  ok(tenon_graph_release(graph));
  EXPECT_EQ(sim.calls("graph.launch"), 0);
}

SIM_TEST(Graph, ARefusedCallIsLeftOutAndTheCaptureGoesOn, GRAPH_SIMS) {
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  const tenon_tensor longer = upload_tensor(stream, {1, 2, 3});
  tenon_graph* graph = capture(stream, [&] {
    refused(tenon_fill(stream, x.address, 0, 9), {"to"});
    refused(add(stream, x, x, longer), {"b"});
    ok(add(stream, x, x, x));
  });
  ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(download_tensor(stream, x), Floats({2, 4}));
}

SIM_TEST(Graph, RunsOfDeviceWorkReplayNativelyAroundAFallback) {
  const tenon_tensor x = upload_tensor(stream, {1});
  const tenon_tensor n = view(upload(stream, {1}), device, TENON_I32, {1});
  tenon_graph* graph = capture(stream, [&] {
    for (int i = 0; i < 3; ++i) ok(add(stream, x, x, x));
    ok(add(stream, n, n, n));
    for (int i = 0; i < 3; ++i) ok(add(stream, x, x, x));
  });
  const uint64_t runs = sim.calls("kernel.run");
  for (int i = 0; i < 2; ++i) ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(sim.calls("kernel.run"), runs);
  EXPECT_EQ(sim.calls("graph.launch"), 4);
  EXPECT_EQ(download_tensor(stream, x), Floats({4096}));
  EXPECT_EQ(download(stream, n.address, 1), Words({4}));
  EXPECT_EQ(fallbacks(device), 2);
}

SIM_TEST(Graph, AKernelThatCannotBeCapturedRunsAtEachReplayWithItsAttributes, GRAPH_SIMS) {
  std::string seen;
  tenon_op* op =
      define_op("test::note", {{"text", TENON_ARG_TEXT}, {"list", TENON_ARG_INTS}, kOut});
  define_kernel({.op = "test::note", .flags = TENON_KERNEL_NO_CAPTURE, .run = [&](auto& call) {
                   seen.append(call.args[0].as.text, call.args[0].count);
                   seen += std::to_string(call.args[1].as.integers[1]);
                   return TENON_OK;
                 }});
  const tenon_tensor out = upload_tensor(stream, {0});
  char text[] = "ab";
  int64_t list[] = {1, 2};
  tenon_graph* graph = capture(stream, [&] {
    ok(call(
        op, stream,
        {{TENON_ARG_TEXT, 2, {.text = text}}, {TENON_ARG_INTS, 2, {.integers = list}}, arg(out)}));
  });
  text[0] = 'x';
  list[1] = 9;
  EXPECT_EQ(seen, "");
  for (int i = 0; i < 2; ++i) ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(seen, "ab2ab2");
}

SIM_TEST(Graph, AnotherStreamJoinsByWaitingForACapturedEvent, GRAPH_SIMS, "stream=off") {
  tenon_stream* other = new_stream(device);
  uint32_t* memory = upload(stream, {0, 0, 0});
  tenon_graph* graph = capture(stream, [&] {
    ok(tenon_fill(stream, memory, 1, 4));
    order(stream, other);
    EXPECT_EQ(result_of(tenon_capture_active, other), 1);
    ok(copy(other, memory + 1, memory, 4));
    tenon_graph* early = nullptr;
    fails(tenon_capture_end(other, &early), TENON_INVALID_STATE);
    order(other, stream);
    ok(copy(stream, memory + 2, memory + 1, 4));
  });
  EXPECT_EQ(result_of(tenon_capture_active, other), 0);
  sync(other);
  EXPECT_EQ(download(stream, memory, 3), Words({0, 0, 0}));
  ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(download(stream, memory, 3), filled(3, 1));
}

SIM_TEST(Graph, OtherStreamsRunDuringACapture, GRAPH_SIMS, "profile=npu", "profile=npu,graph=on") {
  uint32_t* memory = upload(stream, {0});
  tenon_graph* graph = capture(stream, [&] {
    for (int i = 0; i < 2; ++i) ok(tenon_fill(stream, memory, 1, 4));
    tenon_stream* other = new_stream(device);
    EXPECT_EQ(download(other, upload(other, {4}), 1), Words({4}));
  });
  ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(download(stream, memory, 1), filled(1, 1));
}

SIM_TEST(Graph, OneCanBeCapturedInAnotherAndThenReleased, GRAPH_SIMS) {
  const tenon_tensor x = upload_tensor(stream, {1});
  const tenon_tensor step = upload_tensor(stream, {10});
  tenon_graph* inner = capture(stream, [&] { ok(add(stream, x, x, step)); });
  tenon_graph* outer = capture(stream, [&] {
    ok(tenon_graph_launch(inner, stream));
    ok(add(stream, x, x, x));
    ok(tenon_graph_launch(inner, stream));
  });
  ok(tenon_graph_release(inner));
  ok(tenon_memory_free(step.address));
  upload_tensor(stream, {-1});
  ok(tenon_graph_launch(outer, stream));
  EXPECT_EQ(download_tensor(stream, x), Floats({32}));
}

SIM_TEST(Graph, LaunchesOnTwoStreamsNeverOverlap, GRAPH_SIMS, "lazy=on,rerecord=off") {
  tenon_stream* other = new_stream(device);
  const tenon_tensor x = upload_tensor(stream, {1});
  sync(stream);
  tenon_graph* graph = capture(stream, [&] {
    for (int i = 0; i < 2; ++i) ok(add(stream, x, x, x));
  });
  ok(tenon_graph_launch(graph, stream));
  ok(tenon_graph_launch(graph, other));
  EXPECT_EQ(download_tensor(other, x), Floats({16}));
}

SIM_TEST(Graph, KeepsFreedMemoryUntilItsLastLaunchHasRun, GRAPH_SIMS) {
  tenon_stream* other = new_stream(device);
  uint32_t* result = allocate(stream, 64);
  uint32_t* before = upload(stream, pattern(8, 1));
  uint32_t* pinned = allocate_pinned(device, 32);
  std::fill_n(pinned, 8, 7);
  tenon_graph* graph = capture(stream, [&] {
    uint32_t* during = allocate(stream, 32);
    ok(copy(stream, during, before, 32));
    ok(tenon_memory_free(before));
    ok(copy(stream, result, during, 32));
    ok(tenon_copy(stream, device, result + 8, nullptr, pinned, 32));
    ok(tenon_memory_free(during));
  });
  ok(tenon_memory_free(pinned));
  const auto scribble = [&] {
    for (int i = 0; i < 8; ++i) {
      ok(tenon_fill(stream, allocate(stream, 32), 9, 32));
      std::fill_n(allocate_pinned(device, 32), 8, 9);
    }
    sync(stream);
  };
  scribble();
  ok(tenon_memory_trim(device));
  sim.hold(other);
  ok(tenon_graph_launch(graph, other));
  ok(tenon_graph_release(graph));
  scribble();
  EXPECT_EQ(sim.blocks(), 0);
  Words expected = pattern(8, 1);
  expected.resize(16, 7);
  EXPECT_EQ(download(other, result, 16), expected);
}

SIM_TEST(Graph, AFreeDuringCaptureDoesNotHandOutWhatEarlierReplayStepsRead, GRAPH_SIMS) {
  uint32_t* result = allocate(stream, 4);
  uint32_t* constant = upload(stream, {5});
  tenon_graph* graph = capture(stream, [&] {
    ok(copy(stream, result, constant, 4));
    ok(tenon_memory_free(constant));
    ok(tenon_fill(stream, allocate(stream, 4), 9, 4));
  });
  for (int i = 0; i < 2; ++i) ok(tenon_graph_launch(graph, stream));
  EXPECT_EQ(download(stream, result, 1), Words({5}));
}

SIM_TEST(Graph, ACaptureDoesNotReuseItsOwnBlockOnceAnotherGraphHasIt, GRAPH_SIMS, "host:0") {
  tenon_stream* other = new_stream(device);
  tenon_graph* borrower = nullptr;
  uint32_t* later = nullptr;
  tenon_graph* owner = capture(stream, [&] {
    uint32_t* lent = allocate(stream, 4);
    borrower = capture(other, [&] { ok(tenon_fill(other, lent, 1, 4)); });
    ok(tenon_memory_free(lent));
    later = allocate(stream, 4);
    ok(tenon_fill(stream, later, 2, 4));
  });
  ok(tenon_graph_launch(owner, stream));
  ok(tenon_graph_launch(borrower, stream));
  EXPECT_EQ(download(stream, later, 1), filled(1, 2));
}

SIM_TEST(Graph, TwoShareMemoryAndScratchAndOneIsReleased, GRAPH_SIMS) {
  tenon_op* op = scratch_op();
  const tenon_tensor in = upload_tensor(stream, {3});
  const tenon_tensor out = upload_tensor(stream, {0});
  const auto step = [&] {
    for (int i = 0; i < 2; ++i) ok(call(op, stream, {arg(out), arg(in)}));
  };
  tenon_graph* first = capture(stream, step);
  tenon_graph* second = capture(stream, step);
  ok(tenon_memory_free(in.address));
  ok(tenon_graph_launch(first, stream));
  ok(tenon_graph_release(first));
  ok(tenon_fill(stream, out.address, 0, 4));
  ok(tenon_memory_trim(device));
  std::vector<uint32_t*> bystanders;
  bystanders.reserve(8);
  for (int i = 0; i < 8; ++i) bystanders.push_back(upload(stream, {8}));
  ok(tenon_graph_launch(second, stream));
  EXPECT_EQ(download_tensor(stream, out), Floats({3}));
  for (uint32_t* memory : bystanders) EXPECT_EQ(download(stream, memory, 1), Words({8}));
}

SIM_TEST(Graph, NothingLeaksHoweverACaptureEnds) {
  for (const std::string_view end : {"release", "abandon", "release the stream", "graph.begin",
                                     "stream.fill", "kernel.run", "graph.end"}) {
    SCOPED_TRACE(end);
    tenon_stream* own = new_stream(device);
    const Program program(device);
    ok(tenon_capture_begin(own, 0));
    uint32_t* memory = allocate(own, kKiB);
    const tenon_tensor x = view(memory, device, TENON_F32, {4});
    write(own, memory, pattern(4, 1));
    ok(tenon_fill(own, memory, 0, kKiB));
    ok(add(own, x, x, x));
    ok(program.iota(own, memory, 1, kBlock));
    ok(tenon_program_release(program.handle));

    tenon_graph* graph = nullptr;
    if (contains(end, ".")) sim.fail(end.data());  // NOLINT(*-stringview-data-usage): a literal.
    if (end != "release the stream") {
      // Where the plugin cannot capture, the core may fail or may repeat the calls itself.
      const tenon_status status = tenon_capture_end(own, end == "abandon" ? nullptr : &graph);
      if (status != TENON_OK) fails(status, TENON_FAILED, {"injected", end});
      EXPECT_EQ(graph == nullptr, status != TENON_OK || end == "abandon");
      EXPECT_EQ(result_of(tenon_capture_active, own), 0);
      ok(tenon_fill(own, memory, 3, 4));
      if (graph != nullptr) ok(tenon_graph_launch(graph, own));
      EXPECT_EQ(download(own, memory, 1), graph != nullptr ? Words({1}) : filled(1, 3));
    }
    ok(tenon_memory_free(memory));
    ok(tenon_graph_release(graph));
    ok(tenon_stream_release(own));
    ok(tenon_device_synchronize(device));
    ok(tenon_memory_trim(device));
    EXPECT_EQ(stats(device).used_bytes, 0);
    EXPECT_EQ(sim.counters().graphs, 0);
    EXPECT_EQ(sim.counters().modules, 0);
    EXPECT_EQ(sim.counters().buffers, 0);
  }
  EXPECT_EQ(sim.counters().faults_injected, 4);
}

SIM_TEST(Graph, ReleasingTheFirstStreamFreesThoseThatJoined, GRAPH_SIMS) {
  tenon_stream* first = new_stream(device);
  ok(tenon_capture_begin(first, 0));
  order(first, stream);
  ok(tenon_stream_release(first));
  EXPECT_EQ(result_of(tenon_capture_active, stream), 0);
  EXPECT_EQ(download(stream, upload(stream, {1}), 1), Words({1}));
}

SIM_TEST(Graph, ThreadsCaptureAndLaunchSideBySide, "", "graph=off", "thread_safe=off") {
  const tenon_tensor total = upload_tensor(stream, {0});
  const tenon_tensor one = upload_tensor(stream, {1});
  sync(stream);
  tenon_graph* shared = capture(stream, [&] {
    for (int i = 0; i < 2; ++i) ok(add(stream, total, total, one));
  });
  run_threads(4, [&](int) {
    tenon_stream* own = new_stream(device);
    for (int i = 0; i < 10; ++i) {
      const tenon_tensor x = upload_tensor(own, {1});
      tenon_graph* graph = capture(own, [&] {
        for (int j = 0; j < 2; ++j) ok(add(own, x, x, one));
      });
      ok(tenon_graph_launch(graph, own));
      ok(tenon_graph_release(graph));
      ok(tenon_graph_launch(shared, own));
      EXPECT_EQ(download_tensor(own, x), Floats({3}));
    }
  });
  EXPECT_EQ(download_tensor(stream, total), Floats({80}));
}

SIM_TEST(Graph, AKernelThatHoldsTheDeviceDoesNotWaitForALaunchThatNeedsIt, "thread_safe=off") {
  uint32_t* memory = allocate(stream, 4);
  tenon_graph* graph = capture(stream, [&] { ok(tenon_fill(stream, memory, 1, 4)); });
  tenon_stream* other = new_stream(device);
  std::atomic<bool> inside = false;
  tenon_op* op = define_op("test::launch", {});
  define_kernel({.op = "test::launch", .run = [&](const tenon_call& running) {
                   ok(tenon_graph_launch(graph, running.stream));
                   inside = true;
                   tenon_status status = TENON_OK;
                   await([&] { return (status = tenon_graph_launch(graph, running.stream)) != 0; });
                   return status;
                 }});
  run_threads(2, [&](int thread) {
    if (thread == 0) return fails(call(op, stream, {}), TENON_INVALID_STATE, {"another thread"});
    await([&] { return inside.load(); });
    ok(tenon_graph_launch(graph, other));
  });
  EXPECT_EQ(download(other, memory, 1), filled(1, 1));
}

SIM_TEST(Graph, CapturingOverAndOverHoldsNoMoreMemoryEventsOrStreams, GRAPH_SIMS) {
  const tenon_tensor x = upload_tensor(stream, {1});
  const tenon_tensor y = upload_tensor(stream, {0});
  tenon_op* op = scratch_op();
  tenon_event* done = new_event(device);
  for (int round = 0; round < 100; ++round) {
    tenon_graph* graph = capture(stream, [&] { ok(call(op, stream, {arg(y), arg(x)})); });
    ok(tenon_graph_launch(graph, stream));
    ok(tenon_graph_release(graph));
    ok(tenon_event_record(done, stream));
    ok(tenon_event_synchronize(done));
  }
  EXPECT_LE(sim.counters().events, 10);
  EXPECT_LE(sim.counters().memory_bytes, 8 * kMiB);
}

SIM_TEST(Graph, ALiveGraphTakesNoQueueFromTheUser, "queues=2") {
  uint32_t* memory = allocate(stream, 4);
  tenon_graph* graph = capture(stream, [&] { ok(tenon_fill(stream, memory, 1, 4)); });
  tenon_stream* other = new_stream(device);
  EXPECT_NE(result_of(tenon_stream_export, other), result_of(tenon_stream_export, stream));
  ok(tenon_graph_launch(graph, other));
  EXPECT_EQ(download(other, memory, 1), filled(1, 1));
  EXPECT_EQ(sim.calls("graph.launch"), 1);
}

SIM_TEST(Graph, AnEventOfAnEndedCaptureIsRefusedUntilItIsRecordedAgain, GRAPH_SIMS) {
  tenon_event* event = new_event(device);
  capture(stream, [&] { ok(tenon_event_record(event, stream)); });
  tenon_stream* other = new_stream(device);
  fails(tenon_stream_wait_event(other, event), TENON_INVALID_STATE, {"record it again"});
  fails(tenon_event_query(event), TENON_INVALID_STATE, {"capture"});
  ok(tenon_event_record(event, stream));
  ok(tenon_stream_wait_event(other, event));
}

SIM_TEST(Graph, NestsToTheLimitAndRefusesOneLevelMore, "", "minimal:0") {
  uint32_t* word = upload(stream, {0});
  tenon_graph* outermost = capture(stream, [&] { ok(tenon_fill(stream, word, 5, 4)); });
  for (int depth = 1; depth < TENON_MAX_GRAPH_DEPTH; ++depth) {
    tenon_graph* inner = outermost;
    outermost = capture(stream, [&] { ok(tenon_graph_launch(inner, stream)); });
    ok(tenon_graph_release(inner));
  }
  ok(tenon_graph_release(
      capture(stream, [&] { refused(tenon_graph_launch(outermost, stream), {"graph", "256"}); })));
#ifndef __SANITIZE_THREAD__  // Each level holds a lock, and that tool can follow only 64.
  ok(tenon_graph_launch(outermost, stream));
  EXPECT_EQ(download(stream, word, 1), filled(1, 5));
#endif
  ok(tenon_graph_release(outermost));
}

}  // namespace
}  // namespace tenon::testing
