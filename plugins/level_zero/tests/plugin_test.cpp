// What is particular to the level_zero plugin, but for its compiler. The conformance suite covers
// the rest.
#include <fstream>
#include <numeric>
#include <tenon/tenon.hpp>
#include <thread>

#include "plugins/level_zero/tests/rig.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {
namespace {

using level_zero::ze;
using ::testing::AllOf;
using ::testing::HasSubstr;

Device first_device() { return Device("level_zero:0"); }

uint8_t byte_at(const Stream& stream, const void* address) {
  uint8_t value = 0;
  stream.download(&value, address, 1);
  stream.synchronize();
  return value;
}

// How many of 32 bytes end as the last of 16 values that one stream sets each to.
int bytes_set_in_order() {
  const Stream stream = Stream::default_of(first_device());
  const Buffer bytes(stream, 32);
  for (int i = 0; i < 32 * 16; ++i) stream.fill(bytes.data<char>() + i / 16, i % 16 + 1, 1);
  int right = 0;
  for (int i = 0; i < 32; ++i) right += byte_at(stream, bytes.data<char>() + i) == 16 ? 1 : 0;
  return right;
}

void expect_no_device(const ::testing::Matcher<std::string>& reason) {
  EXPECT_THAT(first_device, Fails(TENON_NOT_FOUND, reason));
  EXPECT_THAT(load_report(0), ::testing::ContainsRegex("\"state\": *\"no_device\""));
}

constexpr const char* kOtherPlugins = "cuda,hip,opencl";

TEST(LevelZeroStart, WithNoLoaderThereIsNoDevice) {
  const TempDir folder;
  std::ofstream(folder.path() / "libze_loader.so.1").put('\n');  // Hides the installed one.
  if (!in_child({{"LD_LIBRARY_PATH", folder.path()}, {"TENON_DISABLE", kOtherPlugins}})) return;
  expect_no_device(HasSubstr("the Level Zero loader was not found"));
}

TEST(LevelZeroStart, IntelsDriverWithNoGpuGivesNoDeviceAndAdvice) {
  if (!has_library("libze_intel_gpu.so.1")) return;
  if (std::filesystem::exists("/dev/dri")) GTEST_SKIP() << "This machine may have an Intel GPU";
  if (!in_child({{"TENON_DISABLE", kOtherPlugins}})) return;
  expect_no_device(AllOf(HasSubstr("found no GPU"), HasSubstr("/dev/dri")));
}

TEST(LevelZeroStart, AnNpuIsNoDevice) {
  if (!on_test_driver("type=5")) return;
  expect_no_device(HasSubstr("runs kernels"));
}

TEST(LevelZeroOrder, ANewDriversListsNeedNoBarrierAndNoEvent) {
  if (!on_test_driver("api=7,hold=1")) return;
  EXPECT_EQ(bytes_set_in_order(), 32);
  EXPECT_EQ(driver_count("barrier") + driver_count("wait") + driver_count("signal"), 0U);
}

TEST(LevelZeroOrder, IntelsDriverHasInOrderListsBeforeItSaysSo) {
  if (!on_test_driver("api=6,build=32149,hold=1")) return;
  EXPECT_EQ(bytes_set_in_order(), 32);
  EXPECT_EQ(driver_count("barrier"), 0U);
}

TEST(LevelZeroOrder, InOrderListsThatIntelDoesNotTrustAreNotUsed) {
  if (!on_test_driver("api=6,build=32148,hold=1")) return;
  EXPECT_EQ(bytes_set_in_order(), 32);
  EXPECT_EQ(driver_count("in_order_list"), 0U);
}

TEST(LevelZeroOrder, AnOldDriversListsHaveBarriersAndSignalOnlyTheHost) {
  if (!on_test_driver("api=1,hold=1")) return;
  EXPECT_EQ(bytes_set_in_order(), 32);
  EXPECT_GE(driver_count("barrier"), 32U * 16);
  EXPECT_EQ(driver_count("wait"), 0U);
  EXPECT_EQ(driver_count("signal"), 1U + 32) << "the host waits for the fills, and for each copy";
}

TEST(LevelZeroOrder, WithoutThoseBarriersResultsAreWrong) {
  if (!on_test_driver("api=1,hold=1,drop_barriers=1")) return;
  EXPECT_LT(bytes_set_in_order(), 16);
}

TEST(LevelZeroOrder, AnOldLoaderThatRefusesTheFlagGetsBarriers) {
  const TempDir folder;
  const std::filesystem::path system = std::filesystem::path(ze().library.path()).parent_path();
  if (ze().zeCommandListHostSynchronize != nullptr) GTEST_SKIP() << "The system's loader is new";
  for (const char* name : {"libze_loader.so.1", "libze_validation_layer.so.1"}) {
    std::filesystem::create_symlink(system / name, folder.path() / name);
  }
  if (!on_test_driver("api=9,hold=1", {{"LD_LIBRARY_PATH", folder.path()}})) return;
  EXPECT_EQ(bytes_set_in_order(), 32);
  EXPECT_EQ(driver_count("in_order_list"), 0U);
}

TEST(LevelZeroMemory, WithoutTheExtensionOneAllocationHasALimit) {
  if (!on_test_driver(kOldDriver)) return;
  const Stream stream(first_device());
  const uint64_t limit = first_device().info().max_allocation_bytes;
  EXPECT_EQ(limit, first_device().info().memory_bytes / 4);
  EXPECT_NE(Buffer(stream, limit).get(), nullptr);
  EXPECT_THAT([&] { Buffer(stream, limit + 1); }, Fails(TENON_OUT_OF_MEMORY, ::testing::_));
}

TEST(LevelZeroMemory, WithItAKernelReachesTheEndOfABufferOfOver4Gb) {
  if (!on_test_driver("memory=8192")) return;
  const Stream stream(first_device());
  const Buffer buffer(stream, uint64_t{5} << 30);
  Program(first_device(), "TN_KERNEL(1) void last(TN_GLOBAL tn_u8* x, tn_u64 n) { x[n - 1] = 7; }")
      .function<char*, uint64_t>("last")(stream, {}, buffer.data<char>(), buffer.bytes());
  EXPECT_EQ(byte_at(stream, buffer.data<char>() + buffer.bytes() - 1), 7);
}

TEST(LevelZeroMemory, AFullDeviceRefusesTheAllocationAndTheCacheMakesRoom) {
  if (!on_test_driver("memory=2048,others=1024")) return;
  const Stream stream(first_device());
  const auto use = [&](uint64_t mebibytes) {
    Buffer buffer(stream, mebibytes << 20);
    stream.fill(buffer.get(), 7, 1);
    EXPECT_EQ(byte_at(stream, buffer.get()), 7);
    return buffer;
  };
  for (const uint64_t mebibytes : {600, 700, 800}) use(mebibytes);
  const Buffer held = use(800);
  EXPECT_THAT([&] { use(800); }, Fails(TENON_OUT_OF_MEMORY, HasSubstr("OUT_OF_DEVICE_MEMORY")));
  use(100);
}

TEST(LevelZeroMemory, WhatIsFreeIsSysmansFigureForTheDevicesOwnTile) {
  if (!on_test_driver("memory=2048,others=1024")) return;
  const Buffer buffer(Stream(first_device()), 256 << 20);
  EXPECT_EQ(first_device().available_memory(), 768U << 20);
  EXPECT_EQ(Device("level_zero:1").available_memory(), 1024U << 20);
}

TEST(LevelZeroMemory, WithoutSysmanWhatIsFreeIsWhatTenonDoesNotHold) {
  if (!on_test_driver("api=8,memory=2048")) return;
  const Buffer buffer(Stream(first_device()), 256 << 20);
  EXPECT_EQ(first_device().available_memory(), 1792U << 20);
}

// The counter wraps every 1.7 s.
TEST(LevelZeroTime, IsTrueAfterATurnOfTheCounterAndWhenReadTurnsLater) {
  if (!on_test_driver("timer_bits=25")) return;
  const Stream stream(first_device());
  const auto now = [] { return std::chrono::steady_clock::now(); };
  const auto timed = [&] {
    Event event(first_device(), TENON_EVENT_TIMED);
    event.record(stream);
    stream.synchronize();
    return event;
  };
  const auto began = now();
  const Event start = timed();
  const Event soon = timed();
  const std::chrono::nanoseconds until_soon = now() - began;
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const Event end = timed();
  const std::chrono::nanoseconds until_end = now() - began;

  const auto within = [](int64_t least, std::chrono::nanoseconds most) {
    return AllOf(::testing::Ge(least), ::testing::Le(most.count()));
  };
  EXPECT_THAT(end.nanoseconds_since(start), within(2'000'000'000, until_end));
  EXPECT_EQ(start.nanoseconds_since(end), -end.nanoseconds_since(start));
  EXPECT_THAT(soon.nanoseconds_since(start), within(0, until_soon));
}

TEST(LevelZeroTime, IsAnErrorIfTheTurnsCannotBeCounted) {
  if (!on_test_driver("timer_bits=4")) return;
  const Stream stream(first_device());
  const Event start(first_device(), TENON_EVENT_TIMED);
  const Event end(first_device(), TENON_EVENT_TIMED);
  start.record(stream);
  end.record(stream);
  EXPECT_THAT([&] { end.nanoseconds_since(start); }, Fails(TENON_UNSUPPORTED, HasSubstr("wraps")));
}

void expect_copy_between_devices(uint64_t direct_copies) {
  const Device other("level_zero:1");
  const Stream here(first_device());
  const Stream there(other);
  const Buffer from(here, 64);
  const Buffer to(there, 64);
  here.fill(from.get(), 7, 64);
  there.wait_for(here);
  there.copy(other, to.get(), first_device(), from.get(), 64);
  EXPECT_EQ(byte_at(there, to.data<char>() + 63), 7);
  EXPECT_EQ(driver_count("peer_copy"), direct_copies);
  EXPECT_EQ(driver_count("wait"), 1U) << "the device waits, and not the host";
}

TEST(LevelZeroPeers, ThatReachEachOtherCopyDirectly) {
  if (on_test_driver("api=7,hold=1")) expect_copy_between_devices(1);
}

TEST(LevelZeroPeers, ThatDoNotGoThroughTheHost) {
  if (on_test_driver("peers=0,hold=1")) expect_copy_between_devices(0);
}

TEST(LevelZeroInterop, WhatIsNotTheDevicesOwnIsRefused) {
  if (!on_test_driver(kNewDriver)) return;
  const Device device = first_device();
  const Device other("level_zero:1");
  const Framework stranger;
  const Framework guest(native_context(device));
  const ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
  auto* regular = level_zero::get("zeCommandListCreate", ze_command_list_handle_t{},
                                  guest.zeCommandListCreate, guest.context, guest.device, &desc);
  const auto refused = [](const char* why) {
    return Fails(TENON_INVALID_ARGUMENT, HasSubstr(why));
  };
  EXPECT_THAT([&] { check_context(device, stranger.context); }, refused("context"));
  EXPECT_THAT([&] { wrap_stream(device, stranger.list()); }, refused("context"));
  EXPECT_THAT([&] { wrap_stream(other, guest.list()); }, refused("this device"));
  EXPECT_THAT([&] { wrap_stream(device, regular); }, refused("immediate"));
  EXPECT_THAT([&] { wrap_stream(device, nullptr); },
              Fails(TENON_UNSUPPORTED, HasSubstr("default")));
  EXPECT_THAT([&] { WrappedMemory(device, stranger.memory(8), 8); }, refused("context"));
  EXPECT_THAT([&] { WrappedMemory(other, guest.memory(8), 8); }, refused("this device"));
  EXPECT_THAT([&] { WrappedMemory(device, guest.memory(8) + 1, 8); }, refused("inside"));
}

// These hold on both drivers.
struct LevelZero : ::testing::TestWithParam<const char*> {
  static bool with(const std::string& options) { return on_test_driver(GetParam() + options); }
};
INSTANTIATE_TEST_SUITE_P(, LevelZero, ::testing::Values(kOldDriver, kNewDriver),
                         [](const auto& driver) { return driver.index == 0 ? "Old" : "New"; });

TEST_P(LevelZero, TimeIsInNanosecondsAcrossAWrapOfTheCounter) {
  if (!with(",tick=19200")) return;
  const Stream stream(first_device());
  const Event start(first_device(), TENON_EVENT_TIMED);
  const Event end(first_device(), TENON_EVENT_TIMED);
  start.record(stream);
  end.record(stream);
  // The old driver rounds a tick of 52.083 ns to whole ones.
  const int64_t expected = GetParam() == std::string(kOldDriver) ? 19200 * 52 : 1'000'000;
  EXPECT_EQ(end.nanoseconds_since(start), expected);
  EXPECT_EQ(start.nanoseconds_since(end), -expected);
}

TEST_P(LevelZero, SignalsAreResetAndUsedAgain) {
  if (!with(",hold=1")) return;
  const Stream stream(first_device());
  const Buffer buffer(stream, 1);
  const Buffer seen = Buffer::pinned(first_device(), 1);
  const Event event(first_device());
  for (uint8_t round = 1; round < 200; ++round) {
    stream.fill(buffer.get(), round, 1);
    stream.download(seen.get(), buffer.get(), 1);
    event.record(stream);
    event.synchronize();
    ASSERT_EQ(*seen.data<uint8_t>(), round);
  }
  EXPECT_LT(driver_count("event"), 10U);
}

TEST_P(LevelZero, PageableMemoryOfSeveralStagingBuffersComesBackWhole) {
  if (!with(",hold=1")) return;
  std::vector<int> values((9 << 20) / sizeof(int) + 3);
  std::iota(values.begin(), values.end(), 0);
  const Stream stream(first_device());
  const Tensor tensor = Tensor::from_host(stream, {std::ssize(values)}, values);
  EXPECT_TRUE(tensor.to_host<int>(stream) == values);
}

TEST_P(LevelZero, AWrappedListKeepsOrderWithItsOwnersCommands) {
  if (!with(",hold=1")) return;
  const Framework owner(native_context(first_device()));
  ze_command_list_handle_t list = owner.list();
  const Stream guest = wrap_stream(first_device(), list);
  uint8_t* bytes = owner.memory(32);
  for (int i = 0; i < 32; i += 2) {
    Framework::set(list, bytes + i, 1);
    guest.fill(bytes + i, 2, 2);
    Framework::set(list, bytes + i + 1, 3);
  }
  for (int i = 0; i < 32; ++i) EXPECT_EQ(byte_at(guest, bytes + i), 2 + i % 2) << i;

  ze_event_handle_t gate = owner.event();
  ASSERT_EQ(ze().zeCommandListAppendWaitOnEvents(list, 1, &gate), ZE_RESULT_SUCCESS);
  EXPECT_FALSE(guest.done());
  ASSERT_EQ(owner.zeEventHostSignal(gate), ZE_RESULT_SUCCESS);
  while (!guest.done()) std::this_thread::yield();
}

TEST_P(LevelZero, ThreadsTakeTurnsWithAListAndWithAKernel) {
  if (!with(",linger=200")) return;
  const Stream own(first_device());
  const Stream same = wrap_stream(first_device(), native_stream(own));
  const auto put =
      Program(first_device(), "TN_KERNEL(1) void put(TN_GLOBAL int* x, int v) { *x = v; }")
          .function<int*, int>("put");
  const auto work = [&](const Stream& stream, int value) {
    const Tensor out = Tensor::empty(stream, {40}, TENON_I32);
    for (int i = 0; i < 40; ++i) put(stream, {}, out.data<int>() + i, value);
    EXPECT_THAT(out.to_host<int>(stream), ::testing::Each(value));
  };
  const std::jthread first(work, own, 1);
  const std::jthread second(work, same, 2);
  work(Stream(first_device()), 3);
}

TEST_P(LevelZero, ALostDeviceIsReportedAsThat) {
  if (!with(",hold=1")) return;
  const Stream stream(first_device());
  const Buffer buffer(stream, 1);
  stream.fill(buffer.get(), 1, 1);
  lose_devices();
  EXPECT_THAT([&] { stream.synchronize(); },
              Fails(TENON_DEVICE_LOST, HasSubstr("ZE_RESULT_ERROR_DEVICE_LOST")));
}

}  // namespace
}  // namespace tenon::testing
