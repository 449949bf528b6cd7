// The simulator itself and the address map. The other tests mean something only if these hold.
#include <dlfcn.h>
#include <tenon/helpers/address_map.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/event.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/profiler.h>
#include <unistd.h>

#include <algorithm>
#include <tenon/helpers/guard.hpp>

#include "work.hpp"

extern "C" uint64_t round_trip_in_c(uint64_t handle);

namespace tenon::testing {
namespace {

bool host_can_read(const void* address) {
  int ends[2] = {};
  EXPECT_EQ(pipe(ends), 0);
  const bool copied = ::write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return copied;
}

// The simulator with no core above it, so that the test can break the contract.
struct Driver {
  Driver() {
    static const tenon_host host = {TENON_SIZED(tenon_host), .abi_major = TENON_ABI_MAJOR,
                                    .fail = tenon_fail, .log = [](tenon_log_level, const char*) {}};
    void* library = dlopen(plugin_file("sim").c_str(), RTLD_NOW);
    ok(reinterpret_cast<decltype(&tenon_plugin_entry)>(dlsym(library, "tenon_plugin_entry"))(
        &host, &plugin));
  }

  void open() {
    uint32_t count = 0;
    ok(plugin->device->count(nullptr, &count));
    ok(plugin->device->open(nullptr, 0, &self));
    sim.control = table<tenon_sim_control>(TENON_SIM_CONTROL_TABLE);
    sim.self = self;
  }

  template <class Table>
  const Table* table(const char* name) const {
    const void* found = nullptr;
    ok(plugin->get_table(nullptr, self, name, 1, &found));
    return static_cast<const Table*>(found);
  }

  const tenon_plugin* plugin = nullptr;
  void* self = nullptr;
  Sim sim;
};

STARTUP_TEST(Sim, ABadOptionIsAnErrorThatNamesIt) {
  const Driver driver;
  for (const char* bad : {"speed=9", "lazy", "lazy=maybe", "stream=", "capacity=0", "capacity=1Q",
                          "capacity=99999999999G", "devices=257", "seed=-1", "2.peer=off",
                          "x.peer=off", "0.seed=1", "profile=tpu", "delay_us=1000001"}) {
    setenv("TENON_SIM", (std::string("peer=off,") + bad).c_str(), 1);
    uint32_t count = 0;
    refused(driver.plugin->device->count(nullptr, &count), {"TENON_SIM", bad});
  }
}

STARTUP_TEST(Sim, ABadOptionReachesTheUser, "lazy=maybe") {
  ok(init({.log = "error"}));
  EXPECT_NE(tenon_device_get("sim", &device), TENON_OK);
  EXPECT_TRUE(contains(tenon_last_error(), "lazy=maybe")) << tenon_last_error();
}

STARTUP_TEST(Sim, ReportsEachBreachOfTheContract, "rerecord=off,queues=2") {
  Driver driver;
  driver.open();
  void* self = driver.self;
  const auto* memory = driver.plugin->device;
  const auto* streams = driver.table<tenon_stream_table>("stream");
  const auto* events = driver.table<tenon_event_table>("event");
  const auto* graphs = driver.table<tenon_graph_table>("graph");
  const auto* pinned = driver.table<tenon_pinned_table>("pinned");
  const auto* compiler = driver.table<tenon_compiler_table>("compiler");
  uint64_t breaches = 0;
  const auto breach = [&](tenon_status status, const char* what, Where where = Where::current()) {
    fails(status, TENON_FAILED, {"breach", what}, where);
    EXPECT_EQ(driver.sim.counters().breaches, ++breaches);
    EXPECT_TRUE(contains(driver.sim.breaches(), what));
  };
  void *a = nullptr, *b = nullptr, *buffer = nullptr, *locked = nullptr, *event = nullptr;
  void *module = nullptr, *function = nullptr, *graph = nullptr, *spare = nullptr;
  uint32_t word = 0;
  ok(streams->create(self, 0, 0, &a));
  ok(streams->create(self, 0, 0, &b));
  ok(memory->allocate(self, 128, &buffer));
  ok(pinned->allocate(self, 4, &locked));
  ok(events->create(self, 0, &event));
  ok(compiler->load(self, "sim binary\nf = iota", 19, &module));
  ok(compiler->get_function(self, module, "f", kAddressAndWord, 2, &function));
  void* const args[] = {&buffer, &word};
  const auto launch = [&](uint32_t count) {
    const auto grid = grid_of(count);
    return compiler->launch(self, a, function, &grid, args);
  };

  breach(streams->create(self, 0, 0, &spare), "max_queues");
  breach(memory->allocate(self, 0, &spare), "zero");
  breach(streams->fill(self, a, buffer, 0, 129), "past the end");
  breach(streams->fill(self, a, &word, 0, 4), "not device memory");
  breach(streams->query(self, event), "unknown handle");
  breach(streams->query(&word, a), "unknown device");
  breach(events->query(self, event), "never been recorded");
  breach(launch(0), "empty");
  breach(driver.table<tenon_profiler_table>("profiler")->pop(self), "no open range");

  for (void* each : {a, b}) ok(driver.sim.control->stall(self, each, TENON_SIM_STALL_UNTIL_WAITED));
  ok(launch(kBlock));
  ok(streams->copy(self, a, locked, buffer, 4, TENON_DEVICE_TO_HOST));
  ok(events->record(self, event, a));
  ok(events->wait(self, b, event));
  breach(streams->destroy(self, a), "busy");
  breach(memory->free(self, buffer), "device.free: queued work");
  breach(pinned->free(self, locked), "pinned.free: queued work");
  breach(compiler->unload(self, module), "compiler.unload: queued work");
  ok(events->synchronize(self, event));
  breach(events->record(self, event, a), "waiters");
  breach(events->destroy(self, event), "event.destroy: queued work");

  ok(graphs->begin(self, a));
  ok(streams->fill(self, a, buffer, 0, 4));
  breach(streams->synchronize(self, a), "capturing");
  breach(streams->copy(self, a, buffer, &word, 4, TENON_HOST_TO_DEVICE), "pageable");
  ok(graphs->end(self, a, &graph));
  ok(memory->free(self, buffer));
  breach(graphs->launch(self, a, graph), "freed");

  ok(streams->destroy(self, a));
  ok(streams->create(self, 0, 0, &spare));
  EXPECT_EQ(spare, a) << "handles are recycled";
}

STARTUP_TEST(Sim, ReportsASecondThreadInsideTheNpu, "profile=npu") {
  Driver driver;
  driver.open();
  const Sim& npu = driver.sim;
  void* queue = nullptr;
  void* buffer = nullptr;
  ok(npu.control->stream->create(npu.self, 0, 0, &queue));
  ok(npu.control->device->allocate(npu.self, 4, &buffer));
  ok(npu.control->stall(npu.self, queue, TENON_SIM_STALL_UNTIL_RESUMED));
  ok(npu.control->stream->fill(npu.self, queue, buffer, 0, 4));
  run_threads(2, [&](int thread) {
    if (thread == 0) return ok(npu.control->stream->synchronize(npu.self, queue));
    await([&] { return npu.counters().blocked_threads == 1; });
    fails(npu.control->stream->query(npu.self, queue), TENON_FAILED, {"two threads"});
    ok(npu.control->stall(npu.self, queue, TENON_SIM_RUNNING));
  });
}

STARTUP_TEST(Sim, TheVariableCanFailACallOrLoseTheDevice, "fail_call=2", "lose_call=2") {
  Driver driver;
  driver.open();
  const bool lost = config == "lose_call=2";
  void* buffer = nullptr;
  const auto allocate = [&] { return driver.plugin->device->allocate(driver.self, 4, &buffer); };
  fails(allocate(), lost ? TENON_DEVICE_LOST : TENON_FAILED, {"injected"});
  EXPECT_EQ(allocate(), lost ? TENON_DEVICE_LOST : TENON_OK);
  fails(driver.sim.control->fail(driver.self, "stream.cpy", 1, TENON_FAILED), TENON_NOT_FOUND,
        {"stream.cpy"});
}

SIM_TEST(Sim, ALazyOneShowsAMissingWait, "lazy=on") {
  uint32_t* memory = upload(stream, {1});
  sync(stream);
  ok(tenon_fill(stream, memory, 0, 4));
  EXPECT_EQ(download(new_stream(device), memory, 1), Words({1}));
  EXPECT_FALSE(host_can_read(memory));
}

SIM_TEST(Sim, MultipliesF32) {
  constexpr tenon_param kScalar = {"b", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR};
  const tenon_tensor out = upload_tensor(stream, {0, 0});
  float factor = 3;
  ok(call(
      define_op("mul", {kOut, kIn, kScalar}), stream,
      {arg(out), arg(upload_tensor(stream, {2, 5})), arg(view(&factor, nullptr, TENON_F32, {}))}));
  EXPECT_EQ(download_tensor(stream, out), Floats({6, 15}));
  EXPECT_EQ(fallbacks(device), 0);
}

TEST(AddressMap, FindsEachHandleAndOffsetFromSeveralThreads) {
  EXPECT_EQ(round_trip_in_c(100), 105);
  tenon_address_map map = TENON_ADDRESS_MAP_INIT;
  run_threads(3, [&](int thread) {
    std::vector<void*> addresses(100);
    const auto bytes_of = [](uint64_t i) { return 1 + i * 2048 - i % 2; };
    const auto handle_of = [&](uint64_t i) { return 1000 * i + thread; };
    for (uint64_t i = 0; i < 100; ++i)
      ok(tenon_address_map_add(&map, handle_of(i), bytes_of(i), &addresses[i]));
    for (uint64_t n = 0; n < 100; ++n) {
      const uint64_t i = n * 37 % 100;
      char* last = static_cast<char*>(addresses[i]) + bytes_of(i) - 1;
      uint64_t handle = 0;
      uint64_t offset = 0;
      EXPECT_FALSE(host_can_read(last));
      EXPECT_EQ(tenon_address_map_find(&map, last + 1, 1, &handle, &offset), TENON_NOT_FOUND);
      EXPECT_EQ(tenon_address_map_find(&map, last, 2, &handle, &offset), TENON_INVALID_ARGUMENT);
      EXPECT_EQ(tenon_address_map_find(&map, last, UINT64_MAX, &handle, &offset),
                TENON_INVALID_ARGUMENT);
      EXPECT_EQ(tenon_address_map_remove(&map, last + 1, &handle), TENON_NOT_FOUND);
      EXPECT_EQ(handle + offset, 0);
      ok(tenon_address_map_find(&map, last, 1, &handle, &offset));
      EXPECT_EQ(std::pair(handle, offset), std::pair(handle_of(i), bytes_of(i) - 1));
      ok(tenon_address_map_remove(&map, addresses[i], &offset));
      EXPECT_EQ(offset, handle);
    }
  });
  void* address = nullptr;
  EXPECT_EQ(tenon_address_map_add(&map, 1, 0, &address), TENON_INVALID_ARGUMENT);
  EXPECT_EQ(tenon_address_map_add(&map, 1, UINT64_MAX, &address), TENON_OUT_OF_MEMORY);
  EXPECT_EQ(tenon_address_map_add(&map, 1, uint64_t{1} << 62, &address), TENON_OUT_OF_MEMORY);
  EXPECT_TRUE(address == nullptr && map.ranges == nullptr);
}

}  // namespace
}  // namespace tenon::testing
