// softmax, log_softmax, layer_norm and rms_norm.
#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

const std::vector<std::string> kSoftmaxes = {"softmax", "log_softmax"};
const std::vector<std::string> kNormalizations = {"softmax", "log_softmax", "layer_norm",
                                                  "rms_norm"};

// The arguments that run any of them over the last axis.
Args over_rows(Samples& samples, const std::string& op, const Arg& out, const Tensor& in,
               Layout layout = kDense) {
  if (op.ends_with("softmax")) return {out, in, -1};
  const Tensor weight = samples.random(in.dtype, {in.shape.back()}, layout);
  if (op == "rms_norm") return {out, in, weight, 1e-6};
  return {out, in, weight, samples.random(in.dtype, weight.shape, layout), 1e-5};
}

TENON_DEVICE_SUITE(Normalization);

TEST_P(Normalization, IsRightOnEveryFloat) {
  const Dtypes slice = {kF16, kF64, kBf16, kF16};
  for (size_t i = 0; i < kNormalizations.size(); ++i) {
    for (const Dtype dtype : dtypes(kFloatDtypes, {slice[i]})) {
      for (const Ints& shape : pick<Ints>({{2, 5, 768}, {131}, {2, 4096}}, {{2, 5, 768}})) {
        check(kNormalizations[i],
              over_rows(*this, kNormalizations[i], Out{}, random(dtype, shape)));
      }
    }
  }
}

TEST_P(Normalization, IsRightAtAnyRowLength) {
  for (const std::string& op : kNormalizations) {
    for (const int64_t n : pick(kLaneSizes, op == "softmax" ? kLaneSizes : Ints{31, 33, 65})) {
      check(op, over_rows(*this, op, Out{}, random(kF32, {3, n})));
    }
  }
  for (const std::string& op : pick<std::string>(kNormalizations, {"softmax", "layer_norm"})) {
    for (const Ints& shape :
         pick<Ints>({{3, 257}, {3, 1024}, {3, 4095}, {2, 16384}, {2, 50257}, {66001, 2}},
                    {{3, 4095}, {2, 50257}})) {
      check(op, over_rows(*this, op, Out{}, random(kF32, shape)));
    }
  }
}

TEST_P(Normalization, EveryTensorMayHaveAnyLayout) {
  for (const std::string& op : pick<std::string>(kNormalizations, {"layer_norm"})) {
    for (const Dtype dtype : dtypes({kF16, kF32}, {kF32})) {
      const Ints shape = {3, 5, 40};
      for (const Layout layout : kInputLayouts) {
        check(op, over_rows(*this, op, Out{}, random(dtype, shape, layout)));
        if (full_grid()) check(op, over_rows(*this, op, Out{}, random(dtype, shape), layout));
      }
      for (const Layout layout : pick(kOutputLayouts, {kGapped})) {
        check(op, over_rows(*this, op, Out{layout}, random(dtype, shape)));
      }
    }
  }
}

TEST_P(Normalization, TheOutputMayBeTheInput) {
  for (const std::string& op : kNormalizations) {
    for (const int64_t n : pick<int64_t>({65, 9001}, {65})) {
      const Tensor x = random(kF32, {3, n});
      check(op, over_rows(*this, op, x, x));
    }
  }
}

TEST_P(Normalization, SoftmaxRunsAlongAnyAxis) {
  for (const std::string& op : pick<std::string>(kSoftmaxes, {"softmax"})) {
    for (const int axis : {0, 1, -2}) check(op, {Out{}, random(kF32, {33, 65, 7}), axis});
  }
}

TEST_P(Normalization, SoftmaxTakesHugeAndInfiniteScores) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32})) {
    for (const int64_t n : pick<int64_t>({3, 65, 9001}, {65})) {
      Numbers values;
      const auto add_row = [&](Numbers row, Number last) {
        row.back() = last;
        values.insert(values.end(), row.begin(), row.end());
      };
      add_row(between(9990, 10000, n), 10001);
      add_row(between(-10000, -9990, n), -10001);
      add_row(between(-200, 200, n), 0);
      add_row(Numbers(n, highest(dtype)), highest(dtype) / 2);
      add_row(Numbers(n, lowest(dtype)), lowest(dtype));
      // A running maximum is still -inf when it meets the first finite score.
      add_row(Numbers(n, -kInf), -3);
      add_row(Numbers(n, -kInf), -kInf);
      add_row(Numbers(n, -kInf), kNan);
      for (const Number last : {-kInf, kInf, kNan}) add_row(ordinary(dtype, n), last);
      const Tensor in = Tensor::of(dtype, {std::ssize(values) / n, n}, values);
      for (const std::string& op : kSoftmaxes) check(op, {Out{}, in, 1});
    }
  }
}

TEST_P(Normalization, SoftmaxCastsToTheGivenDtypeFirst) {
  for (const auto& [from, to] : pick<std::pair<Dtype, Dtype>>(
           {{kBf16, kF32}, {kF32, kF16}, {kF32, kBf16}, {kF64, kF32}, {kF16, kF64}, {kI32, kF32}},
           {{kF32, kBf16}})) {
    if (!computes(from) || !computes(to)) continue;
    for (const std::string& op : pick<std::string>(kSoftmaxes, {"softmax"})) {
      check(op, {Out{}, Tensor::of(from, {3, 131}, between(20, 28, 393)), 1, to});
    }
  }
}

TEST_P(Normalization, WeightAndBiasAreOptionalAndOfAnyFloat) {
  for (const Dtype dtype : dtypes({kBf16, kF32, kF64}, {kBf16})) {
    const Tensor in = random(dtype, {3, 131});
    check("layer_norm", {Out{}, in, {}, random(kF32, {131}), 0.5});
    check("rms_norm", {Out{}, in, {}, 0.5});
    if (!full_grid()) continue;
    check("layer_norm", {Out{}, in, {}, {}, 0.0});
    check("layer_norm", {Out{}, in, random(kF32, {131}), {}, 1e-5});
    for (const Dtype other : dtypes(kFloatDtypes, {})) {
      check("layer_norm", {Out{}, in, random(other, {131}), random(kF16, {131}), 1e-5});
      check("rms_norm", {Out{}, in, random(other, {131}), 1e-5});
    }
  }
}

TEST_P(Normalization, NormsSurviveALargeMeanAConstantRowAndANan) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32})) {
    Numbers values;
    for (const Numbers& row :
         {between(998, 1002, 65), between(-6e4, 6e4, 65), between(-1e-3, 1e-3, 65), Numbers(65, 0),
          Numbers(65, 3), ordinary(dtype, 65), ordinary(dtype, 65)}) {
      values.insert(values.end(), row.begin(), row.end());
    }
    values[5 * 65 + 40] = kNan;
    for (const std::string op : {"layer_norm", "rms_norm"}) {
      check(op, over_rows(*this, op, Out{}, Tensor::of(dtype, {7, 65}, values)));
    }
  }
}

}  // namespace
}  // namespace tenon::optest
