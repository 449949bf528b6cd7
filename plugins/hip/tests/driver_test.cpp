// The plugin's manners towards the runtime, and what differs between its versions, on a fake ROCm.
#include <fstream>
#include <future>

#include "plugins/hip/tests/rocm.hpp"

namespace tenon::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Hip : public ::testing::TestWithParam<int> {
 protected:
  const Names& libraries() const { return GetParam() == 6 ? kRocm6 : kRocm7; }
  bool can_run() const { return on_fake_rocm(libraries()); }
  Framework framework() const { return {open_fake(libraries().front())}; }
};

INSTANTIATE_TEST_SUITE_P(Rocm, Hip, ::testing::Values(6, 7), ::testing::PrintToStringParamName());

TEST_P(Hip, EveryTableIsNativeAndEachDeviceDescribesItself) {
  if (!can_run()) return;
  expect_every_table_native(gpu());
  EXPECT_STREQ(gpu().info().driver, GetParam() == 6 ? "ROCm 6.2" : "ROCm 7.0");
  EXPECT_STREQ(gpu().info().architecture, "gfx90a:sramecc+:xnack-");
  EXPECT_EQ(gpu().info().lane_width, 64U);
  EXPECT_STREQ(gpu(2).info().architecture, "gfx1100");
  EXPECT_EQ(gpu(2).info().lane_width, 32U);
}

TEST_P(Hip, FreeMemoryAndAFunctionsLimitAreTheRuntimes) {
  if (!can_run()) return;
  EXPECT_EQ(gpu().available_memory(), gpu().info().memory_bytes / 4);
  expect_a_function_to_have_its_own_limit(gpu());
}

TEST_P(Hip, TheCallersDeviceIsRestored) {
  if (!can_run()) return;
  const Framework hip = framework();
  ASSERT_EQ(hip.hipSetDevice(2), hipSuccess);
  use_everything(gpu(1));
  expect_a_copy_to_arrive(gpu(0), gpu(1));
  int current = 0;
  ASSERT_EQ(hip.hipGetDevice(&current), hipSuccess);
  EXPECT_EQ(current, 2);
}

TEST_P(Hip, NothingRuinsAnotherFrameworksCapture) {
  if (!can_run()) return;
  const Framework hip = framework();
  hip.capture(hip.new_stream(), [] {
    use_everything(gpu());
    std::jthread([] { EXPECT_NO_THROW(use_everything(gpu())); }).join();
  });
}

TEST_P(Hip, AQueryDoesNotBlockWhileAnotherThreadWaitsForTheEvent) {
  if (!can_run()) return;
  const Stream stream(gpu());
  const Event event(gpu());
  event.record(stream);
  ask_fake(libraries().front(), "hipFakeHoldEvents");
  const std::jthread waiter([&] { event.synchronize(); });
  EXPECT_TRUE(
      eventually([&] { return ask_fake(libraries().front(), "hipFakeAnswersPending") > 0; }));
  auto query = std::async(std::launch::async, [&] { return event.done(); });
  EXPECT_EQ(query.wait_for(std::chrono::seconds(20)), std::future_status::ready);
  ask_fake(libraries().front(), "hipFakeHoldEvents");
  EXPECT_FALSE(query.get());
}

TEST_P(Hip, NoFailureIsLeftForTheFrameworkToFind) {
  if (!can_run()) return;
  const Framework hip = framework();
  const Stream stream(gpu());
  EXPECT_THAT([&] { return Buffer(stream, (1 << 30) + 1); },
              Fails(TENON_OUT_OF_MEMORY, ::testing::_));
  EXPECT_EQ(hip.hipGetLastError(), hipSuccess);
  expect_a_copy_to_arrive(gpu(0), gpu(1));  // Peer access is enabled already.
  EXPECT_EQ(hip.hipGetLastError(), hipSuccess);
}

TEST_P(Hip, OnlyTheDevicesOwnMemoryAndStreamsCanBeWrapped) {
  if (!can_run()) return;
  const Framework hip = framework();
  void* memory = nullptr;
  hipStream_t stream = nullptr;
  ASSERT_EQ(hip.hipMalloc(&memory, 16), hipSuccess);
  ASSERT_EQ(hip.hipStreamCreateWithPriority(&stream, 0, 0), hipSuccess);
  EXPECT_EQ(WrappedMemory(gpu(), memory, 16).get(), memory);
  EXPECT_EQ(native_stream(wrap_stream(gpu(), stream)), stream);

  const auto anothers = Fails(TENON_INVALID_ARGUMENT, HasSubstr("another's"));
  EXPECT_THAT([&] { return WrappedMemory(gpu(1), memory, 16); }, anothers);
  EXPECT_THAT([&] { return wrap_stream(gpu(1), stream); }, anothers);
  const auto hosts = Fails(TENON_INVALID_ARGUMENT, HasSubstr("host address"));
  EXPECT_THAT([&] { return WrappedMemory(gpu(), &stream, 4); }, hosts);
  EXPECT_THAT([&] { return WrappedMemory(gpu(), memory, 17); }, hosts);
  EXPECT_EQ(hip.hipGetLastError(), hipSuccess);
}

TEST_P(Hip, RangesReachRoctx) {
  if (!can_run()) return;
  {
    const Range range(gpu(), "outer");
    EXPECT_EQ(ask_fake(libraries().back(), "roctxFakeOpenRanges"), 1);
  }
  EXPECT_EQ(ask_fake(libraries().back(), "roctxFakeOpenRanges"), 0);
}

TEST(HipStreams, TheLegacyStreamReachesTheRuntimeAsNull) {
  if (!on_fake_rocm(kRocm6)) return;
  const Stream legacy = wrap_stream(gpu(1), nullptr);
  EXPECT_EQ(native_stream(legacy), nullptr);
  const Tensor x = Tensor::from_host(legacy, {2}, {3, 4});
  Program(gpu(1), kKernels).function<int32_t*>("increment")(legacy, {}, x.data<int32_t>());
  Stream(gpu(1)).wait_for(legacy);
  EXPECT_EQ(x.to_host<int>(legacy), std::vector({3, 4}));  // The fake runs no kernel.
}

TEST(HipLaunch, ATrapLosesTheDeviceAndTooLargeALaunchDoesNot) {
  if (!on_fake_rocm(kRocm7)) return;
  const Stream stream(gpu());
  const auto increment = Program(gpu(), kKernels).function<int32_t*>("increment");
  EXPECT_THAT([&] { increment(stream, {.block = 512}, nullptr); },
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("512")));
  EXPECT_THAT([&] { increment(stream, {.grid = 1 << 24, .block = 256}, nullptr); },
              Fails(TENON_UNSUPPORTED, HasSubstr("2^32 threads")));
  increment(stream, {.grid = (1 << 24) - 1, .block = 256}, nullptr);
  stream.synchronize();

  const Stream other(gpu(1));
  const auto trap = Program(gpu(1), kKernels).function<>("trap");
  trap(other, {});
  EXPECT_THAT([&] { trap(other, {}); }, Fails(TENON_DEVICE_LOST, ::testing::_));
  expect_a_trap_to_lose(gpu());
}

TEST(HipStart, Rocm5IsReportedAsTooOldAndIsNotOpened) {
  const FakeRocm rocm({});
  std::ofstream(rocm.lib() / "libamdhip64.so.5") << "Opening this would fail.";
  if (!rocm.in_child()) return;
  EXPECT_THAT([] { gpu(); },
              Fails(TENON_NOT_FOUND, AllOf(HasSubstr(std::getenv("ROCM_PATH")),
                                           HasSubstr("is ROCm 5, which is too old"))));
}

TEST(HipStart, AMachineWithNoAmdGpuIsToldThatBeforeThatRocm5IsTooOld) {
  if (!on_fake_rocm({"libamdhip64.so.5"})) return;
  const bool has_gpu = std::filesystem::exists("/dev/kfd");
  EXPECT_THAT([] { gpu(); },
              Fails(TENON_NOT_FOUND,
                    ::testing::ContainsRegex(has_gpu ? "too old" : "no AMD GPU.*too old")));
}

TEST(HipStart, Rocm5UnderANewerNameIsTooOldAllTheSame) {
  if (!on_fake_rocm(kRocm6, {{"FAKE_HIP_VERSION", "50731921"}})) return;
  EXPECT_THAT([] { gpu(); }, Fails(TENON_NOT_FOUND, HasSubstr("is ROCm 5.7, which is too old")));
}

TEST(HipStart, Rocm60IsTooOldAsItIgnoresAThreadsCaptureMode) {
  if (!on_fake_rocm(kRocm6, {{"FAKE_HIP_VERSION", "60032831"}})) return;
  EXPECT_THAT([] { gpu(); }, Fails(TENON_NOT_FOUND, HasSubstr("is ROCm 6.0, which is too old: "
                                                              "install ROCm 6.1 or newer")));
}

TEST(HipStart, ANewRuntimeThatDoesNotOpenIsBlamedAndNotAnOldOne) {
  const FakeRocm rocm({"libamdhip64.so.5"});
  std::ofstream(rocm.lib() / "libamdhip64.so.7") << "Cut short.";
  if (!rocm.in_child()) return;
  EXPECT_THAT([] { gpu(); }, Fails(TENON_NOT_FOUND, HasSubstr("libamdhip64.so.7: file too short")));
}

TEST(HipStart, TheNewestRuntimeIsTaken) {
  if (!on_fake_rocm({"libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"})) return;
  EXPECT_STREQ(gpu().info().driver, "ROCm 7.0");
}

TEST(HipStart, RocmPathComesBeforeTheLibraryPath) {
  const FakeRocm newer(kRocm7);
  if (!on_fake_rocm(kRocm6, {{"LD_LIBRARY_PATH", newer.lib()}})) return;
  EXPECT_STREQ(gpu().info().driver, "ROCm 6.2");
}

TEST(HipStart, RocmPathIsReadAsItWasTyped) {
  const FakeRocm rocm(kRocm7);
  if (!rocm.in_child({{"HOME", rocm.lib().parent_path()}, {"ROCM_PATH", " \"~/\"\r"}})) return;
  EXPECT_STREQ(gpu().info().driver, "ROCm 7.0");
}

TEST(HipStart, ARuntimeThatAFrameworkHasLoadedIsShared) {
  const FakeRocm older(kRocm6);
  if (!on_fake_rocm(kRocm7, {{"LD_LIBRARY_PATH", older.lib()}})) return;
  const plugin::DriverLibrary frameworks("the runtime", {"libamdhip64.so.6"});
  EXPECT_STREQ(gpu().info().driver, "ROCm 6.2");
}

TEST(HipStart, Rocm7AloneLosesOnlyThePartsThatAreLibrariesApartAndSaysWhy) {
  // ROCm 6's are no substitute.
  if (!on_fake_rocm({"libamdhip64.so.7", "libhiprtc.so.6", "libhipblaslt.so.0"})) return;
  EXPECT_EQ(gpu().submodule("graph"), TENON_SUBMODULE_NATIVE);
  EXPECT_NE(gpu().submodule("compiler"), TENON_SUBMODULE_NATIVE);
  EXPECT_NE(gpu().submodule("profiler"), TENON_SUBMODULE_NATIVE);
  EXPECT_THAT(load_report(), AllOf(HasSubstr("hipRTC was not found (libhiprtc.so.7"),
                                   HasSubstr("ROCTX was not found")));
  EXPECT_EQ(ask_fake("libhipblaslt.so.0", "hipblasLtFakeHandles"), 0);
}

}  // namespace
}  // namespace tenon::testing
