// How the plugin finds and uses NVRTC and cuBLASLt, on the fake driver.
#include <cublasLt.h>

#include "plugins/cuda/tests/framework.hpp"

namespace tenon::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(Toolkit, AnUnusableToolkitCostsOnlyItsOwnPartsAndSaysWhy) {
  if (!on_fake_driver({{"FAKE_CUDA_VERSION", "12040"}, {"TENON_FALLBACK", "allow"}}, true)) return;
  const Device device = open_first();
  EXPECT_EQ(device.submodule("stream"), TENON_SUBMODULE_NATIVE);
  EXPECT_NE(device.submodule("compiler"), TENON_SUBMODULE_NATIVE);
  EXPECT_THAT(load_report(), AllOf(HasSubstr("NVRTC 99.1"), HasSubstr("is for CUDA 12.4")));

  const Stream stream(device);
  const Tensor x = Tensor::from_host(stream, {2, 2}, {1.0F, 2.0F, 3.0F, 4.0F});
  const Tensor out = ops::matmul(stream, x, x);
  EXPECT_EQ(out.to_host<float>(stream), std::vector<float>({7, 10, 15, 22}));
  EXPECT_THAT(Op("matmul").explain(device, {arg::tensor(out), arg::tensor(x), arg::tensor(x)}),
              HasSubstr("libcublasLt.so.12 has no function"));
}

TEST(Toolkit, CublasLtCanBeSwitchedOffAndABadValueIsNamed) {
  if (!on_fake_driver({{"FAKE_CUDA_VERSION", "99010"}}, true)) return;
  const auto explain = [](const char* value) {
    setenv("TENON_CUBLASLT", value, 1);
    return explain_matmul(open_first());
  };
  for (const char* off : {"off", " Off", "0", "false", "NO\r", "\"off\""}) {
    EXPECT_THAT(explain(off),
                AllOf(HasSubstr("TENON_CUBLASLT is off"), HasSubstr(R"("runs_on":"cuda:0")")));
  }
  for (const char* on : {"On ", "1", "true", " "}) {
    EXPECT_THAT(explain(on), HasSubstr("libcublasLt.so.13 has no function"));
  }
  EXPECT_THAT(explain("of"),
              AllOf(HasSubstr("expected on or off, given of"), HasSubstr(R"("runs_on":null)")));
}

TEST(Toolkit, EachGpuGetsACublasLtThatHasItsArchitecture) {
  if (!on_fake_driver({{"FAKE_CUDA_MAJOR_1", "7"}, {"FAKE_CUDA_VERSION", "13000"}}, true)) return;
  EXPECT_THAT(explain_matmul(open_first()), HasSubstr("libcublasLt.so.13 has no function"));
  EXPECT_THAT(explain_matmul(Device("cuda:1")), HasSubstr("libcublasLt.so.12 has no function"));
}

TEST(Toolkit, CublasLtIsAskedForTf32OnlyIfTheCallAllowsItAndIsInF32) {
  if (!on_fake_driver({{"FAKE_CUDA_VERSION", "13000"},
                       {"LD_LIBRARY_PATH", build_root() / "tests/cuda/cublaslt"}})) {
    return;
  }
  const plugin::DriverLibrary fake("cuBLASLt", {"libcublasLt.so.13"});
  const auto compute_type = [&](tenon_dtype dtype, uint32_t options) {
    const CallOptionsScope scope(options);
    EXPECT_THAT(explain_matmul(open_first(), dtype), HasSubstr("cuBLASLt has no algorithm"));
    return reinterpret_cast<int (*)()>(fake.require("cublasLtFakeComputeType"))();
  };
  EXPECT_EQ(compute_type(TENON_F32, 0), CUBLAS_COMPUTE_32F);
  EXPECT_EQ(compute_type(TENON_F32, TENON_CALL_ALLOW_TF32), CUBLAS_COMPUTE_32F_FAST_TF32);
  EXPECT_EQ(compute_type(TENON_F32, TENON_CALL_DETERMINISTIC), CUBLAS_COMPUTE_32F);
  EXPECT_EQ(compute_type(TENON_F64, TENON_CALL_ALLOW_TF32), CUBLAS_COMPUTE_64F);
  EXPECT_EQ(compute_type(TENON_BF16, TENON_CALL_ALLOW_TF32), CUBLAS_COMPUTE_32F);
}

TEST(Toolkit, CudaHomeIsReadAsItWasTyped) {
  if (!in_child({{"HOME", "/home/ada"}, {"CUDA_HOME", " ~/cuda/\r"}})) return;
  EXPECT_EQ(cuda::toolkit_folders().front(), "/home/ada/cuda/lib64");
}

TEST(Nvrtc, AGpuThatIsNewerThanItGetsPtx) {
  if (!on_fake_driver({{"FAKE_CUDA_MAJOR_0", "99"}, {"FAKE_CUDA_VERSION", "99000"}})) return;
  EXPECT_THAT(Program::compile(open_first(), kKernels), HasSubstr("\n.target sm_"));
  use_everything(open_first());
}

TEST(Nvrtc, NativeSourceFindsTheHeadersThatTheToolkitsOwnInclude) {
  if (!on_fake_driver()) return;
  EXPECT_NO_THROW(Program(open_first(), R"(
#include <cooperative_groups.h>
extern "C" __global__ void wait() { cooperative_groups::this_thread_block().sync(); })",
                          TENON_PROGRAM_NATIVE));
}

TEST(Nvrtc, OptionsThatMakeNoWholeProgramAreRefused) {
  if (!on_fake_driver()) return;
  EXPECT_THAT([] { return Program(open_first(), kKernels, TENON_PROGRAM_PORTABLE, {"-dlto"}); },
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("must still be linked")));
}

TEST(Nvrtc, ItsBinariesDoNotOutliveAnUpgradeInPlace) {
  const TempDir cache;
  const TempDir toolkit;
  const std::string fake = build_root() / "tests/cuda/toolkit/libnvrtc.so.12";
  std::filesystem::copy_file(fake, toolkit.path() / "libnvrtc.so.13");
  if (!on_fake_driver({{"TENON_CACHE_DIR", cache.path()},
                       {"LD_LIBRARY_PATH", toolkit.path()},
                       {"FAKE_CUDA_VERSION", "99010"},
                       {"FAKE_CUDA_MAJOR_1", "9"}})) {
    return;
  }
  const std::string before = Program::compile(open_first(), kKernels);
  EXPECT_EQ(Program::compile(open_first(), kKernels), before);
  const std::string file = plugin::DriverLibrary("NVRTC", {"libnvrtc.so.13"}).path();
  std::filesystem::last_write_time(file,
                                   std::filesystem::last_write_time(file) + std::chrono::hours(1));
  EXPECT_NE(Program::compile(Device("cuda:1"), kKernels), before);
}

}  // namespace
}  // namespace tenon::testing
