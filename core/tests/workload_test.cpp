// One workload, under every combination of submodules, and with each plugin call made to fail.
#include <bit>
#include <tenon/helpers/guard.hpp>

#include "work.hpp"

namespace tenon::testing {
namespace {

constexpr uint64_t kBytes = uint64_t{4} * kBlock;

// Two streams, events, a graph, autocast, a program, a fallback, and a copy to a second device.
// However it ends, it releases all that it made.
class Workload {
 public:
  Workload(tenon_device* device, tenon_device* far) : device_(device), far_(far) {}

  ~Workload() {
    for (; !undo_.empty(); undo_.pop_back()) {
      EXPECT_EQ(undo_.back()(), TENON_OK) << tenon_last_error();
    }
  }

  void run_and_check() {
    tenon_stream* first = own(new_stream(device_), tenon_stream_release);
    tenon_stream* second = own(new_stream(device_), tenon_stream_release);
    tenon_stream* remote = own(new_stream(far_), tenon_stream_release);
    tenon_event* event = own(new_event(device_), tenon_event_release);
    const auto hand_over = [&](tenon_stream* from, tenon_stream* to) {
      ok(tenon_event_record(event, from));
      ok(tenon_stream_wait_event(to, event));
    };
    uint32_t* pinned = own(allocate_pinned(device_, 2 * kBytes));
    uint32_t* both = own(allocate(first, 2 * kBytes));
    uint32_t* steps = own(allocate(first, 2 * kBytes));
    uint32_t* result = own(allocate(remote, 2 * kBytes));
    const tenon_tensor x = view(both, device_, TENON_F32, {kBlock});
    const tenon_tensor n = view(both + kBlock, device_, TENON_I32, {kBlock});
    const tenon_tensor step = view(steps, device_, TENON_I32, {kBlock});
    ok(tenon_memory_record_stream(both, second));
    ok(tenon_memory_record_stream(steps, second));
    ok(tenon_memory_record_stream(result, first));

    ok(tenon_range_push(device_, "workload"));
    for (uint32_t i = 0; i < kBlock; ++i)
      pinned[i] = std::bit_cast<uint32_t>(static_cast<float>(i));
    ok(tenon_copy(first, device_, x.address, nullptr, pinned, kBytes));
    ok(tenon_fill(first, n.address, 0, kBytes));
    count_from_one(first, steps);
    float half_bits = autocast_bits(first, x);
    hand_over(first, second);

    ok(tenon_capture_begin(second, 0));
    ok(add(second, x, x, x));
    ok(add(second, x, x, view(&half_bits, nullptr, TENON_F32, {})));
    ok(add(second, n, n, step));
    ok(copy(second, steps + kBlock, n.address, kBytes));
    ok(copy(second, steps, steps + kBlock, kBytes));
    tenon_graph* graph = own(result_of(tenon_capture_end, second), tenon_graph_release);
    ok(tenon_graph_launch(graph, second));
    hand_over(second, first);
    ok(add(first, x, x, x));
    ok(tenon_graph_launch(graph, first));

    ok(tenon_copy(first, far_, result, device_, both, 2 * kBytes));
    hand_over(first, remote);
    ok(tenon_copy(remote, nullptr, pinned, far_, result, 2 * kBytes));
    ok(tenon_range_pop(device_));
    sync(remote);
    for (uint32_t i = 0; i < kBlock; ++i) {
      ASSERT_EQ(std::bit_cast<float>(pinned[i]), 8 * i + 80) << i;
      ASSERT_EQ(pinned[kBlock + i], 2 * (i + 1)) << i;
    }
  }

 private:
  template <class Handle>
  Handle* own(Handle* handle, tenon_status (*release)(Handle*)) {
    undo_.emplace_back([=] { return release(handle); });
    return handle;
  }

  uint32_t* own(uint32_t* memory) {
    return static_cast<uint32_t*>(own<void>(memory, tenon_memory_free));
  }

  void count_from_one(tenon_stream* stream, uint32_t* memory) {
    if (submodule(device_, "compiler") == TENON_SUBMODULE_ABSENT) {
      return write(stream, memory, counting(1, kBlock));
    }
    const Program program(device_);
    own(program.handle, tenon_program_release);
    ok(program.iota(stream, memory, 1, kBlock));
  }

  // The width of the dtype that autocast chooses for `add`.
  float autocast_bits(tenon_stream* stream, const tenon_tensor& x) {
    ok(tenon_autocast_push(device_, 1, TENON_NO_DTYPE));
    undo_.emplace_back(tenon_autocast_pop);
    const tenon_arg args[] = {{}, arg(x), arg(x)};
    tenon_dtype dtypes[3] = {};
    uint32_t changed = 0;
    ok(tenon_autocast_resolve(add_op(), stream, args, 3, dtypes, &changed));
    return static_cast<float>(changed * TENON_DTYPE_BITS(dtypes[1]));
  }

  tenon_device* device_;
  tenon_device* far_;
  std::vector<std::function<tenon_status()>> undo_;
};

void expect_nothing_left(tenon_device* device) {
  ok(tenon_device_synchronize(device));
  ok(tenon_memory_trim(device));
  EXPECT_EQ(stats(device).used_bytes, 0);
  const auto left = Sim(device).counters();
  EXPECT_EQ(left.buffers + left.graphs + left.modules + left.open_ranges, 0);
}

// Device 0 has every submodule, and each of the others its own combination.
Configs every_combination() {
  constexpr const char* kSwitches[] = {"stream",   "pinned",  "peer",     "graph",
                                       "compiler", "kernels", "autocast", "profiler",
                                       "interop",  "event",   "rerecord"};
  constexpr int kCombinations = 3 << 9;  // Those with both of the last two off would be repeats.
  constexpr int kPerProcess = 128;
  Configs configs;
  for (int off = 0; off < kCombinations; ++off) {
    if (off % kPerProcess == 0)
      configs.push_back("lazy=on,devices=" + std::to_string(kPerProcess + 1));
    for (int bit = 0; bit < 11; ++bit) {
      if ((off >> bit & 1) == 0) continue;
      configs.back() += "," + std::to_string(off % kPerProcess + 1) + "." + kSwitches[bit] + "=off";
    }
  }
  return configs;
}

SIM_TEST(Workload, GivesTheSameResultsUnderEveryCombinationOfSubmodules, every_combination()) {
  uint32_t count = 0;
  ok(tenon_device_list(nullptr, 0, &count));
  ASSERT_EQ(count, 131);
  for (int index = 1; index <= 128 && !::testing::Test::HasFailure(); ++index) {
    tenon_device* each = device_named(("sim:" + std::to_string(index)).c_str());
    SCOPED_TRACE(tenon_device_id(each));
    Workload(each, device).run_and_check();
    expect_nothing_left(each);
  }
}

SIM_TEST(Workload, GivesTheSameResultsOnTheNpuAndUnderAnySchedule, "profile=npu",
         "profile=npu,lazy=on", "profile=npu,graph=on,lazy=on", "0.profile=npu,lazy=on",
         "delay_us=100,seed=1", "delay_us=100,seed=2,rerecord=off",
         "delay_us=100,seed=3,event=off") {
  for (int i = 0; i < 5; ++i) Workload(device, device_named("sim:1")).run_and_check();
  expect_nothing_left(device);
}

STARTUP_TEST(Workload, SurvivesEachPluginCallFailingInTurn, ASYNC_SIMS,
             "lazy=on,graph=off,peer=off,pinned=off", "stream=off") {
  start({.log = "error"});  // A failure to clean up is a warning.
  tenon_device* far = device_named("sim:1");
  for (const tenon_status status : {TENON_FAILED, TENON_OUT_OF_MEMORY}) {
    uint64_t nth = 0;
    for (bool struck = true; struck && !::testing::Test::HasFailure();) {
      SCOPED_TRACE("call " + std::to_string(++nth));
      const uint64_t before = sim.counters().faults_injected;
      sim.fail(nullptr, status, nth);
      try {
        Workload(device, far).run_and_check();
      } catch (const Error& error) {
        EXPECT_TRUE(error.status() == status && contains(error.what(), "injected")) << error.what();
      }
      struck = sim.counters().faults_injected > before;
      sim.fail(nullptr, status, 0);
      Workload(device, far).run_and_check();
      for (tenon_device* each : {device, far}) {
        ok(tenon_device_synchronize(each));
        ok(tenon_memory_trim(each));
        EXPECT_EQ(stats(each).used_bytes, 0);
      }
    }
    EXPECT_GT(nth, 15);
  }
}

}  // namespace
}  // namespace tenon::testing
