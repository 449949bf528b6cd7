// What the reference, which must suit any vendor's order of addition, is too loose to show.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Accuracy);

Number mean_of(const Numbers& values) {
  return std::accumulate(values.begin(), values.end(), Number{0}) / values.size();
}

// How far the result of a norm is from the truth, at worst.
Number error_of_norm(const Numbers& result, Numbers row, bool centred, Number epsilon) {
  // Twice, as one long double does not hold the mean of doubles closely enough.
  for (int pass = 0; pass < (centred ? 2 : 0); ++pass) {
    const Number mean = mean_of(row);
    for (Number& value : row) value -= mean;
  }
  const Number squares = std::inner_product(row.begin(), row.end(), row.begin(), Number{0});
  const Number scale = 1 / std::sqrt(squares / row.size() + epsilon);
  Number worst = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    const Number truth = row[i] * scale;
    const Number error = std::abs(result[i] - truth) / std::max(std::abs(truth), 1.0L);
    worst = std::isnan(error) ? kInf : std::max(worst, error);
  }
  return worst;
}

TEST_P(Accuracy, SaturatingFunctionsReachTheirLimits) {
  const Numbers far = {800, 1e10, 1e30, kInf, -800, -1e10, -1e30, -kInf};
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32, kF64})) {
    const Tensor x = Tensor::of(dtype, {8}, far);
    for (const char* op : {"tanh", "erf"}) {
      EXPECT_EQ(check(op, {Out{}, x}).values(), (Numbers{1, 1, 1, 1, -1, -1, -1, -1})) << op;
    }
    if (dtype == kF64 && !full_grid()) continue;
    EXPECT_EQ(check("sigmoid", {Out{}, x}).values(), (Numbers{1, 1, 1, 1, 0, 0, 0, 0}));
    for (const char* op : {"gelu", "gelu_tanh", "silu"}) {
      const Tensor ends = Tensor::of(dtype, {3}, {1000, highest(dtype), lowest(dtype)});
      EXPECT_EQ(check(op, {Out{}, ends}).values(), (Numbers{1000, highest(dtype), 0})) << op;
    }
  }
}

TEST_P(Accuracy, LayerNormOfEqualValuesIsExactlyZero) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32})) {
    for (const int64_t n : pick<int64_t>({3, 768, 4095, 50257}, {768, 50257})) {
      Numbers values;
      for (const Number value : {12345.678L, 0.1L, -highest(dtype) / 3, highest(dtype), 1e-30L}) {
        values.insert(values.end(), n, value);
      }
      const Tensor out =
          check("layer_norm", {Out{}, Tensor::of(dtype, {5, n}, values), {}, {}, 1e-5});
      EXPECT_EQ(std::ranges::count(out.values(), 0), 5 * n) << name_of(dtype) << " " << n;
    }
  }
}

TEST_P(Accuracy, NormsAreCloseAtAnyMeanAndMagnitude) {
  for (const Dtype dtype : dtypes({kBf16, kF32, kF64}, {kF32})) {
    const Number top = highest(dtype);
    const Number tiny = least_normal(dtype) * 0x1p30L;
    for (const int64_t n : pick<int64_t>({2, 768, 4095, 50257}, {768, 50257})) {
      Numbers outlier = between(-1, 1, n);
      outlier[0] = 1e6;
      Numbers one_step(n, 0x1p20L);
      one_step.back() *= 1 + epsilon(dtype);
      const std::vector<std::pair<Numbers, double>> rows = {{between(12345, 12346, n), 1e-5},
                                                            {between(1e19, 2e19, n), 1e-5},
                                                            {between(-top, top, n), 1e-5},
                                                            {between(top / 2, top, n), 1e-5},
                                                            {outlier, 1e-5},
                                                            {one_step, 1e-12},
                                                            {between(-tiny, tiny, n), 0.0}};
      for (size_t r = 0; r < rows.size(); ++r) {
        const auto& [row, eps] = rows[r];
        const Tensor in = Tensor::of(dtype, {n}, row);
        const Numbers layer = check("layer_norm", {Out{}, in, {}, {}, eps}).values();
        const Numbers rms = check("rms_norm", {Out{}, in, {}, eps}).values();
        const Number allowed = (half(dtype) ? 1 : 16) * epsilon(dtype);
        SCOPED_TRACE(name_of(dtype) + (", row " + std::to_string(r)) + " of " + std::to_string(n));
        EXPECT_LE(error_of_norm(layer, in.values(), true, eps), allowed);
        EXPECT_LE(error_of_norm(rms, in.values(), false, eps), allowed);
      }
    }
  }
}

TEST_P(Accuracy, TheMeanOfEqualValuesIsThatValue) {
  for (const Number value : {12345.678L, 0.1L}) {
    for (const Ints& shape : {Ints{768, 1}, {300004, 1}, {3001, 40}}) {
      const Tensor in = Tensor::of(kF32, shape, {value});
      EXPECT_EQ(check("mean", {Out{}, in, Ints{0}, 0}).values(),
                Numbers(shape[1], convert(value, kF32)))
          << to_text(shape);
    }
  }
}

TEST_P(Accuracy, ASumOrMeanOverflowsOnlyIfItsResultDoes) {
  const Number top = highest(kF32);
  for (const int64_t n : {768, 300004}) {
    check("mean", {Out{}, Tensor::of(kF32, {n}, between(top / 2, top, 997)), Ints{0}, 0});
  }
  Numbers cancelling(301, top);
  std::fill_n(cancelling.begin(), 150, -top);
  check("sum", {Out{}, Tensor::of(kF32, {301}, cancelling), Ints{0}, 0});
}

TEST_P(Accuracy, ARunningSumDoesNotDrift) {
  const Numbers sums = check("cumsum", {Out{}, Tensor::of(kF32, {256, 1024}, {0.1}), 1}).values();
  EXPECT_LE(std::abs(sums.back() / (1024 * convert(0.1, kF32)) - 1), 2 * epsilon(kF32));
}

}  // namespace
}  // namespace tenon::optest
