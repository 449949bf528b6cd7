// The "trace" patch.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "core/tests/patches/patched.hpp"

namespace tenon::testing {
namespace {

constexpr const char* kOddName = "a \"range\"\n\\ \xff</script>";

void traced_work(Rig& rig) {
  tenon_stream* other = new_stream(rig.device);
  ok(tenon_range_push(rig.device, kOddName));
  const tenon_tensor x = upload_tensor(rig.stream, {1, 2});
  order(rig.stream, other);
  tenon_tensor integers = x;
  integers.dtype = TENON_I32;
  ok(add(other, x, x, x));
  ok(add(other, integers, integers, integers));
  ok(tenon_graph_launch(capture(other, [&] { ok(tenon_fill(other, x.address, 0, 8)); }), other));
  sync(other);
  ok(tenon_range_pop(rig.device));
  rig.finish();
  ok(tenon_fill(other, x.address, 0, 4));  // Never waited for.
}

STARTUP_TEST(Trace, HasATrackPerStreamWithKernelsCopiesWaitsRangesAndFallbacks, "delay_us=200",
             "rerecord=off", "event=off", "stream=off", "profile=npu") {
  if (child_role() == 1) {
    start_patched(*this, "trace");
    return traced_work(*this);
  }
  const TempDir folder;
  setenv("TENON_TRACE_FILE", (folder.path() / "t-%p.json").c_str(), 1);
  run_again(config, 1);
  const auto file = std::filesystem::directory_iterator(folder.path())->path();
  EXPECT_THAT(file.filename().string(), ::testing::MatchesRegex("t-[0-9]+\\.json"));

  std::map<int, std::string> tracks;
  std::map<std::string, std::vector<std::string>> slices;
  std::map<std::string, nlohmann::json> by_name;
  for (const auto& event : nlohmann::json::parse(std::ifstream(file))) {
    if (event["pid"] != 1) continue;
    if (event["name"] == "thread_name") tracks[event["tid"]] = event["args"]["name"];
    if (event["ph"] != "X") continue;
    EXPECT_GE(event["dur"], 0);
    const std::string track = tracks.at(event["tid"]);
    slices[track.starts_with("host thread") ? "host" : track].push_back(
        std::string(event["cat"]) + ": " + std::string(event["name"]));
    by_name[event["name"]] = event;
  }
  using ::testing::UnorderedElementsAre;
  EXPECT_THAT(slices["stream 1"], UnorderedElementsAre("copy: copy from host memory to sim:0"));
  EXPECT_THAT(slices["stream 2"], UnorderedElementsAre("wait: wait for an event", "kernel: add",
                                                       "kernel: add", "fallback: add on the host",
                                                       "graph: graph 1", "copy: fill bytes"));
  EXPECT_THAT(slices["host"], UnorderedElementsAre("range: a \"range\"\n\\ \uFFFD</script>",
                                                   "wait: synchronize", "wait: synchronize"));
  const bool timed = config == "delay_us=200" || config == "rerecord=off";
  const nlohmann::json& copied = by_name["copy from host memory to sim:0"];
  EXPECT_EQ(copied["args"]["clock"], timed ? "device" : "host");
  EXPECT_EQ(copied["args"]["bytes"], 8);
  EXPECT_LE(double{copied["ts"]} + double{copied["dur"]}, double{by_name["graph 1"]["ts"]});
}

STARTUP_TEST(Trace, AFileThatCannotBeWrittenRejectsThePatchAndTheWorkGoesOn) {
  setenv("TENON_TRACE_FILE", "/proc/no-such-folder/trace.json", 1);
  const std::string log = stderr_of([&] { start_patched(*this, "trace", "warn"); });
  EXPECT_THAT(log, ::testing::HasSubstr("TENON_TRACE_FILE"));
  EXPECT_EQ(report_on("trace")["state"], "rejected");
  traced_work(*this);
}

// The clock of each fill in a trace.
std::vector<std::string> clocks_of_fills(const std::filesystem::path& file) {
  std::vector<std::string> clocks;
  for (const auto& event : nlohmann::json::parse(std::ifstream(file))) {
    if (event["name"] == "fill bytes") clocks.push_back(event["args"]["clock"]);
  }
  return clocks;
}

void fill_and_wait(tenon_stream* stream) {
  ok(tenon_fill(stream, allocate(stream, 4), 0, 4));
  sync(stream);
}

STARTUP_TEST(Trace, AFileThatExistsIsKeptAndEachProcessGetsItsOwn) {
  if (child_role() == 1) {
    start_patched(*this, "trace");
    return fill_and_wait(stream);
  }
  const TempDir folder;
  std::ofstream(folder.path() / "t.json") << "precious";
  std::ofstream(folder.path() / "t.1.json") << "";
  setenv("TENON_TRACE_FILE", (folder.path() / "t.json").c_str(), 1);
  run_again(config, 1, 3);
  EXPECT_EQ(read_text(folder.path() / "t.json"), "precious");
  for (const char* name : {"t.1.json", "t.2.json", "t.3.json"}) {
    EXPECT_EQ(clocks_of_fills(folder.path() / name).size(), 1) << name;
  }
}

STARTUP_TEST(Trace, AForkedChildThatRunsNoExitHandlerLeavesAWholeTraceOfItsOwn) {
  const TempDir folder;
  setenv("HOME", folder.path().c_str(), 1);
  setenv("TENON_TRACE_FILE", "\"~/t.json\"\r", 1);
  start_patched(*this, "trace");
  fill_and_wait(stream);
  run_forked([] {
    for (int i = 0; i < 2; ++i) fill_and_wait(new_stream(device_named("minimal")));
    _exit(0);
  });
  EXPECT_EQ(clocks_of_fills(folder.path() / "t.json").size(), 1);
  EXPECT_EQ(clocks_of_fills(folder.path() / "t.1.json").size(), 2);
}

STARTUP_TEST(Trace, ARelativeFileIsWhereTheRuntimeStartedAndStaysWholeWhenItCannotGrow) {
  const TempDir folder;
  std::filesystem::current_path(folder.path());
  setenv("TENON_TRACE_FILE", "t.json", 1);
  ok(init_patched("trace"));
  std::filesystem::create_directory("later");
  std::filesystem::current_path("later");
  stream = new_stream(device_named("sim"));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit low = {2000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &low);
  for (int i = 0; i < 50; ++i) fill_and_wait(stream);
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(clocks_of_fills(folder.path() / "t.json").size(),
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(50)));
}

STARTUP_TEST(Trace, NoEventIsReadOnceItsStreamIsDestroyed, "interop=off") {
  const TempDir folder;
  setenv("TENON_TRACE_FILE", (folder.path() / "t.json").c_str(), 1);
  start_patched(*this, "strict,trace");
  tenon_stream* brief = new_stream(device);
  sim.hold(brief);  // That queues a fill.
  ok(tenon_stream_release(brief));
  finish();
  fill_and_wait(stream);
  EXPECT_STREQ(std::getenv("STRICT_BREACH"), nullptr);
  EXPECT_THAT(clocks_of_fills(folder.path() / "t.json"),
              ::testing::ElementsAre("device", "device"));
}

STARTUP_TEST(Trace, AWrappedStreamIsLeftAloneWhileItsOwnerCapturesOrItIsSuspended,
             "interop=off,lazy=on") {
  const TempDir folder;
  setenv("TENON_TRACE_FILE", (folder.path() / "t.json").c_str(), 1);
  start_patched(*this, "strict,trace,validate", "error");
  void* native = nullptr;
  tenon_stream* wrapped = nullptr;
  ok(sim.control->stream->create(sim.self, 0, 0, &native));
  ok(tenon_stream_wrap(device, native, nullptr, 0, &wrapped));
  uint32_t* word = allocate(wrapped, 4);

  ok(tenon_fill(wrapped, word, 0, 4));
  setenv("STRICT_OWNER", "capturing", 1);
  sync(stream);
  unsetenv("STRICT_OWNER");
  sync(wrapped);

  ok(tenon_fill(wrapped, word, 0, 4));
  ok(tenon_stream_suspend(wrapped));
  ok(sim.control->stream->synchronize(sim.self, native));
  ok(sim.control->stream->destroy(sim.self, native));
  setenv("STRICT_OWNER", "gone", 1);
  fails(tenon_fill(wrapped, word, 0, 4), TENON_INVALID_STATE, {"suspended"});
  sync(wrapped);
  ok(tenon_memory_free(word));
  ok(tenon_stream_release(wrapped));
  finish();
  EXPECT_STREQ(std::getenv("STRICT_BREACH"), nullptr);
  EXPECT_THAT(clocks_of_fills(folder.path() / "t.json"), ::testing::ElementsAre("device", "host"));
}

STARTUP_TEST(Trace, PatchesLeaveTheSlotsThatTheyDoNotKnow) {
  setenv("TENON_TRACE_FILE", "/dev/null", 1);
  start_patched(*this, "trace,validate");
  const uint64_t before = result_of(tenon_memory_available, device);
  allocate(stream, 4 * kMiB);
  EXPECT_LE(result_of(tenon_memory_available, device), before - 4 * kMiB);
  EXPECT_GE(result_of(tenon_function_max_block_threads, Program(device).iota_function), kBlock);
}

STARTUP_TEST(Trace, AReleasedStreamKeepsNoEvent) {
  setenv("TENON_TRACE_FILE", "/dev/null", 1);
  start_patched(*this, "trace");
  uint32_t* word = allocate(stream, 4);
  for (int round = 0; round < 50; ++round) {
    tenon_stream* brief = new_stream(device);
    ok(tenon_fill(brief, word, 0, 4));
    ok(tenon_stream_release(brief));
    void* native = nullptr;
    ok(sim.control->stream->create(sim.self, 0, 0, &native));
    ok(tenon_stream_wrap(device, native, nullptr, 0, &brief));
    finish();
    ok(tenon_fill(brief, word, 0, 4));
    ok(tenon_stream_release(brief));
  }
  EXPECT_LE(sim.counters().events, 10);
}

}  // namespace
}  // namespace tenon::testing
