// What cuDNN, and cuBLASLt on bytes, compute on a real GPU.
#include "plugins/cuda/tests/framework.hpp"

namespace tenon::testing {
namespace {

class GpuLibraries : public ::testing::Test {
 protected:
  void SetUp() override {
    check(tenon_ops_register());
    if (has_gpu()) stream_ = std::make_unique<Stream>(open_first());
  }

  Tensor ternary(Ints shape, tenon_dtype dtype) { return testing::ternary(*stream_, shape, dtype); }

  Tensor image(int64_t n, int64_t channels, int64_t size, tenon_dtype dtype, bool channels_last) {
    return channels_last ? ternary({n, size, size, channels}, dtype).permute({0, 3, 1, 2})
                         : ternary({n, channels, size, size}, dtype);
  }

  Tensor wide(const Tensor& tensor) { return ops::cast(*stream_, tensor, TENON_F64); }
  std::vector<float> read(const Tensor& tensor) { return tensor.to_host<float>(*stream_); }

  // f64 is left to the portable kernels.
  void expect_rounded_once(const Tensor& got, const Tensor& exact) {
    EXPECT_TRUE(read(got) == read(ops::cast(*stream_, exact, got.dtype())))
        << dtype_name(got.dtype()) << list_text(got.shape());
  }

  // As a share of the greatest value.
  float distance(const Tensor& got, const Tensor& exact) {
    const auto greatest = [&](const Tensor& of) {
      return read(ops::max(*stream_, ops::abs(*stream_, of), {0, 1, 2, 3}))[0];
    };
    return greatest(ops::sub(*stream_, wide(got), wide(exact))) / greatest(exact);
  }

  std::unique_ptr<Stream> stream_;
};

TEST_F(GpuLibraries, ConvolutionsAreRoundedOnceInEachDirectionAndLayout) {
  const Stream& s = *stream_;
  for (const tenon_dtype dtype : {TENON_F16, TENON_BF16, TENON_F32}) {
    for (int kind = 0; kind < 8; ++kind) {
      const bool last = (kind & 1) != 0;
      const int64_t step = 1 + (kind >> 1 & 1), groups = 1 + (kind >> 2) * 3;
      const std::vector<int64_t> stride = {step, step}, ones = {1, 1}, extra = {step - 1, step - 1};
      const Tensor x = image(4, 96, 20, dtype, last), y = image(4, 64, 20 / step, dtype, last);
      const Tensor w = image(64, 96 / groups, 3, dtype, last), bias = ternary({64}, dtype);
      const Tensor out = image(4, 64, 20 / step, dtype, last), of_x = image(4, 96, 20, dtype, last);
      const Tensor of_w = image(64, 96 / groups, 3, dtype, last);
      ops::convolution_out(s, out, x, w, bias, stride, ones, {}, groups);
      expect_rounded_once(
          out, ops::convolution(s, wide(x), wide(w), wide(bias), stride, ones, {}, groups));
      ops::transposed_convolution_out(s, of_x, y, w, {}, stride, ones, {}, groups, extra);
      expect_rounded_once(of_x, ops::transposed_convolution(s, wide(y), wide(w), {}, stride, ones,
                                                            {}, groups, extra));
      ops::convolution_weight_gradient_out(s, of_w, y, x, {3, 3}, stride, ones, {}, groups);
      expect_rounded_once(of_w, ops::convolution_weight_gradient(s, wide(y), wide(x), {3, 3},
                                                                 stride, ones, {}, groups));
    }
  }
}

TEST_F(GpuLibraries, AConvolutionUsesTf32OnlyIfItMay) {
  const float fine = 1 + 0x1p-14F;  // TF32 would drop the last bit.
  const Tensor x = ops::full(*stream_, {16, 64, 32, 32}, TENON_F32, fine);
  const Tensor w = ops::full(*stream_, {64, 64, 2, 2}, TENON_F32, 1);
  EXPECT_THAT(read(ops::convolution(*stream_, x, w)), ::testing::Each(256 * fine));
  const CallOptionsScope allowed(TENON_CALL_ALLOW_TF32);
  EXPECT_THAT(read(ops::convolution(*stream_, x, w)), ::testing::Each(256));
}

TEST_F(GpuLibraries, ConvolutionsInTf32AreCloseInEachDirection) {
  const Stream& s = *stream_;
  const CallOptionsScope allowed(TENON_CALL_ALLOW_TF32);
  for (const bool last : {false, true}) {
    const Tensor x = image(4, 96, 20, TENON_F32, last), y = image(4, 64, 18, TENON_F32, last);
    const Tensor w = image(64, 96, 3, TENON_F32, last);
    EXPECT_LT(distance(ops::convolution(s, x, w), ops::convolution(s, wide(x), wide(w))), 0x1p-11);
    EXPECT_LT(distance(ops::transposed_convolution(s, y, w),
                       ops::transposed_convolution(s, wide(y), wide(w))),
              0x1p-11);
    EXPECT_LT(distance(ops::convolution_weight_gradient(s, y, x, {3, 3}),
                       ops::convolution_weight_gradient(s, wide(y), wide(x), {3, 3})),
              0x1p-11);
  }
}

TEST_F(GpuLibraries, CudnnStartsInAFrameworksCapture) {
  if (!in_child()) return;
  const Tensor x = image(2, 32, 9, TENON_F16, true), w = image(32, 32, 3, TENON_F16, true);
  const Tensor out = image(2, 32, 7, TENON_F16, true);
  stream_->synchronize();
  const Framework framework(open_first());
  const Stream theirs = wrap_stream(open_first(), framework.stream());
  framework.capture_and_replay(2, [&] { ops::convolution_out(theirs, out, x, w); });
  expect_rounded_once(out, ops::convolution(*stream_, wide(x), wide(w)));
  EXPECT_EQ(verdict_of("cudnn", Op("convolution")
                                    .explain(open_first(),
                                             {arg::tensor(out), arg::tensor(x), arg::tensor(w)})),
            "chosen");
}

TEST_F(GpuLibraries, LongAttentionAndItsGradientAreCloseToThoseInF32) {
  const Stream& s = *stream_;
  for (const bool causal : {false, true}) {
    const auto heads = [&](int64_t count) {
      return ternary({1, 4096, count, 64}, TENON_BF16).transpose(1, 2);
    };
    const auto both_ways = [&](const Tensor& q, const Tensor& k, const Tensor& v,
                               const Tensor& slope) {
      const auto [out, statistics] = ops::attention_statistics(s, q, k, v, {.causal = causal});
      auto all = ops::attention_gradient(s, slope, out, statistics, q, k, v, {.causal = causal});
      all[3] = out;
      return all;
    };
    const Tensor q = heads(4), k = heads(causal ? 2 : 4), v = heads(k.size(1)), slope = heads(4);
    const auto single = [&](const Tensor& of) { return ops::cast(s, of, TENON_F32); };
    const std::array exact = both_ways(single(q), single(k), single(v), single(slope));
    const CallOptionsScope rounding(TENON_CALL_ALLOW_HALF_WEIGHTS);
    const std::array got = both_ways(q, k, v, slope);
    for (size_t i = 0; i < got.size(); ++i) EXPECT_LT(distance(got[i], exact[i]), 0x1p-6) << i;
  }
}

TEST_F(GpuLibraries, CublasLtMultipliesBytes) {
  const Stream& s = *stream_;
  const Tensor a = ternary({48, 96}, TENON_F32), b = ternary({64, 96}, TENON_F32);
  const Tensor product = ops::matmul(s, a, b.transpose());
  const auto expect = [&](const Tensor& exact, tenon_dtype dtype, const Tensor& left,
                          const Tensor& right, const Tensor& a_scale = {},
                          const Tensor& b_scale = {}) {
    const Tensor out = ops::scaled_matmul(s, left, right, a_scale, b_scale, {}, dtype);
    expect_rounded_once(out, exact);
    return verdict_of(
        "cublasLt",
        Op("scaled_matmul")
            .explain(open_first(),
                     {arg::tensor(out), arg::tensor(left), arg::tensor(right), arg::tensor(a_scale),
                      arg::tensor(b_scale), arg::none(), arg::dtype(dtype)}));
  };
  EXPECT_EQ(
      expect(product, TENON_I32, ops::cast(s, a, TENON_I8), ops::cast(s, b, TENON_I8).transpose()),
      "chosen");
  const Tensor a8 = ops::cast_fp8(s, a, TENON_F8_E5M2), b8 = ops::cast_fp8(s, b).transpose();
  EXPECT_THAT(expect(product, TENON_F32, a8, b8), ::testing::HasSubstr("must allow"));
  const CallOptionsScope allowed(TENON_CALL_ALLOW_TF32);
  // GPUs before sm_89 have no fp8, so only the values are checked.
  for (const bool by_rows : {false, true}) {
    const Tensor of_a = ops::add(s, ternary({by_rows ? 48 : 1, 1}, TENON_F32), 2);
    const Tensor of_b = ops::add(s, ternary({1, by_rows ? 64 : 1}, TENON_F32), 6);
    expect(ops::mul(s, ops::mul(s, product, of_a), of_b), TENON_BF16, a8, b8, of_a, of_b);
  }
}

}  // namespace
}  // namespace tenon::testing
