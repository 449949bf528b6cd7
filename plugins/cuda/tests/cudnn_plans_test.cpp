// Which calls cuDNN takes. The real library plans them for an H100, and nothing runs.
#include "plugins/cuda/tests/framework.hpp"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;

class CudnnPlans : public ::testing::Test {
 protected:
  static bool start() {
    const std::string libraries = build_root() / "tests/cuda/cudnn";
    if (!on_fake_driver({{"FAKE_CUDA_VERSION", "13000"}, {"LD_LIBRARY_PATH", libraries}}))
      return false;
    check(tenon_ops_register());
    return true;
  }

  static Tensor make(Ints shape, tenon_dtype dtype = TENON_BF16) {
    return Tensor::empty(Stream(open_first()), shape, dtype);
  }

  static Tensor channels_last(int64_t n, int64_t channels, int64_t size) {
    return make({n, size, size, channels}).permute({0, 3, 1, 2});
  }

  // "chosen", or why not.
  static std::string verdict(const char* op, std::initializer_list<tenon_arg> args) {
    return verdict_of("cudnn", Op(op).explain(open_first(), args));
  }

  static std::string convolve(const Tensor& out, const Tensor& in, const Tensor& weight,
                              const Tensor& bias = {}, Ints padding = {1, 1}, int64_t groups = 1) {
    return verdict("convolution",
                   {arg::tensor(out), arg::tensor(in), arg::tensor(weight), arg::tensor(bias),
                    arg::none(), arg::integers(padding), arg::none(), arg::integer(groups)});
  }

  static std::string attend(const Tensor& query, const Tensor& key, const Tensor& mask = {}) {
    return verdict("attention",
                   {arg::tensor(make(query.shape())), arg::tensor(query), arg::tensor(key),
                    arg::tensor(key), arg::tensor(mask), arg::none(), arg::boolean(true)});
  }
};

TEST_F(CudnnPlans, ItTakesConvolutionsInEachDirectionAndOfEachRank) {
  if (!start()) return;
  const Tensor x = channels_last(2, 64, 16), y = channels_last(2, 64, 16),
               w = channels_last(64, 64, 3);
  EXPECT_EQ(convolve(y, x, w), "chosen");
  EXPECT_EQ(convolve(y, x, make({64, 64, 3, 3}), make({64})), "chosen");
  const std::vector<int64_t> ones = {1, 1}, window = {3, 3};
  EXPECT_EQ(verdict("transposed_convolution", {arg::tensor(x), arg::tensor(y), arg::tensor(w),
                                               arg::none(), arg::none(), arg::integers(ones)}),
            "chosen");
  EXPECT_EQ(verdict("convolution_weight_gradient",
                    {arg::tensor(w), arg::tensor(y), arg::tensor(x), arg::integers(window),
                     arg::none(), arg::integers(ones)}),
            "chosen");
  const auto wide = [](Ints shape) { return make(shape, TENON_F32); };
  const Tensor line = wide({2, 8, 50}), taps = wide({8, 8, 3});
  EXPECT_THAT(convolve(wide(line.shape()), line, taps, {}, {1}), HasSubstr("must allow"));
  const CallOptionsScope allowed(TENON_CALL_ALLOW_TF32);
  EXPECT_EQ(convolve(wide(line.shape()), line, taps, {}, {1}), "chosen");
  EXPECT_EQ(convolve(wide({1, 8, 4, 5, 6}), wide({1, 8, 4, 5, 6}), wide({8, 4, 3, 3, 3}), {},
                     {1, 1, 1}, 2),
            "chosen");
}

TEST_F(CudnnPlans, ItSaysWhyItLeavesAConvolution) {
  if (!start()) return;
  const Tensor x = channels_last(2, 64, 16), y = channels_last(2, 64, 16),
               w = channels_last(64, 64, 3);
  EXPECT_THAT(convolve(y, x, w, {}, {2, 2, 0, 0}), HasSubstr("differs at the two ends"));
  EXPECT_THAT(convolve(y, channels_last(2, 72, 16).slice(1, 0, 64), w), HasSubstr("not dense"));
  EXPECT_THAT(convolve(y, x, make({64, 1, 3, 3}), {}, {1, 1}, 64), HasSubstr("depthwise"));
  EXPECT_THAT(convolve(make(y.shape()), make(x.shape()), w), HasSubstr("channels first"));
  setenv("TENON_CUDNN", " Off", 1);
  EXPECT_THAT(convolve(y, x, w), HasSubstr("TENON_CUDNN is off"));
}

TEST_F(CudnnPlans, ItTakesLargeAttentionIfTheWeightsMayBeRounded) {
  if (!start()) return;
  const Tensor query = make({1, 8, 4096, 64}), key = make({1, 2, 4096, 64});
  EXPECT_THAT(attend(query, key), HasSubstr("must allow"));
  const CallOptionsScope rounding(TENON_CALL_ALLOW_HALF_WEIGHTS);
  EXPECT_EQ(attend(query, key), "chosen");
  EXPECT_THAT(attend(query, key, make({4096}, TENON_BOOL)), HasSubstr("there is a mask"));
  EXPECT_THAT(attend(query.slice(2, 1), key.slice(2, 1)), HasSubstr("multiples of 128"));
  EXPECT_THAT(attend(query.slice(2, 128), key), HasSubstr("other counts of keys and queries"));

  const auto gradient = [&] {
    const Tensor statistics = make({1, 8, 4096}, TENON_F32);
    return verdict(
        "attention_gradient",
        {arg::tensor(make(query.shape())), arg::tensor(make(key.shape())),
         arg::tensor(make(key.shape())), arg::none(), arg::tensor(query), arg::tensor(query),
         arg::tensor(statistics), arg::tensor(query), arg::tensor(key), arg::tensor(key)});
  };
  EXPECT_EQ(gradient(), "chosen");
  const CallOptionsScope order(TENON_CALL_DETERMINISTIC);
  EXPECT_THAT(gradient(), HasSubstr("no fixed order"));
}

}  // namespace
}  // namespace tenon::testing
