// What is particular to the opencl plugin. The core's and the operators' tests cover the rest.
#include <unistd.h>

#include <tenon/tenon.hpp>
#include <thread>

#include "plugins/common/system_memory.hpp"
#include "plugins/common/tests/program_checks.hpp"
#include "plugins/opencl/build_log.hpp"
#include "plugins/opencl/driver.hpp"
#include "tests/support/paths.hpp"

namespace tenon {
namespace {

using opencl::cl;
using ::testing::Each;
using testing::Fails;
using ::testing::HasSubstr;
using testing::in_child;

constexpr const char* kSource = R"(
kernel void put(global int* out, int value) { out[get_global_id(0)] = value; }
kernel void peek(global int* out, global int* in) { *out = in ? *in : -1; }
kernel void reverse(global int* data, local int* tile) {
  tile[get_local_id(0)] = data[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_local_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
})";

class Opencl : public ::testing::Test {
 protected:
  Program program() const { return {device_, kSource, TENON_PROGRAM_NATIVE}; }
  cl_context context() const { return static_cast<cl_context>(native_context(device_)); }

  opencl::Owned<cl_command_queue> queue_in(cl_context context) const {
    return opencl::create("clCreateCommandQueueWithProperties",
                          cl().clCreateCommandQueueWithProperties, context, id(), nullptr);
  }
  cl_device_id id() const { return static_cast<cl_device_id>(native_device(device_)); }

  Device device_{"opencl:0"};
  Stream stream_{device_};
};

TEST(OpenclLoader, WithNoDriverItSaysWhereDriversAreListed) {
  const testing::TempDir empty;
  if (!in_child({{"OCL_ICD_VENDORS", empty.path()}, {"OCL_ICD_FILENAMES", ""}})) return;
  EXPECT_THAT([] { return Device("opencl:0"); },
              Fails(TENON_NOT_FOUND, HasSubstr("/etc/OpenCL/vendors")));
}

TEST(OpenclExit, MainMayReturnWhileTheDriverStillCompilesALaunch) {
  const testing::TempDir cold;
  if (!in_child({{"POCL_CACHE_DIR", cold.path()}})) return;
  const Device device("opencl:0");
  static const Stream stream(device);
  static const Buffer out(stream, 1024);
  static const auto put = Program(device, kSource, TENON_PROGRAM_NATIVE).function<int*, int>("put");
  for (uint32_t block = 1; block < 4; ++block) put(stream, {.block = block}, out.data<int>(), 1);
}

TEST_F(Opencl, ItsTablesAreNative) {
  for (const char* name : {"stream", "event", "pinned", "compiler", "interop"}) {
    EXPECT_EQ(device_.submodule(name), TENON_SUBMODULE_NATIVE) << name;
  }
}

TEST_F(Opencl, OnlyACpuIsALastResort) {
  const auto type = opencl::get_value<cl_device_type>(cl().clGetDeviceInfo, id(), CL_DEVICE_TYPE);
  EXPECT_EQ((device_.info().flags & TENON_DEVICE_LAST_RESORT) != 0,
            (type & CL_DEVICE_TYPE_CPU) != 0);
}

// On a GPU the driver holds some itself.
TEST_F(Opencl, FreeMemoryCountsWhatOthersHold) {
  const uint64_t total = device_.info().memory_bytes;
  if ((device_.info().flags & TENON_DEVICE_CPU) == 0) {
    EXPECT_LT(device_.available_memory(), total - device_.memory_stats().cached_bytes);
    return;
  }
  const tenon_memory_stats stats = device_.memory_stats();
  const uint64_t unheld = total - stats.used_bytes - stats.cached_bytes;
  EXPECT_TRUE(testing::eventually([&] {
    const uint64_t systems = plugin::available_system_bytes();
    const uint64_t bytes = device_.available_memory();
    return bytes >= std::min(systems, unheld) && bytes <= std::min(systems, total);
  }));
}

TEST_F(Opencl, AKernelThatRequiresASizeOfBlockHasThatLimit) {
  const Program built(device_, "kernel __attribute__((reqd_work_group_size(8, 4, 1))) void f() {}",
                      TENON_PROGRAM_NATIVE);
  EXPECT_EQ(built.function<>("f").max_block_threads(), 32U);
}

TEST_F(Opencl, ASmallKernelLaunchesWithAllTheDevicesThreads) {
  const uint32_t threads = device_.info().max_block_threads;
  const Tensor out = Tensor::empty(stream_, {threads}, TENON_I32);
  program().function<int*, int>("put")(stream_, {.block = threads}, out.data<int>(), 7);
  EXPECT_THAT(out.to_host<int>(stream_), Each(7));
}

TEST_F(Opencl, TheCompilerPrintsNothing) {
  const std::string fresh = "\n// " + std::to_string(getpid());  // Past every cache.
  const auto build = [&](const char* source) {
    return Program(device_, source + fresh, TENON_PROGRAM_NATIVE);
  };
  ::testing::internal::CaptureStderr();
  build("#warning noisy\nkernel void f(global int* x) { *x = 1 / 0; }");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");

  ::testing::internal::CaptureStderr();
  EXPECT_THAT([&] { build("kernel void f() { misspelt; }"); },
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("misspelt")));
  // No option that we know stops NVIDIA's compiler from counting errors aloud.
  const bool counts = std::string_view(device_.info().driver).starts_with("NVIDIA");
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::AnyOf("", counts ? "1 error generated.\n" : ""));
}

TEST_F(Opencl, AnEditedHeaderIsRead) { testing::expect_an_edited_header_to_be_read(device_); }

TEST_F(Opencl, ParametersMustBeDeclaredAsTheKernelHasThem) {
  const Program built = program();
  EXPECT_THAT([&] { built.function<int*>("put"); }, Fails(TENON_INVALID_ARGUMENT, HasSubstr("2")));
  EXPECT_THAT(([&] { built.function<int64_t, int>("put"); }),
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("kinds[0]")));
  EXPECT_THAT(([&] { built.function<int*, int16_t>("put"); }),
              Fails(TENON_INVALID_ARGUMENT, HasSubstr("kinds[1]")));
}

TEST_F(Opencl, ALastLocalParameterIsTheSharedMemoryOfTheLaunch) {
  const Tensor data = Tensor::from_host(stream_, {4}, {1, 2, 3, 4});
  program().function<int*>("reverse")(stream_, {.block = 4, .shared_bytes = 16}, data.data<int>());
  EXPECT_EQ(data.to_host<int>(stream_), std::vector({4, 3, 2, 1}));
}

TEST_F(Opencl, ANullAddressReplacesTheOneBefore) {
  const auto peek = program().function<int*, int*>("peek");
  const Tensor data = Tensor::from_host(stream_, {5}, {0, 0, 0, 0, 7});
  int* const base = data.data<int>();
  for (int i = 0; i < 4; ++i) peek(stream_, {}, base + i, i % 2 == 0 ? nullptr : base + 4);
  EXPECT_EQ(data.to_host<int>(stream_), std::vector({-1, 7, -1, 7, 7}));
}

TEST_F(Opencl, AnUploadComesAfterAFill) {
  const std::vector sevens(300'000, 7);
  const Tensor data = Tensor::empty(stream_, {300'000}, TENON_I32);
  stream_.fill(data.address(), 0, data.bytes() - 4);
  data.upload(stream_, sevens);
  EXPECT_TRUE(data.to_host<int>(stream_) == sevens);
}

TEST_F(Opencl, AnUploadReadsWhatAnEarlierDownloadWrote) {
  const std::vector sevens(300'000, 7);
  const Tensor from = Tensor::from_host(stream_, {300'000}, sevens);
  const Tensor to = Tensor::empty(stream_, {300'000}, TENON_I32);
  const Buffer pinned = Buffer::pinned(device_, from.bytes());
  std::memset(pinned.get(), 0, pinned.bytes());
  stream_.download(pinned.get(), from.address(), from.bytes());
  stream_.upload(to.address(), pinned.get(), from.bytes());
  EXPECT_TRUE(to.to_host<int>(stream_) == sevens);
}

TEST_F(Opencl, ThreadsLaunchOneFunctionEachWithItsOwnArguments) {
  const auto put = program().function<int*, int>("put");
  const auto work = [&](int value) {
    const Stream stream(device_);
    const Tensor out = Tensor::empty(stream, {500}, TENON_I32);
    for (int i = 0; i < 500; ++i) put(stream, {}, out.data<int>() + i, value);
    EXPECT_THAT(out.to_host<int>(stream), Each(value));
  };
  const std::jthread first(work, 1);
  const std::jthread second(work, 2);
}

TEST_F(Opencl, AWrappedQueueIsBusyWithItsOwnersCommands) {
  const auto queue = queue_in(context());
  const Stream guest = wrap_stream(device_, queue.get());
  const plugin::DriverLibrary& library = cl().library;
  const TENON_SYMBOL(clCreateUserEvent);
  const TENON_SYMBOL(clSetUserEventStatus);
  const auto gate = opencl::create("clCreateUserEvent", clCreateUserEvent, context());
  cl_event awaited = gate.get();
  ASSERT_EQ(cl().clEnqueueBarrierWithWaitList(queue.get(), 1, &awaited, nullptr), CL_SUCCESS);
  EXPECT_FALSE(guest.done());
  ASSERT_EQ(clSetUserEventStatus(awaited, CL_COMPLETE), CL_SUCCESS);
  while (!guest.done()) std::this_thread::yield();

  const Tensor out = Tensor::empty(guest, {4}, TENON_I32);
  program().function<int*, int>("put")(guest, {.grid = 4}, out.data<int>(), 7);
  EXPECT_THAT(out.to_host<int>(guest), Each(7));
}

TEST_F(Opencl, AnotherContextAndItsQueuesAreRefused) {
  cl_device_id device = id();
  const auto other = opencl::create("clCreateContext", cl().clCreateContext, nullptr, 1, &device,
                                    nullptr, nullptr);
  const auto queue = queue_in(other.get());
  const auto refused = Fails(TENON_INVALID_ARGUMENT, HasSubstr("context"));
  EXPECT_THAT([&] { check_context(device_, other.get()); }, refused);
  EXPECT_THAT([&] { wrap_stream(device_, queue.get()); }, refused);
  EXPECT_THAT([&] { wrap_stream(device_, nullptr); },
              Fails(TENON_UNSUPPORTED, HasSubstr("default")));
}

TEST(BuildLog, CountsLinesFromTheLastResetWhereTheCompilerHasNot) {
  const auto mended = [](const std::string& log) {
    return opencl::honour_line_resets(log, "prelude\n#line 1\ntypes\n#line 1\nfirst\nsecond");
  };
  EXPECT_EQ(mended("<kernel>:6:1: error: a\nsecond\n^\n<kernel>:1:2: note: b\nprelude\n"),
            "<kernel>:2:1: error: a\nsecond\n^\n<kernel>:1:2: note: b\nprelude\n");
  for (const char* log : {"", "<kernel>:", "<kernel>:5:1: error: a\nanother line",
                          "<kernel>:99:1: error: a\nsecond", "file.cl:6:1: error: a\nsecond"}) {
    EXPECT_EQ(mended(log), log);
  }
}

}  // namespace
}  // namespace tenon
