// What reaches hipBLASLt, on a fake one.
#include <numeric>

#include "plugins/hip/tests/rocm.hpp"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;

// Counts from 1 in the order of memory.
Tensor counting(const Stream& stream, Ints shape) {
  const Tensor tensor = Tensor::empty(stream, shape, TENON_F32);
  std::vector<float> values(tensor.element_count());
  std::iota(values.begin(), values.end(), 1.0F);
  tensor.upload(stream, values);
  return tensor;
}

// The fake runtime runs no kernel, so a right result is the library's.
TEST(HipBlasLt, AgreesWithTheHostInEachLayoutWithEachBias) {
  if (!on_fake_rocm(kRocm7)) return;
  const auto product = [](Device device, int variant) {
    const Stream stream(device);
    const Tensor a =
        (variant & 1) != 0 ? counting(stream, {2, 4, 3}).transpose() : counting(stream, {2, 3, 4});
    const Tensor b =
        (variant & 2) != 0 ? counting(stream, {2, 5, 4}).transpose() : counting(stream, {2, 4, 5});
    const std::array biases = {Tensor(), counting(stream, {5}), counting(stream, {2, 3, 5})};
    return ops::matmul(stream, a, b, biases.at(variant / 4)).to_host<float>(stream);
  };
  for (int variant = 0; variant < 12; ++variant) {
    EXPECT_EQ(product(gpu(), variant), product(Device("host:0"), variant)) << variant;
  }
}

TEST(HipBlasLt, StartsWithTheDeviceSinceItWouldNotSurviveALaterCapture) {
  if (!on_fake_rocm(kRocm6)) return;
  const Stream stream(gpu());
  EXPECT_EQ(ask_fake("libhipblaslt.so.0", "hipblasLtFakeHandles"), 1);
  explain_matmul(gpu(), TENON_F32);
  EXPECT_EQ(ask_fake("libhipblaslt.so.0", "hipblasLtFakeHandles"), 1);
}

TEST(HipBlasLt, IsNotStartedDuringAFrameworksCapture) {
  if (!on_fake_rocm(kRocm6)) return;
  const Framework hip{open_fake(kRocm6.front())};
  hipStream_t stream = hip.new_stream();
  hip.capture(stream, [] {
    EXPECT_THAT(explain_matmul(gpu(), TENON_F32), HasSubstr("cannot start during a capture"));
  });
  EXPECT_EQ(ask_fake("libhipblaslt.so.0", "hipblasLtFakeHandles"), 0);
}

TEST(HipBlasLt, StartsWithASecondDeviceAfterTenonsOwnCaptures) {
  if (!on_fake_rocm(kRocm6)) return;
  use_everything(gpu());
  gpu(1);
  EXPECT_EQ(ask_fake("libhipblaslt.so.0", "hipblasLtFakeHandles"), 2);
}

// With no compiler, the host is next.
TEST(HipBlasLt, AKernelThatItOffersAndLacksLeavesTheProductToTheNext) {
  if (!on_fake_rocm({"libamdhip64.so.7", "libhipblaslt.so.1"}, {{"TENON_FALLBACK", "allow"}}))
    return;
  EXPECT_THAT(explain_matmul(gpu(), TENON_F32, 13), HasSubstr("checking the algorithm"));
  const auto square = [](Device device, int64_t size) {
    const Stream stream(device);
    const Tensor x = counting(stream, {size, size});
    return ops::matmul(stream, x, x).to_host<float>(stream);
  };
  for (const int64_t size : {13, 17})
    EXPECT_EQ(square(gpu(), size), square(Device("host:0"), size));
}

TEST(HipBlasLt, DeclinesWithTheReason) {
  if (!on_fake_rocm(kRocm6)) return;
  EXPECT_THAT(explain_matmul(gpu(), TENON_F16), HasSubstr("hipBLASLt has no algorithm"));
  EXPECT_THAT(explain_matmul(gpu(), TENON_F64), HasSubstr("not used for f64"));
  EXPECT_THAT(explain_matmul(gpu(2), TENON_F32), HasSubstr("kernels for gfx1100 in ROCm 6.2"));
  EXPECT_THAT(explain_matmul(gpu(3), TENON_F32), HasSubstr("kernels for gfx1030"));
}

TEST(HipBlasLt, IsPassedOverByADeterministicCall) {
  if (!on_fake_rocm(kRocm6)) return;
  EXPECT_THAT(explain_matmul(gpu(), TENON_F32), ::testing::Not(HasSubstr("bits may vary")));
  const CallOptionsScope scope(TENON_CALL_DETERMINISTIC);
  EXPECT_THAT(explain_matmul(gpu(), TENON_F32), HasSubstr("bits may vary"));
}

TEST(HipBlasLt, IsNotStartedWhenSwitchedOff) {
  if (!on_fake_rocm(kRocm7, {{"TENON_HIPBLASLT", " False\r"}})) return;
  EXPECT_THAT(explain_matmul(gpu(), TENON_F32), HasSubstr("TENON_HIPBLASLT is off"));
  EXPECT_EQ(ask_fake("libhipblaslt.so.1", "hipblasLtFakeHandles"), 0);
}

TEST(HipBlasLt, IsNamedWhenItIsMissing) {
  if (!on_fake_rocm({"libamdhip64.so.6"})) return;
  EXPECT_THAT(explain_matmul(gpu(), TENON_F32), HasSubstr("not found (libhipblaslt.so.0"));
}

}  // namespace
}  // namespace tenon::testing
