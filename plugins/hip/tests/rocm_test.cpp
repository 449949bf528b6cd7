// AMD's own libraries, with no GPU. The real hipRTC builds for the fake runtime's devices, and that
// runtime refuses code for another processor or another number of lanes.
#include <sstream>

#include "ops/src/portable/tests/sources.hpp"
#include "plugins/hip/tests/rocm.hpp"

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

// Most of a small build goes to hipRTC's own headers, so the kernels share one program. Each has a
// namespace and a name of its own, and takes its macros with it.
std::string in_one_program(const std::vector<optest::PortableSource>& sources, bool wide) {
  std::ostringstream program;
  for (size_t i = 0; i < sources.size(); ++i) {
    const std::string name = sources[i].name + std::to_string(i);
    const std::string text =
        "#define run run_" + name + "\n" + (wide ? sources[i].wide_text() : sources[i].text);
    program << "namespace " << name << " {\n" << text << "\n}\n";
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      if (word != "#define" || !(words >> word)) continue;
      program << "#undef " << word.substr(0, word.find('(')) << "\n";
    }
  }
  return program.str();
}

using RealHiprtc = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Targets, RealHiprtc, ::testing::Values("gfx90a", "gfx942", "gfx1100"),
                         [](const auto& of) { return of.param; });

TEST_P(RealHiprtc, BuildsEveryPortableKernelWithNoWarningAndNoScratch) {
  if (!on_real_hiprtc()) return;
  int index = 0;
  while (!std::string_view(gpu(index).info().architecture).starts_with(GetParam())) ++index;
  const std::vector<optest::PortableSource> sources = optest::portable_sources();
  // One target also stands for the builds with 64-bit indices.
  const std::string binary =
      Program::compile(gpu(index), in_one_program(sources, GetParam() == "gfx942"),
                       TENON_PROGRAM_PORTABLE, {"-Werror"});
  EXPECT_NO_THROW(Program(gpu(index), binary, TENON_PROGRAM_BINARY));
  // Arrays must stay in registers. Each kernel's notes have this key, with 0 in MessagePack.
  const std::string no_scratch = std::string(".private_segment_fixed_size") + '\0';
  size_t kernels = 0;
  for (size_t at = 0; (at = binary.find(no_scratch, at + 1)) != binary.npos;) ++kernels;
  EXPECT_EQ(kernels, sources.size());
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
