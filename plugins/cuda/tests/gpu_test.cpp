// What only a real GPU can show.
#include "plugins/cuda/tests/framework.hpp"

namespace tenon::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    check(tenon_ops_register());
    if (has_gpu()) device_ = Device("cuda:0");
  }

  // Against a plain loop, rounded once.
  void expect_product(const Stream& stream, const Tensor& out, const Tensor& a, const Tensor& b,
                      const Tensor& bias = {}) {
    ops::matmul_out(stream, out, a, b, bias, out.dtype());
    const int64_t m = out.size(-2), n = out.size(-1), k = a.size(-1);
    const auto left = a.to_host<double>(stream);
    const auto right = b.to_host<double>(stream);
    std::vector<double> sums(out.element_count());
    if (bias) sums = bias.expand(out.shape()).to_host<double>(stream);
    for (int64_t i = 0; i < out.element_count(); ++i) {
      const double* row = &left[i / n * k % left.size()];
      const double* column = &right[(i / (m * n) * k * n + i % n) % right.size()];
      for (int64_t j = 0; j < k; ++j) sums[i] += row[j] * column[j * n];
    }
    const Tensor expected = Tensor::from_host(stream, out.shape(), sums, out.dtype());
    EXPECT_TRUE(out.to_host<double>(stream) == expected.to_host<double>(stream))
        << dtype_name(a.dtype()) << list_text(out.shape()) << " with k = " << k;
  }

  void expect_from_cublaslt(const Stream& stream, const Tensor& out, const Tensor& a,
                            const Tensor& b, const Tensor& bias = {}) {
    const std::string why =
        Op("matmul").explain(device_, {arg::tensor(out), arg::tensor(a), arg::tensor(b),
                                       arg::tensor(bias), arg::dtype(out.dtype())});
    EXPECT_EQ(verdict_of("cublasLt", why), "chosen");
    expect_product(stream, out, a, b, bias);
  }

  Device device_;
};

TEST_F(Gpu, CublasLtTakesEveryFloatInBothLayoutsWithAnyUsualBias) {
  const Stream stream(device_);
  for (const tenon_dtype dtype : {TENON_F16, TENON_BF16, TENON_F32, TENON_F64}) {
    for (const auto [m, n, k] : {std::array<int64_t, 3>{32, 48, 64}, {1, 96, 776}, {7, 13, 29}}) {
      const auto matrix = [&](int64_t rows, int64_t columns, bool transposed) {
        return transposed ? ternary(stream, {columns, rows}, dtype).transpose()
                          : ternary(stream, {rows, columns}, dtype);
      };
      for (int layout = 0; layout < 8; ++layout) {
        expect_from_cublaslt(stream, matrix(m, n, (layout & 1) != 0),
                             matrix(m, k, (layout & 2) != 0), matrix(k, n, (layout & 4) != 0));
      }
      for (const Tensor& bias : {matrix(1, n, false), matrix(m, n, false)}) {
        expect_from_cublaslt(stream, matrix(m, n, false), matrix(m, k, false), matrix(k, n, true),
                             bias);
      }
    }
  }
}

TEST_F(Gpu, CublasLtTakesBatchesOddAddressesAndHalvesWithAWideResult) {
  const Stream stream(device_);
  const auto halves = [&](Ints shape) { return ternary(stream, shape, TENON_BF16); };
  expect_from_cublaslt(stream, halves({3, 8, 16}), halves({3, 8, 24}), halves({3, 24, 16}),
                       halves({16}));
  expect_from_cublaslt(stream, halves({3, 8, 16}), halves({8, 24}), halves({3, 24, 16}),
                       halves({8, 16}));
  expect_from_cublaslt(stream, halves({8, 24}).slice(1, 1, 17), halves({8, 32}).slice(1, 3, 27),
                       halves({24, 24}).slice(1, 2, 18), halves({17}).slice(0, 1));
  expect_from_cublaslt(stream, ternary(stream, {2, 1001}, TENON_F32), halves({2, 768}),
                       halves({1001, 768}).transpose());
}

TEST_F(Gpu, ALongSumOfHalvesIsRoundedOnce) {
  const Stream stream(device_);
  for (const auto [m, n] : {std::array<int64_t, 2>{1, 64}, {16, 64}, {1, 63}, {16, 63}}) {
    const auto halves = [&](Ints shape) { return ternary(stream, shape, TENON_BF16); };
    const Tensor a = ops::abs(stream, halves({m, 8192}));
    const Tensor b = ops::abs(stream, halves({n, 8192})).transpose();
    expect_product(stream, halves({m, n}), a, b, halves({n}));
  }
}

TEST_F(Gpu, F32IsNotMultipliedAsTf32) {
  const Stream stream(device_);
  const float fine = 1 + 0x1p-14F;  // TF32 would drop the last bit.
  const Tensor a = ops::full(stream, {256, 256}, TENON_F32, fine);
  const Tensor ones = ops::full(stream, {256, 256}, TENON_F32, 1);
  EXPECT_THAT(ops::matmul(stream, a, ones).to_host<float>(stream), Each(256 * fine));
}

TEST_F(Gpu, WhatCublasLtDeclinesStillRunsOnTheDevice) {
  const Stream stream(device_);
  const Tensor gapped = ternary(stream, {8, 16}, TENON_F32).slice(1, 0, 16, 2);
  expect_product(stream, ternary(stream, {8, 8}, TENON_F32), gapped, gapped);
  expect_product(stream, ternary(stream, {1, 768}, TENON_BF16),
                 ternary(stream, {1, 64}, TENON_BF16),
                 ternary(stream, {768, 64}, TENON_BF16).transpose());
  EXPECT_EQ(Op("matmul").fallback_count(device_), 0);
}

TEST_F(Gpu, DependentLaunchesKeepTheirOrderAlsoInAGraph) {
  const Stream stream(device_);
  const auto increment = Program(device_, kKernels).function<int32_t*>("increment");
  const Tensor x = Tensor::empty(stream, {1 << 16}, TENON_I32);
  const auto chain = [&] {
    stream.fill(x.address(), 0, x.bytes());
    for (int i = 0; i < 200; ++i) {
      increment(stream, {.grid = 256, .block = 256, .flags = TENON_LAUNCH_DEPENDENT},
                x.data<int32_t>());
    }
  };
  chain();
  EXPECT_THAT(x.to_host<int32_t>(stream), Each(200));
  stream.fill(x.address(), 9, x.bytes());
  Graph::capture(stream, chain).launch(stream);
  EXPECT_THAT(x.to_host<int32_t>(stream), Each(200));
}

// In a process of its own, so that cuBLASLt starts and the kernels are loaded during the capture.
TEST_F(Gpu, AGuestsFirstOperatorsLandInTheFrameworksGraph) {
  if (!in_child()) return;
  const Framework framework(device_);
  const Stream guest = wrap_stream(device_, framework.stream());
  const Tensor ones = Tensor::from_host(guest, {64, 64}, std::vector(4096, 1.0F));
  const Tensor product = Tensor::empty(guest, {64, 64}, TENON_F32);
  const Tensor total = Tensor::from_host(guest, {64, 64}, std::vector(4096, 0.0F));
  guest.synchronize();
  framework.capture_and_replay(3, [&] {
    ops::matmul_out(guest, product, ones, ones);
    ops::add_out(guest, total, total, product);
    EXPECT_EQ(tenon_stream_synchronize(guest.get()), TENON_INVALID_STATE);
  });
  EXPECT_THAT(total.to_host<float>(guest), Each(3 * 64.0F));
}

// The operators are planned by a thread that has ended by the launch.
TEST_F(Gpu, OperatorsReplayFromInstancesWhoseGraphsAreGoneAndThenLeaveNothing) {
  const Framework framework(device_);
  const Stream guest = wrap_stream(device_, framework.stream());
  const Tensor ones = Tensor::from_host(guest, {64, 64}, std::vector(4096, 1.0F));
  const Tensor total = Tensor::from_host(guest, {64, 64}, std::vector(4096, 0.0F));
  const auto step = [&] {
    std::jthread([&] {
      EXPECT_NO_THROW(ops::add_out(guest, total, total, ops::matmul(guest, ones, ones)));
    }).join();
  };
  step();
  device_.synchronize();
  const uint64_t used = device_.memory_stats().used_bytes;
  for (int round = 0; round < 20; ++round) {
    const auto launch = framework.capture(step);
    device_.trim_memory();
    launch();
    launch();  // The instance is destroyed while these may still run.
  }
  EXPECT_THAT(total.to_host<float>(guest), Each(41 * 64.0F));
  EXPECT_TRUE(eventually([&] {
    device_.synchronize();
    return device_.memory_stats().used_bytes <= used;
  }));
}

TEST_F(Gpu, TheLegacyStreamAndTheFrameworksMemoryCanBeWrapped) {
  CUdeviceptr memory = 0;
  {
    const Framework framework(device_);
    ASSERT_CUDA(cuMemAlloc(&memory, 16));
    ASSERT_CUDA(cuMemsetD8Async(memory, 0, 16, nullptr));
  }
  {
    const Stream legacy = wrap_stream(device_, nullptr);
    const WrappedMemory wrapped(device_, reinterpret_cast<void*>(memory), 16);
    const Tensor x = Tensor::borrow({wrapped.get(), device_.get(), TENON_I32, 1, {4}, {1}});
    ops::add_out(legacy, x, x, 5);
    const Stream own(device_);
    own.wait_for(legacy);
    EXPECT_THAT(x.to_host<int32_t>(own), Each(5));
    EXPECT_EQ(current_context(), nullptr);
  }
  int on_host = 0;
  EXPECT_THAT([&] { return WrappedMemory(device_, &on_host, 4); },
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("host address")));
  const Framework framework(device_);
  ASSERT_CUDA(cuMemFree(memory));
}

TEST_F(Gpu, StreamsDoNotJoinTheLegacyOne) {
  const Stream stream(device_);
  const plugin::DriverLibrary& library = cuda::cu().library;
  const TENON_SYMBOL(cuStreamGetFlags);
  const Framework framework(device_);
  unsigned flags = 0;
  ASSERT_EQ(cuStreamGetFlags(static_cast<CUstream>(native_stream(stream)), &flags), CUDA_SUCCESS);
  EXPECT_EQ(flags, CU_STREAM_NON_BLOCKING);
}

TEST_F(Gpu, ParametersMustBeDeclaredAsTheKernelHasThem) {
  expect_parameters_to_be_checked(device_);
}

}  // namespace
}  // namespace tenon::testing
