// The "validate" patch.
#include <gmock/gmock.h>

#include "core/tests/patches/patched.hpp"
#include "tests/support/process.hpp"

namespace tenon::testing {
namespace {

// Runs a program under the patch in a child that exits in the ordinary way, and gives its log.
std::string findings(Rig& rig, const std::function<void()>& program) {
  return stderr_of([&] {
    const int code = code_of_fork([&]() -> int {
      start_patched(rig, "validate", "warn");
      program();
      rig.finish();
      std::exit(::testing::Test::HasFailure() ? 1 : 0);
    });
    EXPECT_EQ(code, 0);
  });
}

void expect_one_finding(const std::string& log, const std::string& pattern) {
  EXPECT_THAT(log, ::testing::MatchesRegex("tenon: error: validate: " + pattern + "[^\n]*\n"));
}

#define VALIDATED_KINDS "lazy=on", "lazy=on,event=off", "minimal:0", "host:0"

STARTUP_TEST(Validate, ACorrectProgramHasNoFinding, VALIDATED_KINDS) {
  EXPECT_EQ(findings(*this,
                     [&] {
                       tenon_stream* other = new_stream(device);
                       for (int round = 0; round < 3; ++round) {
                         const tenon_tensor x = upload_tensor(stream, {1, 2, 3, 4});
                         const tenon_tensor y = upload_tensor(stream, {0, 0, 0, 0});
                         // Both read x, and each writes its own column of y.
                         const tenon_tensor half = view(x.address, device, TENON_F32, {2});
                         const auto column = [&](int index) {
                           return view(static_cast<float*>(y.address) + index, device, TENON_F32,
                                       {2}, {2});
                         };
                         order(stream, other);
                         ok(add(stream, column(0), half, half));
                         ok(add(other, column(1), half, half));
                         ok(tenon_memory_record_stream(x.address, other));
                         ok(tenon_memory_free(x.address));
                         // A wait on a stream, on an event, or on the device.
                         if (round == 0) order(other, stream);
                         if (round == 1) ok(tenon_event_synchronize(mark(other)));
                         if (round == 2) ok(tenon_device_synchronize(device));
                         tenon_graph* graph = capture(stream, [&] { ok(add(stream, y, y, y)); });
                         ok(tenon_graph_launch(graph, other));
                         ok(tenon_graph_launch(graph, stream));
                         EXPECT_EQ(download_tensor(stream, y), (Floats{8, 8, 16, 16}));
                         ok(tenon_memory_free(y.address));
                         ok(tenon_graph_launch(graph, other));
                         ok(tenon_graph_release(graph));
                       }
                       ok(tenon_memory_trim(device));
                     }),
            "");
}

STARTUP_TEST(Validate, AUseAfterFreeIsReportedAndRefused, VALIDATED_KINDS) {
  const std::string log = findings(*this, [&] {
    const tenon_tensor x = upload_tensor(stream, {1, 2});
    ok(tenon_memory_free(x.address));
    fails(add(stream, x, x, x), TENON_INVALID_ARGUMENT, {"use after free"});
    fails(add(stream, x, x, x), TENON_INVALID_ARGUMENT, {"use after free"});
  });
  expect_one_finding(log, "use after free: add uses buffer 1 .8 bytes on " + id);
}

STARTUP_TEST(Validate, ACopyOrATensorThatLeavesItsBufferIsReportedAndRefused, "", "minimal:0") {
  const auto overrun = [&](const std::function<tenon_status(uint32_t*)>& misuse) {
    return findings(*this, [&] {
      uint32_t* words = allocate(stream, 16);
      fails(misuse(words), TENON_INVALID_ARGUMENT, {"out of bounds"});
      ok(tenon_memory_free(words));
    });
  };
  const Words source(4);
  expect_one_finding(overrun([&](uint32_t* words) {
                       return tenon_copy(stream, device, words + 1, nullptr, source.data(), 13);
                     }),
                     "out of bounds: a copy uses 13 bytes at offset 4 of buffer 1");
  expect_one_finding(overrun([&](uint32_t* words) {
                       const tenon_tensor reversed = view(words + 2, device, TENON_F32, {4}, {-1});
                       return add(stream, reversed, reversed, reversed);
                     }),
                     "out of bounds: add uses 16 bytes at offset -4 of buffer 1");
}

STARTUP_TEST(Validate, ALeakIsReportedAtExitButNotWhatAGlobalFrees) {
  const std::string log = findings(*this, [&] {
    static uint32_t* global = allocate(stream, 4);
    std::atexit([] { tenon_memory_free(global); });
    device_named("sim:1");  // Its exit handler runs before that one.
    allocate(stream, 100);
    allocate_pinned(device, 20);
  });
  expect_one_finding(log,
                     "leak: 120 bytes were never freed: buffer 2 .100 bytes on sim:0., buffer 3");
}

STARTUP_TEST(Validate, TwoStreamsWithNoWaitBetweenThemAreReported, VALIDATED_KINDS) {
  const auto race = [&](const std::function<void(tenon_stream*, const tenon_tensor&)>& misuse) {
    return findings(*this, [&] {
      const tenon_tensor x = upload_tensor(stream, {1, 2});
      sync(stream);
      misuse(new_stream(device), x);
      ok(tenon_device_synchronize(device));
      ok(tenon_memory_free(x.address));
    });
  };
  const std::string expected = "race: buffer 1 [^\n]* is used by a fill on stream 1 of " + id +
                               " and by add on stream 2 of " + id + ", with no wait";
  expect_one_finding(race([&](tenon_stream* other, const tenon_tensor& x) {
                       ok(tenon_fill(stream, x.address, 0, 8));
                       ok(add(other, x, x, x));
                     }),
                     expected);
  // The wait is for a record that came too early.
  expect_one_finding(race([&](tenon_stream* other, const tenon_tensor& x) {
                       tenon_event* early = mark(stream);
                       ok(tenon_fill(stream, x.address, 0, 8));
                       ok(tenon_stream_wait_event(other, early));
                       ok(add(other, x, x, x));
                     }),
                     expected);
  // The use is in a graph.
  expect_one_finding(race([&](tenon_stream* other, const tenon_tensor& x) {
                       tenon_graph* graph = capture(other, [&] { ok(add(other, x, x, x)); });
                       ok(tenon_fill(stream, x.address, 0, 8));
                       ok(tenon_graph_launch(graph, other));
                     }),
                     expected);
}

STARTUP_TEST(Validate, AFreeWhileAnotherStreamUsesTheBufferIsReported, VALIDATED_KINDS) {
  const std::string log = findings(*this, [&] {
    const tenon_tensor x = upload_tensor(stream, {1, 2});
    tenon_stream* other = new_stream(device);
    order(stream, other);
    ok(add(other, x, x, x));
    ok(tenon_memory_free(x.address));
  });
  expect_one_finding(log, "early free: buffer 1 [^\n]* while add on stream 2");
}

STARTUP_TEST(Validate, LaunchesThatMayRaceAreReportedAsPossible, "lazy=on") {
  const std::string log = findings(*this, [&] {
    const Program program(device);
    uint32_t* words = allocate(stream, uint64_t{4} * kBlock);
    ok(program.iota(stream, words, 0, kBlock));
    ok(program.iota(new_stream(device), words, 0, kBlock));
    ok(tenon_device_synchronize(device));
    ok(tenon_memory_free(words));
  });
  expect_one_finding(log, "possible race: buffer 1 [^\n]* a launch of ");
}

STARTUP_TEST(Validate, ItChainsWithTheTracerInEitherOrder, "trace,validate:", "validate,trace:") {
  setenv("TENON_TRACE_FILE", "/dev/null", 1);
  id = "sim:0";
  start_patched(*this, config.substr(0, config.size() - 1).c_str());
  uint32_t* word = upload(stream, {7});
  EXPECT_EQ(download(stream, word, 1), Words{7});
  ok(tenon_memory_free(word));
  fails(tenon_fill(stream, word, 0, 4), TENON_INVALID_ARGUMENT, {"use after free"});
  EXPECT_EQ(report_on("sim")["patches"].size(), 2);
  finish();
}

STARTUP_TEST(Validate, WorkOfAReleasedStreamIsStillFollowed) {
  const std::string log = findings(*this, [&] {
    uint32_t* word = allocate(stream, 4);
    for (const bool wait : {true, false}) {
      tenon_stream* brief = new_stream(device);
      ok(tenon_device_synchronize(device));
      ok(tenon_fill(brief, word, 0, 4));
      ok(tenon_stream_release(brief));
      if (wait) ok(tenon_device_synchronize(device));
      ok(tenon_fill(stream, word, 1, 4));
    }
    ok(tenon_memory_free(word));
  });
  expect_one_finding(log, "race: [^\n]* a fill on stream 3 ");
}

}  // namespace
}  // namespace tenon::testing
