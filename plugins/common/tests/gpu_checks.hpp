// What the tests of the cuda and hip plugins ask of both.
#pragma once

#include <tenon/ops.hpp>
#include <thread>

#include "plugins/common/tests/program_checks.hpp"

namespace tenon::testing {

inline constexpr const char* kKernels = R"(
TN_KERNEL(256) void increment(TN_GLOBAL tn_i32* x) {
  tn_dependency_wait();
  x[tn_block_id(0) * tn_block_size(0) + tn_thread_id(0)] += 1;
}
#ifdef __HIP__
#define __trap __builtin_trap
#endif
TN_KERNEL(1) void trap() { __trap(); })";

// Reaches every table, and takes fresh memory from the driver and gives it back.
inline void use_everything(Device device) {
  const Range range(device, "everything");
  const Stream stream(device, 100);
  const Stream other(device, -100);
  const auto increment = Program(device, kKernels).function<int32_t*>("increment");
  {
    const Tensor x = Tensor::from_host(stream, {1 << 20}, std::vector<int32_t>(1 << 20, 1));
    const Buffer pinned = Buffer::pinned(device, 4);
    const Event start(device, TENON_EVENT_TIMED);
    const Event end(device, TENON_EVENT_TIMED);
    start.record(stream);
    increment(stream, {}, x.data<int32_t>());
    increment(stream, {.flags = TENON_LAUNCH_DEPENDENT}, x.data<int32_t>());
    Graph::capture(stream, [&] { increment(stream, {}, x.data<int32_t>()); }).launch(stream);
    stream.fill(x.address(), 1, x.bytes());
    end.record(stream);
    end.wait_on(other);
    other.download(pinned.get(), x.address(), 4);
    while (!end.done() || !other.done()) std::this_thread::yield();
    EXPECT_GE(end.nanoseconds_since(start), 0);
    EXPECT_EQ(*pinned.data<int32_t>(), 0x01010101);
    EXPECT_EQ(x.select(0, 5).item<int32_t>(stream), 0x01010101);
  }
  device.trim_memory();
}

inline std::string explain_matmul(Device device, tenon_dtype dtype = TENON_F32, int64_t size = 2) {
  check(tenon_ops_register());
  const Tensor x = Tensor::empty(Stream(device), {size, size}, dtype);
  return Op("matmul").explain(device, {arg::tensor(x), arg::tensor(x), arg::tensor(x)});
}

inline void expect_every_table_native(Device device) {
  for (const char* name : {"stream", "event", "pinned", "peer", "graph", "compiler", "kernels",
                           "autocast", "profiler", "interop"}) {
    EXPECT_EQ(device.submodule(name), TENON_SUBMODULE_NATIVE) << name;
  }
}

inline void expect_a_function_to_have_its_own_limit(Device device) {
  const auto increment = Program(device, kKernels).function<int32_t*>("increment");
  EXPECT_EQ(device.info().max_block_threads, 1024U);
  EXPECT_EQ(increment.max_block_threads(), 256U);
}

inline void expect_a_trap_to_lose(Device device) {
  const Stream stream(device);
  Program(device, kKernels).function<>("trap")(stream, {});
  ASSERT_EQ(tenon_stream_synchronize(stream.get()), TENON_DEVICE_LOST);
  const std::string cause = tenon_last_error();
  EXPECT_THAT([&] { return Buffer(stream, 1 << 24); }, Fails(TENON_DEVICE_LOST, cause));
}

inline void expect_the_compilers_log(Device device) {
  EXPECT_THAT([&] { return Program(device, "TN_KERNEL(1) void f() { misspelt; }"); },
              Fails(TENON_INVALID_ARGUMENT, ::testing::HasSubstr("misspelt")));
  EXPECT_THAT([&] { return Program(device, kKernels, TENON_PROGRAM_PORTABLE, {"--no-such"}); },
              Fails(TENON_INVALID_ARGUMENT, ::testing::HasSubstr("--no-such")));
}

inline void expect_parameters_to_be_checked(Device device) {
  const Program program(device, std::string(kKernels) + R"(
struct Triple { tn_i32 values[3]; };
TN_KERNEL(1) void mixed(tn_u8 a, Triple b, TN_GLOBAL tn_u32* c) { *c = a + tn_grid_size(0); })");
  EXPECT_NO_THROW((program.function<uint8_t, std::array<int32_t, 3>, uint32_t*>("mixed")));
  EXPECT_NO_THROW(program.function<>("trap"));
  EXPECT_THAT([&] { program.function<>("increment"); },
              Fails(TENON_INVALID_ARGUMENT, ::testing::HasSubstr("1 parameters")));
  EXPECT_THAT([&] { program.function<int32_t>("increment"); },
              Fails(TENON_INVALID_ARGUMENT, ::testing::HasSubstr("kinds[0]")));
}

inline void expect_a_copy_to_arrive(Device from, Device to) {
  const Stream first(from);
  const Stream second(to);
  const Tensor moved = ops::transfer(first, Tensor::from_host(first, {3}, {7, 7, 7}), second);
  EXPECT_EQ(moved.to_host<int>(second), std::vector({7, 7, 7}));
}

}  // namespace tenon::testing
