// The memory that the allocator holds follows what is live.
#include <algorithm>
#include <random>

#include "work.hpp"

namespace tenon::testing {
namespace {

uint64_t reserved(tenon_device* device) {
  const tenon_memory_stats now = stats(device);
  return now.used_bytes + now.cached_bytes;
}

// Replaces each of `count` buffers with a longer one at every step, as `cat` does. Expects no more
// to be reserved than twice what they come to in the end, and 64 MiB.
void expect_bounded_growth(tenon_stream* stream, size_t count, uint64_t row, uint64_t steps) {
  tenon_device* device = result_of(tenon_stream_device, stream);
  std::vector<void*> buffers(count);
  uint64_t most = 0;
  for (uint64_t step = 1; step <= steps; ++step) {
    for (void*& buffer : buffers) {
      void* longer = allocate(stream, step * row);
      ok(tenon_fill(stream, longer, 1, 4));
      ok(tenon_memory_free(std::exchange(buffer, longer)));
    }
    most = std::max(most, reserved(device));
  }
  EXPECT_LE(most, 2 * count * steps * row + 64 * kMiB);
  for (void* buffer : buffers) ok(tenon_memory_free(buffer));
  ok(tenon_memory_trim(device));
}

SIM_TEST(Cache, FollowsTensorsThatGrow, "lazy=on", "lazy=on,event=off", "minimal:0") {
  expect_bounded_growth(stream, 1, 64 * kKiB, 1000);
  expect_bounded_growth(stream, 32, 8 * kKiB, 500);
}

SIM_TEST(Cache, FollowsTensorsThatGrowWhereBuffersCannotBeSplit, "profile=npu,capacity=4G") {
  expect_bounded_growth(stream, 8, 16 * kKiB, 500);
}

SIM_TEST(Cache, FollowsPinnedBuffersThatGrow) {
  for (uint64_t step = 1; step <= 500; ++step) {
    ok(tenon_memory_free(allocate_pinned(device, step * 64 * kKiB)));
  }
  EXPECT_LE(stats(device).pinned_bytes, 64 * kKiB * 500 * 2 + 64 * kMiB);
}

SIM_TEST(Cache, AProgramThatRepeatsItselfSoonStopsCallingTheDriver, "capacity=16G") {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    const auto step = [&] {
      std::mt19937 random(seed);
      std::vector<void*> live;
      for (int turn = 0; turn < 200; ++turn) {
        live.push_back(allocate(stream, 1 + random() % (uint64_t{1} << (10 + random() % 18))));
        while (!live.empty() && random() % 100 < 45) {
          const auto victim = live.begin() + static_cast<int64_t>(random() % live.size());
          ok(tenon_memory_free(*victim));
          live.erase(victim);
        }
      }
      for (void* address : live) ok(tenon_memory_free(address));
    };
    for (int warm = 0; warm < 10; ++warm) step();
    const uint64_t before = sim.calls();
    for (int again = 0; again < 5; ++again) step();
    EXPECT_EQ(sim.calls(), before) << "seed " << seed;
    ok(tenon_memory_trim(device));
  }
}

STARTUP_TEST(Cache, StaysWithinTheDevicesMemoryThoughItsDriverChecksEachSizeAlone) {
  setenv("QUIRK", "overcommits", 1);
  ok(init({.plugin_path = plugin_file("quirky").c_str()}));
  tenon_device* quirky = device_named("quirky:0");
  tenon_stream* first = new_stream(quirky);
  tenon_stream* second = new_stream(quirky);
  uint32_t* live = allocate(first, 20 * kMiB);
  EXPECT_EQ(result_of(tenon_memory_available, quirky), 6 * kMiB);
  void* address = nullptr;
  fails(tenon_memory_allocate(second, 20 * kMiB, 0, &address), TENON_OUT_OF_MEMORY, {"in all"});
  ok(tenon_memory_free(live));
  allocate(second, 20 * kMiB);
  EXPECT_EQ(reserved(quirky), 20 * kMiB);
}

SIM_TEST(Cache, ThePeakOfReservedBytesOutlastsATrim) {
  ok(tenon_memory_free(allocate(stream, 10 * kMiB)));
  ok(tenon_memory_trim(device));
  EXPECT_EQ(stats(device).peak_reserved_bytes, 10 * kMiB);
  ok(tenon_memory_reset_peak(device));
  EXPECT_EQ(stats(device).peak_reserved_bytes, 0);
}

SIM_TEST(Cache, AvailableMemoryIsTheDriversFigure, "capacity=100M") {
  void* theirs = nullptr;
  ok(sim.control->device->allocate(sim.self, 30 * kMiB, &theirs));
  allocate(stream, 10 * kMiB);
  EXPECT_EQ(result_of(tenon_memory_available, device), 60 * kMiB);
}

}  // namespace
}  // namespace tenon::testing
