// TENON_LAUNCH_DEPENDENT changes when a kernel starts, and never what it computes.
#include <numeric>
#include <random>

#include "ops/tests/contracts/devices.hpp"

namespace tenon::testing {
namespace {

TENON_SUITE_ON(HintedReplay, every_device());
TENON_SUITE_ON(DependentLaunch, compiling_devices());

class Hint {
 public:
  Hint(Device device, bool on) : device_(device), before_(dependent_launch(device)) {
    set_dependent_launch(device, on);
  }
  ~Hint() { tenon_device_set_dependent_launch(device_.get(), before_ ? 1 : 0); }
  Hint(const Hint&) = delete;

 private:
  Device device_;
  bool before_;
};

// Each operator reads what the one before it wrote, and overwrites what an earlier one read.
TEST_P(HintedReplay, AHundredWithChangingDataAndIndicesMatchExactlyOnAndOff) {
  constexpr int64_t kSlots = 32;
  constexpr int64_t kBatch = 8;
  constexpr int64_t kWidth = 128;
  for (const bool on : {true, false}) {
    const Hint hint(device_, on);
    const Tensor cache = counting({kSlots, kWidth});
    const Tensor data = counting({kBatch, kWidth});
    const Tensor rows = counting({kBatch, kWidth});
    const Tensor from = counting({kBatch}, 0, TENON_I64);
    const Tensor to = counting({kBatch}, 0, TENON_I32);
    const Graph graph = Graph::capture(s_, [&] {
      for (int layer = 0; layer < 3; ++layer) {
        ops::gather_rows_out(s_, rows, cache, from);
        ops::sub_out(s_, rows, data, rows);
        ops::scatter_rows(s_, cache, rows, to);
      }
    });

    // Whole numbers below 2^24, so the host's own arithmetic must give the very same.
    std::vector<float> expected = cache.to_host<float>(s_);
    std::mt19937 random(7);
    std::vector<float> numbers(kBatch * kWidth);
    std::vector<int64_t> slots(kSlots);
    std::iota(slots.begin(), slots.end(), 0);
    for (int replay = 0; replay < 100; ++replay) {
      for (float& number : numbers) number = static_cast<float>(random() % 1000);
      std::ranges::shuffle(slots, random);
      const std::span sources(slots.begin(), kBatch);
      const std::span targets(slots.begin() + kBatch / 2, kBatch);
      data.upload(s_, numbers);
      from.upload(s_, sources);
      to.upload(s_, targets);
      graph.launch(s_);
      for (int layer = 0; layer < 3; ++layer) {
        const std::vector<float> before = expected;
        for (int64_t i = 0; i < kBatch * kWidth; ++i) {
          expected[targets[i / kWidth] * kWidth + i % kWidth] =
              numbers[i] - before[sources[i / kWidth] * kWidth + i % kWidth];
        }
      }
      ASSERT_TRUE(cache.to_host<float>(s_) == expected) << "replay " << replay << ", hint " << on;
    }
  }
}

TEST_P(DependentLaunch, ReachesTheDriverUnlessItIsSwitchedOff) {
  const Tensor x = counting({4});
  for (const bool on : {true, false}) {
    const Hint hint(device_, on);
    EXPECT_EQ(dependent_launch(device_), on);
    const driver_counts counts = counts_in([&] {
      ops::sub_out(s_, x, x, x);
      Graph::capture(s_, [&] { ops::sub_out(s_, x, x, x); }).launch(s_);
    });
    EXPECT_EQ(counts.launches, 2U);
    EXPECT_EQ(counts.dependent_launches, on ? 2U : 0U);
  }
}

// The second launch raises a flag before its wait, which no real kernel may. The first sees that
// only if it is still running by then.
constexpr std::string_view kOverlap = R"(
TN_KERNEL(1) void overlap(volatile TN_GLOBAL tn_i32* words, tn_i32 is_second) {
  if (is_second) words[0] = 1;
  tn_dependency_wait();
  if (is_second) {
    words[2] = words[1];
    return;
  }
  for (int i = 0; i < 200000 && words[0] == 0; ++i) {}
  words[1] = words[0] != 0 ? 2 : 1;
})";

TEST_P(DependentLaunch, StartsEarlyOnlyOnCudaFromSm90AndAlsoInAGraph) {
  const std::string architecture = device_.info().architecture;
  const bool is_real = GetParam().starts_with("cuda:") && std::stoi(architecture.substr(3)) >= 90;
  const auto overlap = Program(device_, kOverlap).function<int32_t*, int32_t>("overlap");
  const Tensor words = counting({3}, 0, TENON_I32);
  const auto pair = [&] {
    s_.fill(words.address(), 0, words.bytes());
    overlap(s_, {}, words.data<int32_t>(), 0);
    overlap(s_, {.flags = TENON_LAUNCH_DEPENDENT}, words.data<int32_t>(), 1);
  };
  // A busy host may queue the second too late, so it has several tries.
  const auto ever_overlaps = [&](const std::function<void()>& run, int tries) {
    for (int i = 0; i < tries; ++i) {
      run();
      const std::vector<int32_t> seen = words.to_host<int32_t>(s_);
      EXPECT_EQ(seen[2], seen[1]) << "the wait ended before the first launch did";
      if (seen[1] == 2) return true;
    }
    return false;
  };
  for (const bool on : {true, false}) {
    const Hint hint(device_, on);
    const bool expected = on && is_real;
    const Graph graph = Graph::capture(s_, pair);
    EXPECT_EQ(ever_overlaps(pair, expected ? 20 : 2), expected) << "hint " << on;
    EXPECT_EQ(ever_overlaps([&] { graph.launch(s_); }, expected ? 20 : 2), expected)
        << "in a graph, hint " << on;
  }
}

}  // namespace
}  // namespace tenon::testing
