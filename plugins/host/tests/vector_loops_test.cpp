// Each instruction set that this CPU can run, where the operators' own tests meet only the best.
#include "vector_loops.hpp"

#include <gtest/gtest.h>
#include <tenon/helpers/dtype.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "ops/families/catalog.hpp"

namespace tenon::host {
namespace {

using Limits = std::numeric_limits<float>;
constexpr float kInfinity = Limits::infinity();
constexpr float kNan = Limits::quiet_NaN();

class VectorLoopsTest : public ::testing::TestWithParam<const VectorLoops*> {
 protected:
  static const VectorLoops& loops() { return *GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(Targets, VectorLoopsTest, ::testing::ValuesIn(runnable_vector_loops()),
                         [](const auto& test) { return test.param->target; });

// ---- Functions. ----

// The edges, then floats of every exponent, then many where the functions bend.
std::vector<float> arguments() {
  std::vector<float> values;
  for (const float edge :
       {0.0F, Limits::denorm_min(), Limits::min(), 0.9999F, 0.999999F, 0.99999994F, 1.0F, 88.7F,
        88.8F, 103.9F, 104.1F, 200.0F, Limits::max(), kInfinity, kNan}) {
    values.insert(values.end(), {edge, -edge});
  }
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 200'003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -15'000; i <= 15'000; ++i) values.push_back(static_cast<float>(i) * 0.001F);
  return values;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// By halving an interval.
double erfinv(double x) {
  if (!(std::abs(x) < 1)) return std::abs(x) == 1 ? x * HUGE_VAL : std::nan("");
  if (std::abs(x) < 1e-5) return x * std::sqrt(std::numbers::pi) / 2;
  double low = 0, high = 4;
  for (int i = 0; i < 52; ++i)
    (std::erf((low + high) / 2) < std::abs(x) ? low : high) = (low + high) / 2;
  return std::copysign(low, x);
}

struct Function {
  std::string_view name;
  double (*exact)(double);
  double ulps;
  // A tail like exp(-x^2) magnifies the rounding of its exponent.
  double ulps_per_exponent = 0;
};

const Function kFunctions[] = {
    {"sqrt", [](double x) { return std::sqrt(x); }, 0.5},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, 1.5},
    {"exp", [](double x) { return std::exp(x); }, 1.5},
    {"log", [](double x) { return std::log(x); }, 4},
    {"log1p", [](double x) { return std::log1p(x); }, 4},
    {"sin", [](double x) { return std::sin(x); }, 3},
    {"cos", [](double x) { return std::cos(x); }, 3},
    {"tanh", [](double x) { return std::tanh(x); }, 4},
    {"erf", [](double x) { return std::erf(x); }, 3},
    {"erfc", [](double x) { return std::erfc(x); }, 8},
    {"erfinv", erfinv, 4},
    {"exp2", [](double x) { return std::exp2(x); }, 2},
    {"expm1", [](double x) { return std::expm1(x); }, 4},
    {"log2", [](double x) { return std::log2(x); }, 4},
    {"log10", [](double x) { return std::log10(x); }, 4},
    {"tan", [](double x) { return std::tan(x); }, 6},
    {"asin", [](double x) { return std::asin(x); }, 4},
    {"acos", [](double x) { return std::acos(x); }, 4},
    {"atan", [](double x) { return std::atan(x); }, 4},
    {"sinh", [](double x) { return std::sinh(x); }, 4},
    {"cosh", [](double x) { return std::cosh(x); }, 4},
    {"asinh", [](double x) { return std::asinh(x); }, 4},
    {"acosh", [](double x) { return std::acosh(x); }, 4},
    {"atanh", [](double x) { return std::atanh(x); }, 4},
    {"sigmoid", sigmoid, 3},
    {"silu", [](double x) { return x * sigmoid(x); }, 4},
    {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }, 8, 1},
    {"gelu_tanh",
     [](double x) {
       return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
     },
     4, 3},
};

TEST_P(VectorLoopsTest, FunctionsAreWithinAFewUlpsAndRightAtTheEdges) {
  const std::vector<float> x = arguments();
  const void* const inputs[] = {x.data()};
  std::vector<float> y(x.size());
  for (const Function& function : kFunctions) {
    loops().f32_element_loop(function.name)(y.data(), inputs, std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = function.exact(x[i]);
      const auto rounded = static_cast<float>(exact);
      bool right = std::isnan(exact) ? std::isnan(y[i]) : y[i] == rounded;
      if (!right && std::isfinite(rounded) && exact != 0) {
        const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
        const double exponent = std::abs(std::log(std::abs(exact / x[i])));
        right =
            std::abs(y[i] - exact) <= (function.ulps + function.ulps_per_exponent * exponent) * ulp;
        // Once exp(-x) overflows, the gated functions are 0, and not just short of it.
        const bool gated = function.name == "sigmoid" || function.name == "silu" ||
                           function.name == "gelu_tanh" || function.name == "gelu";
        right = right || (gated && x[i] < -1 && std::abs(y[i] - exact) < 100 * Limits::min());
      }
      if (exact == 0) right = right && std::signbit(y[i]) == std::signbit(exact);
      ASSERT_TRUE(right) << function.name << "(" << x[i] << ") is " << exact << ", not " << y[i];
    }
  }
}

TEST_P(VectorLoopsTest, PowersOfABaseAndTheirLogarithmsAreExact) {
  const auto result = [](const char* name, float x) {
    const void* const inputs[] = {&x};
    loops().f32_element_loop(name)(&x, inputs, 1);
    return x;
  };
  for (int exponent = -149; exponent < 128; ++exponent) {
    EXPECT_EQ(result("log2", std::ldexp(1.0F, exponent)), exponent);
    EXPECT_EQ(result("exp2", static_cast<float>(exponent)), std::ldexp(1.0F, exponent));
  }
  for (int exponent = 0; exponent <= 10; ++exponent) {
    EXPECT_EQ(result("log10", static_cast<float>(std::pow(10, exponent))), exponent);
  }
}

TEST_P(VectorLoopsTest, PowIsWithinAnUlpOfLibmsWhicheverExponentsShareAVector) {
  const std::vector<float> x = arguments();
  std::vector<float> exponents(x.size()), y(x.size());
  for (size_t i = 0; i < x.size(); ++i)
    exponents[i] = std::array{3.0F, 1.0F, 2.0F, 2.5F}[i % 37 % 4];
  const void* const inputs[] = {x.data(), exponents.data()};
  loops().f32_element_loop("pow")(y.data(), inputs, std::ssize(x));
  for (size_t i = 0; i < x.size(); ++i) {
    const float exact = std::pow(x[i], exponents[i]);
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(y[i]) : std::nextafter(y[i], exact) == exact)
        << x[i] << " to the power of " << exponents[i] << " is not " << y[i];
  }
}

TEST_P(VectorLoopsTest, AnElementsResultDoesNotDependOnItsPlace) {
  const std::vector<float> x = arguments();
  const std::vector<float> y(x.rbegin(), x.rend());
  for (const auto& [name, rule, arity] : ops::catalog::kPointwise) {
    const ElementLoop loop = loops().f32_element_loop(name);
    if (loop == nullptr) continue;
    std::vector<float> together(x.size());
    const void* const all[] = {x.data(), y.data()};
    loop(together.data(), all, std::ssize(x));
    for (size_t i = 0; i < x.size(); i += i < 100 ? 1 : 37) {
      float alone[2] = {0, 7};
      const void* const one[] = {&x[i], &y[i]};
      loop(alone, one, 1);
      ASSERT_TRUE(alone[0] == together[i] || (std::isnan(alone[0]) && std::isnan(together[i])))
          << name << " of " << x[i];
      ASSERT_EQ(alone[1], 7);
    }
  }
}

// ---- Halves. ----

// Straight from the definition of the format. The code of infinity gives the next power of two.
double magnitude_of(unsigned bits, int mantissa) {
  const int bias = (1 << (14 - mantissa)) - 1;
  const auto exponent = static_cast<int>((bits & 0x7fffU) >> mantissa);
  const unsigned digits = (bits & ((1U << mantissa) - 1)) | (exponent == 0 ? 0 : 1U << mantissa);
  return std::ldexp(digits, std::max(exponent, 1) - bias - mantissa);
}

void check_widening(const HalfLoops& half, int mantissa) {
  const unsigned infinity = 0x7fffU >> mantissa << mantissa;
  std::vector<uint16_t> all(65536 + 3);  // With a tail.
  std::iota(all.begin(), all.end(), uint16_t{0});
  std::vector<float> wide(all.size());
  half.widen(wide.data(), all.data(), std::ssize(all));
  for (size_t i = 0; i < all.size(); ++i) {
    const unsigned code = all[i] & 0x7fffU;
    ASSERT_EQ(std::isnan(wide[i]), code > infinity) << i;
    if (code > infinity) continue;
    ASSERT_EQ(std::abs(wide[i]), code == infinity ? kInfinity : magnitude_of(code, mantissa)) << i;
    ASSERT_EQ(std::signbit(wide[i]), all[i] != code) << i;
  }
}

void check_narrowing(const HalfLoops& half, int mantissa) {
  const unsigned infinity = 0x7fffU >> mantissa << mantissa;
  std::vector<float> values;
  std::vector<unsigned> expected;
  const auto expect = [&](float value, unsigned code) {
    values.insert(values.end(), {value, -value});
    expected.insert(expected.end(), {code, code | 0x8000U});
  };
  for (unsigned code = 0; code < infinity; ++code) {
    const double value = magnitude_of(code, mantissa);
    const auto tie = static_cast<float>((value + magnitude_of(code + 1, mantissa)) / 2);
    expect(static_cast<float>(value), code);
    expect(std::nextafter(tie, 0.0F), code);
    expect(tie, code + code % 2);
    expect(std::nextafter(tie, kInfinity), code + 1);
  }
  expect(Limits::denorm_min(), 0);
  expect(Limits::max(), infinity);
  expect(kInfinity, infinity);
  std::vector<uint16_t> codes(values.size());
  half.narrow(codes.data(), values.data(), std::ssize(values));
  for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(codes[i], expected[i]) << values[i];

  for (const uint32_t bits : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xffffffffU}) {
    const std::vector<float> nans(17, std::bit_cast<float>(bits));
    half.narrow(codes.data(), nans.data(), std::ssize(nans));
    for (size_t i = 0; i < nans.size(); ++i) ASSERT_GT(codes[i] & 0x7fffU, infinity) << bits;
  }
}

TEST_P(VectorLoopsTest, EveryHalfWidensExactly) {
  check_widening(loops().f16, 10);
  check_widening(loops().bf16, 7);
}

TEST_P(VectorLoopsTest, NarrowingRoundsToNearestEvenAroundEveryTie) {
  check_narrowing(loops().f16, 10);
  check_narrowing(loops().bf16, 7);
}

// ---- Rows and products. Small whole numbers make every sum exact, in any order. ----

template <class T>
std::vector<T> whole_numbers(int64_t count) {
  std::mt19937 random(static_cast<unsigned>(count));
  std::vector<T> values(count);
  for (T& value : values) value = cast<T>(static_cast<int>(random() % 17) - 8);
  return values;
}

template <class T>
void check_rows(const RowLoops<T>& rows) {
  for (int64_t count = 1; count <= 70; ++count) {
    SCOPED_TRACE(count);
    std::vector<T> x = whole_numbers<T>(count);
    EXPECT_EQ(rows.sum(x.data(), count), std::accumulate(x.begin(), x.end(), T{0}));
    EXPECT_EQ(rows.sum_squares(x.data(), count),
              std::inner_product(x.begin(), x.end(), x.begin(), T{0}));
    EXPECT_EQ(rows.max(x.data(), count), std::ranges::max(x));
    EXPECT_EQ(rows.min(x.data(), count), std::ranges::min(x));

    std::vector<T> y(count);
    rows.rescale(y.data(), x.data(), 1, 2, 3, count);
    for (int64_t i = 0; i < count; ++i) EXPECT_EQ(y[i], (x[i] - 1) * 2 + 3);

    x[count / 2] = -kInfinity;
    const double epsilon = std::numeric_limits<T>::epsilon();
    const T total = rows.exp_and_sum(y.data(), x.data(), 8, count);
    for (int64_t i = 0; i < count; ++i) EXPECT_NEAR(y[i], std::exp(x[i] - 8.0), 2 * epsilon * y[i]);
    EXPECT_NEAR(total, std::accumulate(y.begin(), y.end(), 0.0), 8 * epsilon * total);

    for (int64_t i = 0; i < count; ++i) {
      const T before = std::exchange(x[i], kNan);
      EXPECT_TRUE(std::isnan(rows.max(x.data(), count))) << i;
      EXPECT_TRUE(std::isnan(rows.min(x.data(), count))) << i;
      EXPECT_TRUE(std::isnan(rows.exp_and_sum(y.data(), x.data(), 8, count))) << i;
      x[i] = before;
    }
  }
}

TEST_P(VectorLoopsTest, RowLoopsTakeEveryElementAndKeepNan) {
  check_rows(loops().f32_rows);
  check_rows(loops().f64_rows);
}

template <class T>
void check_across(const RowLoops<T>& rows) {
  for (int64_t count = 1; count <= 40; ++count) {
    std::vector<T> x = whole_numbers<T>(count);
    std::vector<double> sums(count, 1);
    std::vector<double> greatest = sums;
    std::vector<double> least = sums;
    const auto take = [&] {
      rows.sum_across(sums.data(), x.data(), count);
      rows.max_across(greatest.data(), x.data(), count);
      rows.min_across(least.data(), x.data(), count);
    };
    const int64_t odd_one = count / 2;
    const T before = std::exchange(x[odd_one], kNan);
    take();
    x[odd_one] = before;
    take();
    for (int64_t i = 0; i < count; ++i) {
      if (i == odd_one) {
        EXPECT_TRUE(std::isnan(sums[i]) && std::isnan(greatest[i]) && std::isnan(least[i]))
            << count;
        continue;
      }
      EXPECT_EQ(sums[i], 1 + 2 * x[i]);
      EXPECT_EQ(greatest[i], std::max<double>(x[i], 1));
      EXPECT_EQ(least[i], std::min<double>(x[i], 1));
    }
  }
}

TEST_P(VectorLoopsTest, LoopsAcrossKeepEachColumnApartAndKeepNan) {
  check_across(loops().f32_rows);
  check_across(loops().f64_rows);
}

template <class T, class Stored>
void check_products(const ProductLoops& products) {
  for (const int64_t lines : {1, 7, 8, 19}) {
    for (const int64_t length : {1, 15, 16, 37}) {
      const int64_t stride = length + 3;
      const auto matrix = whole_numbers<Stored>((lines - 1) * stride + length);
      const auto short_x = whole_numbers<T>(lines);
      const auto long_x = whole_numbers<T>(length);
      std::vector<T> dots(lines, 5);
      std::vector<T> sums(length, 5);
      products.add_dots(dots.data(), long_x.data(), matrix.data(), stride, lines, length);
      products.add_lines(sums.data(), short_x.data(), matrix.data(), stride, lines, length);
      for (int64_t line = 0; line < lines; ++line) {
        for (int64_t i = 0; i < length; ++i) {
          dots[line] -= long_x[i] * cast<T>(matrix[line * stride + i]);
          sums[i] -= short_x[line] * cast<T>(matrix[line * stride + i]);
        }
      }
      EXPECT_EQ(dots, std::vector<T>(lines, 5)) << lines << " x " << length;
      EXPECT_EQ(sums, std::vector<T>(length, 5)) << lines << " x " << length;
    }
  }
}

TEST_P(VectorLoopsTest, VectorTimesMatrixIsRightInBothLayouts) {
  check_products<float, F16>(loops().products(TENON_F16));
  check_products<float, BF16>(loops().products(TENON_BF16));
  check_products<float, float>(loops().products(TENON_F32));
  check_products<double, double>(loops().products(TENON_F64));
}

TEST_P(VectorLoopsTest, RandomNumbersHaveTheBitsOfTheirDefinition) {
  constexpr int64_t kBlocks = 500;
  for (const bool normal : {false, true}) {
    const Distribution distribution = {normal, 1.5, 3, tenon_uniform_range_f32(TENON_F32, -1, 0.3),
                                       tenon_uniform_range(TENON_F64, -1, 0.3)};
    std::vector<float> floats(4 * kBlocks);
    std::vector<double> doubles(2 * kBlocks);
    loops().f32_random(floats.data(), distribution, 42, 7, kBlocks);
    loops().f64_random(doubles.data(), distribution, 42, 7, kBlocks);
    for (int64_t i = 0; i < kBlocks; ++i) {
      const tenon_philox_block block = tenon_philox(42, 7 + i);
      const auto four =
          normal ? tenon_normal_f32(block, 1.5F, 3) : tenon_uniform_f32(block, distribution.f32);
      const auto two =
          normal ? tenon_normal_f64(block, 1.5, 3) : tenon_uniform_f64(block, distribution.f64);
      ASSERT_TRUE(std::equal(four.at, four.at + 4, &floats[4 * i])) << i;
      ASSERT_TRUE(std::equal(two.at, two.at + 2, &doubles[2 * i])) << i;
    }
  }
}

TEST_P(VectorLoopsTest, RandomIntegersAreTheirBlocksAsFractions) {
  constexpr uint64_t kSeed = 0xfedcba9876543210, kCounter = 0xffffffff - 100;
  std::vector<int64_t> any(301), some(any.size());
  loops().i64_random(any.data(), {}, kSeed, kCounter, std::ssize(any));
  loops().i64_random(some.data(), {.low = 5, .choices = 256}, kSeed, kCounter, std::ssize(some));
  for (size_t i = 0; i < any.size(); ++i) {
    const tenon_philox_block block = tenon_philox(kSeed, kCounter + i);
    ASSERT_EQ(any[i], static_cast<int64_t>(uint64_t{block.at[3]} << 32 | block.at[2])) << i;
    ASSERT_EQ(some[i], 5 + (block.at[3] >> 24)) << i;
  }
}

TEST_P(VectorLoopsTest, TapsFoldLinesOfEveryLength) {
  const int32_t begins[] = {0, 3};
  const Tap taps[] = {{2, 1, 20}, {0, 2, 0}, {1, 4, 10}};
  const TapLoops& folds = loops().taps;
  for (int64_t lanes = 1; lanes <= 70; ++lanes) {
    std::vector<float> in(3 * lanes), sums(lanes), means(lanes), tops(lanes), placed(lanes);
    for (int i = 0; float& value : in) value = static_cast<float>(i++ * 7 % 11 % 3);
    in.back() = in[lanes - 1] = kNan;
    const std::vector<float> twos(lanes, 2);
    std::vector<int32_t> places(lanes);
    for (const auto& [fold, out] : {std::pair{folds.sums, sums.data()},
                                    {folds.means, means.data()},
                                    {folds.maxima, tops.data()},
                                    {folds.place_maxima, placed.data()}}) {
      fold({begins, taps, lanes, in.data(), lanes, out, lanes, twos.data(), twos.data(), nullptr,
            places.data()});
    }
    for (int64_t i = 0; i + 1 < lanes; ++i) {
      const float line[] = {in[i], in[lanes + i], in[2 * lanes + i]};
      const float sum = 2 * line[0] + 4 * line[1] + line[2],
                  *top = std::max_element(line, line + 3);
      ASSERT_EQ(std::tuple(sums[i], means[i], tops[i], placed[i], places[i]),
                std::tuple(sum, sum / 4, *top, *top, 10 * (top - line)))
          << i << " of " << lanes;
    }
    EXPECT_TRUE(std::isnan(tops.back()) && std::isnan(placed.back()) && places.back() == 20);
  }
}

TEST_P(VectorLoopsTest, PanelsOfEveryWidthAddToJustTheirColumns) {
  const std::vector<int64_t> rows = {9, 0, 3, 3, 20, 1, 7, 40}, terms = {0, 5, 2};
  std::vector<float> left(128), panel(terms.size() * kPanelWidth);
  std::iota(left.begin(), left.end(), -50.0F);
  std::iota(panel.begin(), panel.end(), -90.0F);
  for (const bool by_column : {false, true}) {
    for (int64_t columns = 1; columns <= kPanelWidth; ++columns) {
      std::vector<float> sums((rows.size() + 1) * kPanelWidth, 1), expected = sums;
      for (size_t i = 0; i < rows.size(); ++i) {
        for (int64_t j = 0; j < columns; ++j) {
          for (size_t t = 0; t < terms.size(); ++t) {
            expected[i * kPanelWidth + j] +=
                left[rows[i] + terms[t] + (by_column ? j : 0)] * panel[t * kPanelWidth + j];
          }
        }
      }
      (by_column ? loops().panels.add_by_column : loops().panels.add_products)(
          sums.data(), kPanelWidth, {left.data(), rows, terms}, panel.data(), columns);
      ASSERT_EQ(sums, expected) << columns << " columns";
    }
  }
}

}  // namespace
}  // namespace tenon::host
