// The loop runs on an emulation of the tile registers, and on each unit that the CPU has.
#include "tile_product.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "gathered_product.hpp"
#include "tests/support/process.hpp"
#include "tile_loop.hpp"
#include "tile_units.hpp"

namespace tenon::host {
namespace {

class EmulatedRegisters {
 public:
  template <int kTile>
  void zero() {
    std::memset(registers_[kTile], 0, sizeof(registers_[kTile]));
  }
  template <int kTile>
  void load(const void* from, int64_t pitch) {
    for (int64_t row = 0; row < 16; ++row) {
      std::memcpy(&registers_[kTile][row], static_cast<const char*>(from) + row * pitch, 64);
    }
  }
  template <int kTile>
  void stream(const void* from, int64_t pitch) {
    load<kTile>(from, pitch);
  }
  template <int kTile>
  void store(void* to, int64_t pitch) {
    for (int64_t row = 0; row < 16; ++row) {
      std::memcpy(static_cast<char*>(to) + row * pitch, &registers_[kTile][row], 64);
    }
  }
  template <int kSums, int kLeft, int kRight>
  void add() {
    using Floats [[gnu::vector_size(64)]] = float;
    for (int i = 0; i < 16; ++i) {
      auto sums = Floats(registers_[kSums][i]);
      for (int p = 0; p < 16; ++p) {
        const tiles::Pairs a = tiles::Pairs{} + registers_[kLeft][i][p], b = registers_[kRight][p];
        sums += Floats(a << 16) * Floats(b << 16) + Floats(a >> 16 << 16) * Floats(b >> 16 << 16);
      }
      registers_[kSums][i] = tiles::Pairs(sums);
    }
  }
  static void narrow(uint16_t* to, const float* from) {
    for (int i = 0; i < 32; ++i) to[i] = cast<BF16>(from[i]).bits;
  }

 private:
  tiles::Pairs registers_[8][16];
};

constexpr const char* kUnitNames[] = {"Emulated", "Vectors", "AMX"};

std::vector<TileLoop> tile_loops() {
  std::vector<TileLoop> loops = {tiles::multiply<tiles::OnTiles<EmulatedRegisters>>,
                                 pair_vector_loop(), amx_loop()};
  std::erase(loops, nullptr);
  return loops;
}

// Small whole numbers, whose sums are exact in any order. It has no room to spare, so that a
// sanitizer sees any access beyond it.
class Filled {
 public:
  Filled(tenon_dtype dtype, int64_t rows, int64_t columns, int64_t row_stride,
         int64_t column_stride)
      : values_((rows - 1) * row_stride + (columns - 1) * column_stride + 1),
        bytes_(values_.size() * element_bytes(dtype)),
        matrix_{bytes_.data(), dtype, row_stride, column_stride} {
    std::minstd_rand random(values_.size());
    for (float& value : values_) value = static_cast<float>(random() % 15) - 7;
    converter(dtype, TENON_F32)(bytes_.data(), 1, values_.data(), 1, std::ssize(values_));
  }

  const Matrix& matrix() const { return matrix_; }
  tenon_tensor tensor() const { return {.address = matrix_.start, .dtype = matrix_.dtype}; }
  // What it was filled with.
  float* at(int64_t row, int64_t column) {
    return values_.data() + row * matrix_.row_stride + column * matrix_.column_stride;
  }
  // Whether its memory, gaps included, holds those values.
  bool is_as_expected() const {
    std::vector<std::byte> expected(bytes_.size());
    converter(matrix_.dtype, TENON_F32)(expected.data(), 1, values_.data(), 1, std::ssize(values_));
    return std::memcmp(expected.data(), bytes_.data(), bytes_.size()) == 0;
  }

 private:
  std::vector<float> values_;
  std::vector<std::byte> bytes_;
  Matrix matrix_;
};

bool multiplies_right(TileLoop loop, int64_t m, int64_t n, int64_t k, uint32_t seed) {
  std::mt19937 random(seed);
  const auto make = [&](tenon_dtype dtype, int64_t rows, int64_t columns) {
    const int64_t step = random() % 5 == 0 ? 2 : 1, gap = random() % 2 == 0 ? 0 : 3;
    return random() % 3 != 0 ? Filled(dtype, rows, columns, columns * step + gap, step)
                             : Filled(dtype, rows, columns, step, rows * step + gap);
  };
  const tenon_dtype dtype = seed % 2 == 0 ? TENON_BF16 : TENON_F32;
  Filled a = make(TENON_BF16, m, k), b = make(TENON_BF16, k, n), result = make(dtype, m, n);
  Filled bias(dtype, m, n, 0, 1), other = make(dtype, m, n);
  Filled* const addend = std::array<Filled*, 4>{nullptr, &bias, &other, &result}[seed / 2 % 4];
  multiply_in_tiles(loop, result.matrix(), addend != nullptr ? addend->matrix() : Matrix{}, m, n, k,
                    a.matrix(), b.matrix());
  const int64_t a_step = a.matrix().column_stride, b_step = b.matrix().row_stride;
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      float sum = addend != nullptr ? *addend->at(i, j) : 0;
      const float *x = a.at(i, 0), *y = b.at(0, j);
      for (int64_t t = 0; t < k; ++t) sum += x[t * a_step] * y[t * b_step];
      *result.at(i, j) = sum;
    }
  }
  return result.is_as_expected();
}

class TileProducts : public ::testing::TestWithParam<TileLoop> {};

INSTANTIATE_TEST_SUITE_P(Units, TileProducts, ::testing::ValuesIn(tile_loops()),
                         [](const auto& test) { return kUnitNames[test.index]; });

TEST_P(TileProducts, AreExactInEveryLayoutWithEveryAddend) {
  const int64_t shapes[][3] = {{5, 7, 1},    {32, 32, 32},   {33, 65, 95},
                               {70, 31, 64}, {33, 33, 2101}, {601, 33, 33}};
  for (const auto [m, n, k] : shapes) {
    for (uint32_t seed = 0; seed < 16; ++seed) {
      EXPECT_TRUE(multiplies_right(GetParam(), m, n, k, seed + 16 * k))
          << m << " x " << n << " x " << k << ", seed " << seed;
    }
  }
}

TEST_P(TileProducts, KeepANanOrAnInfinityToItsRowAndColumn) {
  constexpr int64_t kSide = 37;
  std::vector<BF16> a(kSide * kSide, cast<BF16>(1.0F)), b = a;
  a.back() = cast<BF16>(INFINITY);
  b.front() = cast<BF16>(NAN);
  std::vector<float> c(kSide * kSide);
  multiply_in_tiles(GetParam(), dense_matrix(c.data(), kSide), {}, kSide, kSide, kSide,
                    dense_matrix(a.data(), kSide), dense_matrix(b.data(), kSide));
  for (int64_t at = 0; at < kSide * kSide; ++at) {
    if (at % kSide == 0) {
      EXPECT_TRUE(std::isnan(c[at])) << at;
    } else {
      EXPECT_EQ(c[at], at / kSide == kSide - 1 ? INFINITY : kSide) << at;
    }
  }
}

TEST_P(TileProducts, RunOnNewThreadsAndInAForkedChild) {
  const auto is_right = [] { return multiplies_right(GetParam(), 40, 40, 40, 0); };
  ASSERT_TRUE(is_right());
  std::jthread([&] { EXPECT_TRUE(is_right()); }).join();
  EXPECT_EQ(testing::code_of_fork([&] { return is_right() ? 0 : 1; }), 0);
}

// A convolution along one axis, whose channels lie side by side in the image but not in the weight.
TEST_P(TileProducts, GatherWindowsThatOverlap) {
  constexpr int64_t kTaps = 3, kFilters = 70;
  for (const auto& [channels, count] : {std::pair{3, 600}, {48, 35}, {1400, 5}}) {
    Filled image(TENON_BF16, count + kTaps - 1, channels, channels + 8, 1);
    Filled weight(TENON_BF16, kFilters, channels * kTaps, channels * kTaps, 1);
    Filled result(TENON_BF16, kFilters, count, count, 1);
    GatheredProduct::Shape shape = {.columns = {kFilters, {count, channels * kTaps, 0}},
                                    .tiles = GetParam()};
    shape.rows.add({count, {1, channels + 8}});
    shape.terms.add({channels, {kTaps, 1}});
    shape.terms.add({kTaps, {1, channels + 8}});
    GatheredProduct(shape).run(result.tensor(), image.matrix().start, weight.tensor(), nullptr);
    for (int64_t at = 0; at < kFilters * count; ++at) {
      const float *x = image.at(at % count, 0), *w = weight.at(at / count, 0);
      float sum = 0;
      for (int64_t t = 0; t < channels * kTaps; ++t) {
        sum += x[t % kTaps * (channels + 8) + t / kTaps] * w[t];
      }
      *result.at(0, at) = sum;
    }
    EXPECT_TRUE(result.is_as_expected()) << channels;
  }
}

}  // namespace
}  // namespace tenon::host
