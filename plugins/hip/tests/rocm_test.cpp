// AMD's own libraries, with no GPU. The real hipRTC builds for the fake runtime's devices, and that
// runtime refuses code for another processor or another number of lanes.
#include "plugins/hip/tests/rocm.hpp"
#include "ops/codegen/tests/sources.hpp"

namespace tenon::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Skips the test, which should then return, unless ROCm 6.3 has been installed for it.
bool has_rocm() {
  if (std::filesystem::exists(sdk_folder("rocm") / "lib/libhiprtc.so.6")) return true;
  [] { GTEST_SKIP() << "No ROCm in " << sdk_folder("rocm") << ": run `make sdks`"; }();
  return false;
}

bool on_real_hiprtc() {
  return has_rocm() &&
         on_fake_rocm({"libamdhip64.so.6"}, {{"LD_LIBRARY_PATH", sdk_folder("rocm") / "lib"}});
}

using RealHiprtc = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Targets, RealHiprtc, ::testing::Values("gfx90a", "gfx942", "gfx1100"),
                         [](const auto& of) { return of.param; });

TEST_P(RealHiprtc, BuildsEveryPortableKernelWithNoWarningAndNoScratch) {
  if (!on_real_hiprtc()) return;
  int index = 0;
  while (!std::string_view(gpu(index).info().architecture).starts_with(GetParam())) ++index;
  for (const optest::PortableSource& source : optest::portable_sources()) {
    SCOPED_TRACE(source.name);
    // One target also stands for the builds with 64-bit indices.
    const std::string text = GetParam() == "gfx942" ? source.wide_text() : source.text;
    const std::string binary =
        Program::compile(gpu(index), text, TENON_PROGRAM_PORTABLE, {"-Werror"});
    EXPECT_NO_THROW(Program(gpu(index), binary, TENON_PROGRAM_BINARY));
    // Arrays must stay in registers: in the kernel's notes, this key has a 0 in MessagePack.
    EXPECT_NE(binary.find(std::string(".private_segment_fixed_size") + '\0'), binary.npos);
  }
}

TEST(Rocm, CodeHasTheLanesOfTheDeviceAndBadSourceGivesTheLog) {
  if (!on_real_hiprtc()) return;
  ASSERT_EQ(gpu(3).info().lane_width, 64U);
  EXPECT_NO_THROW(Program(gpu(3), std::string("static_assert(TN_LANES == 64);") + kKernels));
  EXPECT_THAT(
      [] { return Program(gpu(3), kKernels, TENON_PROGRAM_PORTABLE, {"--offload-arch=gfx90a"}); },
      Fails(TENON_INVALID_ARGUMENT, HasSubstr("hipModuleLoadData")));
  expect_the_compilers_log(gpu());
}

TEST(Rocm, ParametersMustBeDeclaredAsTheKernelHasThem) {
  if (on_real_hiprtc()) expect_parameters_to_be_checked(gpu());
}

TEST(Rocm, DamagedMetadataIsRefusedOrPassedOver) {
  if (!on_real_hiprtc()) return;
  const std::string whole = Program::compile(gpu(), kKernels);
  const size_t start = whole.find("amdhsa.kernels") - 2;
  const size_t end = whole.find(".wavefront_size");
  int refused = 0;
  for (size_t at = start; at < end; ++at) {
    std::string damaged = whole;
    damaged[at] = "\xdd\xdf\xdb\x91\xc1"[at % 5];
    try {
      Program(gpu(), damaged, TENON_PROGRAM_BINARY).function<int32_t*>("increment");
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), TENON_INVALID_ARGUMENT) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Rocm, AnEditedHeaderIsRead) {
  if (on_real_hiprtc()) expect_an_edited_header_to_be_read(gpu());
}

TEST(Rocm, MathOnF32IsNotDoneInF64) {
  if (!on_real_hiprtc()) return;
  std::string source = "TN_KERNEL(1) void f(tn_f32 x) {\n";
  for (const char* call :
       {"fma(x, x, x)", "fabs(x)", "fmax(x, x)", "fmin(x, x)", "floor(x)", "ceil(x)", "fmod(x, x)",
        "copysign(x, x)", "sqrt(x)", "rsqrt(x)", "exp(x)", "exp2(x)", "log(x)", "pow(x, x)",
        "sin(x)", "cos(x)", "tanh(x)", "erf(x)"}) {
    source.append("static_assert(sizeof(").append(call).append(") == 4);\n");
  }
  EXPECT_NO_THROW(Program(gpu(2), source + "static_assert(sizeof(rsqrt(1.0)) == 8);\n}"));
}

// The library path brings the newer libstdc++ that this build of the runtime needs.
TEST(Rocm, TheRealRuntimeWithNoGpuIsNoDeviceWithAdvice) {
  const std::filesystem::path rocm = sdk_folder("rocm");
  if (!has_rocm() || !in_child({{"ROCM_PATH", rocm},
                                {"LD_LIBRARY_PATH", rocm / "lib"},
                                {"HIP_VISIBLE_DEVICES", "-1"}})) {
    return;
  }
  EXPECT_THAT(
      [] { gpu(); },
      Fails(TENON_NOT_FOUND,
            AllOf(HasSubstr("ROCm 6.3"), HasSubstr("found no GPU"), HasSubstr("hipErrorNoDevice"),
                  ::testing::ContainsRegex("/dev/kfd|HIP_VISIBLE_DEVICES"))));
  EXPECT_THAT(load_report(), HasSubstr("no_device"));
}

// Debian's PoCL and Debian's hipRTC use one LLVM, and abort a process that compiles with both.
TEST(Rocm, AClashWithPoclCostsOnePluginAndNotTheProcess) {
  const std::string debians = plugin::locate_library("libamdhip64.so.5", {});
  if (debians.empty()) GTEST_SKIP() << "Debian's libamdhip64-5 is not installed";
  const FakeRocm rocm({"libamdhip64.so.6"});
  std::filesystem::create_symlink(debians, rocm.lib() / "libhiprtc.so.6");
  if (!rocm.in_child()) return;
  const Device pocl("opencl:0");
  EXPECT_THAT([] { gpu(); }, ::testing::ThrowsMessage<Error>(HasSubstr("hip clashes with opencl")));
  const Stream stream(pocl);
  EXPECT_EQ(ops::neg(stream, Tensor::from_host(stream, {1}, {7})).item<int>(stream), -7);
}

}  // namespace
}  // namespace tenon::testing
