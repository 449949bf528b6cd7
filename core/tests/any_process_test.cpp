// Exit, fork and the disk cache, as they must work with every driver.
#include <pthread.h>

#include <filesystem>
#include <set>

#include "tests/support/paths.hpp"
#include "work.hpp"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

// Releases what it holds when the process or its thread ends.
struct Owner {
  void queue_work(tenon_device* device) {
    stream = new_stream(device);
    memory = allocate(stream, kMiB);
    pinned = allocate_pinned(device, kMiB);
    graph = capture(stream, [&] { ok(tenon_fill(stream, memory, 1, kMiB)); });
    ok(add(stream, view(memory, device, TENON_F32, {}), upload_scalar(), upload_scalar()));
    for (int i = 0; i < 10; ++i) ok(tenon_graph_launch(graph, stream));
    ok(tenon_copy(stream, nullptr, pinned, device, memory, kMiB));
    event = mark(stream);
    ok(tenon_autocast_push(device, 1, TENON_NO_DTYPE));
    ok(tenon_autocast_snapshot_create(&snapshot));
  }

  tenon_tensor upload_scalar() const {
    tenon_tensor scalar = upload_tensor(stream, {1});
    scalar.rank = 0;
    return scalar;
  }

  bool release() {
    const tenon_status statuses[] = {
        tenon_stream_release(stream), tenon_memory_free(memory),
        tenon_memory_free(pinned),    tenon_event_release(event),
        tenon_graph_release(graph),   tenon_autocast_snapshot_release(snapshot)};
    bool all_ok = true;
    for (const tenon_status status : statuses) all_ok = all_ok && status == TENON_OK;
    return all_ok;
  }

  ~Owner() {
    if (!release()) std::fprintf(stderr, "a release failed: %s\n", tenon_last_error());
  }

  tenon_stream* stream = nullptr;
  void* memory = nullptr;
  void* pinned = nullptr;
  tenon_event* event = nullptr;
  tenon_graph* graph = nullptr;
  tenon_autocast_snapshot* snapshot = nullptr;
};

Owner global;  // Made before the runtime, so destroyed after all that the runtime registers.
thread_local Owner per_thread;

// run_again() expects exit code 0 and nothing on stderr.
DEVICE_STARTUP_TEST(Exit, GlobalsAndThreadLocalsAreReleasedQuietlyWithWorkQueued) {
  per_thread.stream = nullptr;  // Likewise before the core's own thread-local state.
  start();
  static Owner late;
  for (Owner* owner : {&global, &per_thread, &late}) owner->queue_work(device);
  run_threads(1, [&](int) { per_thread.queue_work(device); });
}

DEVICE_STARTUP_TEST(Fork, AChildCanUseADeviceIfOnlyPluginsWereListed) {
  ok(init());
  EXPECT_TRUE(contains(report(), "\"" + id.substr(0, id.find(':')) + "\""));
  const auto use_device = [&] {
    tenon_stream* own = new_stream(device_named(id.c_str()));
    EXPECT_EQ(download(own, upload(own, {1, 2, 3}), 3), Words({1, 2, 3}));
  };
  run_forked(use_device);
  use_device();
}

DEVICE_STARTUP_TEST(Fork, AChildOfAStartedDriverGetsAnErrorAndHarmsNothing) {
  start();
  Owner owner;
  owner.queue_work(device);
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  ok(add(stream, x, x, x));
  ok(tenon_memory_free(allocate(stream, 64)));
  run_forked([&] {
    const auto expect_refusal = [](tenon_status status, Where where = Where::current()) {
      fails(status, TENON_INVALID_STATE, {"fork"}, where);
    };
    void* address = nullptr;
    tenon_stream* made = nullptr;
    uint32_t word = 0;
    expect_refusal(tenon_memory_allocate(stream, 64, 0, &address));
    expect_refusal(tenon_memory_allocate_pinned(device, 64, 0, &address));
    expect_refusal(tenon_stream_create(device, 0, 0, &made));
    expect_refusal(tenon_copy(stream, nullptr, &word, device, x.address, 4));
    expect_refusal(tenon_fill(stream, x.address, 0, 4));
    expect_refusal(add(stream, x, x, x));
    expect_refusal(tenon_stream_query(stream));
    expect_refusal(tenon_stream_synchronize(stream));
    expect_refusal(tenon_event_record(owner.event, stream));
    expect_refusal(tenon_event_synchronize(owner.event));
    expect_refusal(tenon_graph_launch(owner.graph, stream));
    expect_refusal(tenon_memory_trim(device));
    expect_refusal(tenon_device_synchronize(device));
    EXPECT_TRUE(owner.release()) << tenon_last_error();
  });
  EXPECT_EQ(download_tensor(stream, x), Floats({2, 4}));
  EXPECT_EQ(download(owner.stream, owner.memory, 2), filled(2, 1));
}

DEVICE_STARTUP_TEST(Fork, HandlersThatAreOlderThanTheRuntimeMayCallIt) {
  static tenon_stream* inherited = nullptr;
  static tenon_status in_child = TENON_OK;
  const auto before = [] {
    if (inherited != nullptr) ok(tenon_event_release(mark(inherited)));
  };
  const auto after = [] {
    if (inherited != nullptr) in_child = tenon_stream_query(inherited);
  };
  ASSERT_EQ(pthread_atfork(before, nullptr, after), 0);
  start();
  inherited = stream;
  run_forked([] { EXPECT_EQ(in_child, TENON_INVALID_STATE); });
  inherited = nullptr;
}

DEVICE_STARTUP_TEST(Cache, AnotherProcessUsesTheBinaryAndReplacesADamagedOne) {
  const bool first = child_role() == 0;
  const TempDir cache;
  if (first) setenv("TENON_CACHE_DIR", cache.path().c_str(), 1);
  start();
  if (submodule(device, "compiler") != TENON_SUBMODULE_NATIVE) {
    const char* language = nullptr;
    return fails(tenon_device_language(device, &language), TENON_UNSUPPORTED);
  }
  const auto files = [&] {
    std::set<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(cache.path())) {
      if (entry.is_regular_file()) found.insert(entry.path());
    }
    return found;
  };
  const auto verdicts = files();
  uint32_t* memory = allocate(stream, kKiB);
  ok(Program(device).iota(stream, memory, 9, kBlock));
  EXPECT_EQ(download(stream, memory, kBlock), counting(9, kBlock));
  if (!first) return;

  auto added = files();
  for (const fs::path& path : verdicts) added.erase(path);
  ASSERT_EQ(added.size(), 1);
  const fs::path entry = *added.begin();
  const auto size = fs::file_size(entry);
  const auto long_ago = fs::last_write_time(entry) - std::chrono::minutes(1);
  fs::last_write_time(entry, long_ago);
  run_again(config, 1);
  EXPECT_EQ(fs::last_write_time(entry), long_ago) << "it was compiled again";
  fs::resize_file(entry, size / 2);
  run_again(config, 1);
  EXPECT_GT(fs::file_size(entry), size / 2);
}

}  // namespace
}  // namespace tenon::testing
