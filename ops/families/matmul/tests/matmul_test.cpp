#include <array>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Matmul);

// m, k and n.
using ProductSizes = std::array<int64_t, 3>;

TEST_P(Matmul, IsRightOnEveryDtype) {
  for (const Dtype dtype : dtypes(kNumberDtypes, {kI8, kI64, kF16, kF64})) {
    for (const auto& [m, k, n] :
         pick<ProductSizes>({{33, 65, 31}, {32, 64, 48}, {1, 131, 67}}, {{33, 65, 31}})) {
      const Tensor a = random(dtype, {m, k});
      const Tensor b = random(dtype, {k, n});
      check("matmul", {Out{}, a, b, random(dtype, {n})});
      if (full_grid()) check("matmul", {Out{}, a, b});
    }
  }
}

TEST_P(Matmul, IsRightAtTheEdgesOfTiles) {
  const std::vector<ProductSizes> sizes = {
      {1, 1, 1},      {2, 3, 5},      {31, 32, 33}, {63, 1, 65},   {64, 64, 64},  {65, 63, 1},
      {129, 17, 127}, {128, 40, 256}, {5, 4095, 7}, {1, 50257, 1}, {257, 9, 130}, {66001, 2, 2}};
  for (const Dtype dtype : dtypes({kBf16, kF32}, {kF32})) {
    for (const auto& [m, k, n] : sizes) {
      check("matmul", {Out{}, small(dtype, {m, k}), small(dtype, {k, n})});
    }
  }
}

TEST_P(Matmul, AFewRowsMeetEitherLayoutOfWeights) {
  for (const Dtype dtype : dtypes({kF16, kBf16, kF32}, {kF32})) {
    for (const Layout layout : {kDense, kTransposed}) {
      for (const auto& [m, k, n] :
           {ProductSizes{1, 768, 136}, {1, 8, 50257}, {1, 4095, 33}, {3, 96, 200}}) {
        check("matmul",
              {Out{}, random(dtype, {m, k}), random(dtype, {k, n}, layout), random(dtype, {n})});
      }
    }
  }
}

// These values differ from 1 only in bits that TF32 drops.
TEST_P(Matmul, F32KeepsItsFullPrecision) {
  for (const auto& [m, k, n] : {ProductSizes{128, 64, 128}, {1, 64, 128}}) {
    check("matmul", {Out{}, Tensor::of(kF32, {m, k}, between(1.0002, 1.0004, m * k)),
                     Tensor::of(kF32, {k, n}, between(1.0002, 1.0004, k * n))});
  }
}

TEST_P(Matmul, HalvesAccumulateInF32AndMayGiveIt) {
  for (const Dtype dtype : dtypes({kF16, kBf16}, {kBf16})) {
    for (const auto& [m, k, n] :
         pick<ProductSizes>({{16, 4096, 16}, {1, 4096, 24}, {33, 65, 31}}, {{16, 4096, 16}})) {
      for (const Dtype result : pick<Dtype>({dtype, kF32}, {kF32})) {
        check("matmul", {Out{}, Tensor::of(dtype, {m, k}, whole(0, 3, m * k)),
                         Tensor::of(dtype, {k, n}, whole(0, 3, k * n)), small(dtype, {n}), result});
      }
    }
  }
}

TEST_P(Matmul, EveryTensorMayHaveAnyLayout) {
  for (const Dtype dtype : dtypes({kBf16, kF32}, {kF32})) {
    for (const auto& [m, k, n] : pick<ProductSizes>({{16, 24, 32}, {1, 33, 19}}, {{16, 24, 32}})) {
      const Tensor a = random(dtype, {m, k});
      const Tensor b = random(dtype, {k, n});
      for (const Layout layout : kInputLayouts) {
        check("matmul", {Out{}, random(dtype, a.shape, layout), random(dtype, b.shape, layout)});
        if (!full_grid()) continue;
        check("matmul", {Out{}, random(dtype, a.shape, layout), b});
        check("matmul", {Out{}, a, random(dtype, b.shape, layout)});
        check("matmul", {Out{}, a, b, random(dtype, {n}, layout)});
      }
      for (const Layout layout : kOutputLayouts) {
        check("matmul", {Out{layout}, a, b, random(dtype, {n})});
      }
    }
  }
}

TEST_P(Matmul, BatchAxesBroadcast) {
  const std::vector<std::pair<Ints, Ints>> batches = {
      {{3}, {3}}, {{3}, {}}, {{}, {3}}, {{1}, {3}}, {{2, 1}, {3}}, {{2, 1, 3}, {1, 2, 1}}};
  for (const Dtype dtype : dtypes({kI32, kF16, kF32}, {kF32})) {
    for (auto [a, b] : batches) {
      a.insert(a.end(), {9, 16});
      b.insert(b.end(), {16, 8});
      for (const Layout layout :
           pick<Layout>({kDense, kTransposed, kColumnMajor, kReversed}, {kDense})) {
        check("matmul", {Out{}, random(dtype, a, layout), random(dtype, b, layout)});
        if (full_grid()) check("matmul", {Out{layout}, random(dtype, a), random(dtype, b)});
      }
    }
  }
  // More batches than the second or third axis of a grid can count.
  check("matmul", {Out{}, small(kF32, {66001, 1, 2}), small(kF32, {66001, 2, 2})});
}

TEST_P(Matmul, TheBiasBroadcastsToTheOutput) {
  for (const Dtype dtype : dtypes({kBf16, kF32}, {kF32})) {
    for (const Ints& bias : {Ints{}, {1}, {8}, {8, 1}, {8, 8}, {3, 1, 8}, {3, 8, 8}}) {
      for (const Ints& b : {Ints{16, 8}, {3, 16, 8}}) {
        check("matmul", {Out{}, random(dtype, {3, 8, 16}), random(dtype, b), random(dtype, bias)});
      }
    }
  }
}

TEST_P(Matmul, NanAndInfinityReachOnlyTheirOwnRowsAndColumns) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32})) {
    for (const int64_t m : {1, 33}) {
      // The zeros of `a` must still be multiplied.
      Numbers a = whole(-1, 1, m * 35);
      Numbers b = ordinary(dtype, 35L * 37);
      if (m > 1) a[35] = kNan;
      a[0] = 0;
      b[3] = b[37 * 34 + 36] = kInf;
      b[37 * 20 + 9] = kNan;
      check("matmul", {Out{}, Tensor::of(dtype, {m, 35}, a), Tensor::of(dtype, {35, 37}, b)});
    }
  }
}

TEST_P(Matmul, TheOutputMayBeAnyInput) {
  const Tensor x = random(kF32, {67, 67});
  const Tensor y = random(kF32, {67, 67});
  check("matmul", {x, x, y});
  check("matmul", {x, y, x});
  check("matmul", {x, y, y, x});
}

}  // namespace
}  // namespace tenon::optest
