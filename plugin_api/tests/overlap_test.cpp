// Holds the helpers about bytes against the list of every byte, on random layouts.
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <tenon/helpers/byte_runs.hpp>
#include <tenon/helpers/overlap.hpp>

#include "plugin_api/tests/tensors.hpp"

namespace tenon::testing {
namespace {

constexpr int kLayouts = 2000;

tenon_tensor random_layout(std::mt19937& random) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  tenon_tensor tensor = {.dtype = below(2) == 0 ? TENON_U8 : TENON_F32,
                         .rank = static_cast<uint32_t>(below(4))};
  tensor.address = reinterpret_cast<void*>(4096 + 4 * below(8));
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    tensor.shape[axis] = 1 + below(3);
    tensor.strides[axis] = below(25) - 12;
  }
  return tensor;
}

// The address of each byte of each element, in row-major order.
std::vector<int64_t> every_byte(const tenon_tensor& tensor) {
  const int64_t size = element_bytes(tensor.dtype);
  const auto loops = Loops<1>::over({&tensor});
  std::vector<int64_t> bytes(loops.count() * size, reinterpret_cast<intptr_t>(tensor.address));
  for (int64_t i = 0; i < std::ssize(bytes); ++i) {
    bytes[i] += loops.offsets(i / size)[0] * size + i % size;
  }
  return bytes;
}

TEST(Overlap, ATensorThatIsClearOfItselfHasNoByteTwice) {
  std::mt19937 random(1);
  int clear = 0;
  for (int i = 0; i < kLayouts; ++i) {
    const tenon_tensor tensor = random_layout(random);
    if (may_overlap_itself(tensor)) continue;
    ++clear;
    const std::vector<int64_t> bytes = every_byte(tensor);
    ASSERT_EQ(std::set(bytes.begin(), bytes.end()).size(), bytes.size()) << i;
  }
  EXPECT_GT(clear, kLayouts / 2);
}

TEST(Overlap, TheEntangledStrideIsTheLeastThatFallsShort) {
  EXPECT_EQ(entangled_stride(described({2, 3, 4})), std::nullopt);
  EXPECT_EQ(entangled_stride(described({2, 3, 4}, TENON_F32, {4, -3, 1})), 3);
  EXPECT_EQ(entangled_stride(described({2, 3}, TENON_F32, {0, 1})), 0);
  EXPECT_EQ(entangled_stride(described({1, 3}, TENON_F32, {0, 1})), std::nullopt);
}

TEST(Overlap, TensorsThatInterleaveShareNoByte) {
  std::mt19937 random(2);
  int apart = 0;
  for (int i = 0; i < kLayouts; ++i) {
    const tenon_tensor a = random_layout(random);
    const tenon_tensor b = random_layout(random);
    if (!interleave(a, b)) continue;
    ++apart;
    const std::vector<int64_t> first = every_byte(a);
    ASSERT_EQ(std::ranges::find_first_of(first, every_byte(b)), first.end()) << i;
  }
  EXPECT_GT(apart, kLayouts / 10);
}

TEST(ByteRuns, RunsLaidEndToEndHoldEachElementWhereThePackedStridesSay) {
  std::mt19937 random(3);
  for (int i = 0; i < kLayouts; ++i) {
    const tenon_tensor tensor = random_layout(random);
    const ByteRuns runs(tensor, i % 9);
    const std::vector<int64_t> from = every_byte(tensor);
    const std::vector<int64_t> to = every_byte(runs.packed(tensor));
    for (size_t byte = 0; byte < from.size(); ++byte) {
      const int64_t at = to[byte] - std::ranges::min(to);
      ASSERT_LT(at, runs.loops.count() * runs.bytes) << i;
      ASSERT_EQ(runs.loops.offsets(at / runs.bytes)[0] + at % runs.bytes,
                from[byte] - std::ranges::min(from))
          << i;
    }
  }
}

}  // namespace
}  // namespace tenon::testing
