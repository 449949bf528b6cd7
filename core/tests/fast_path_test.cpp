// The shortcuts of warm calls, cached allocations and large uploads must change no result.
#include <cstring>
#include <thread>

#include "work.hpp"

namespace tenon::testing {
namespace {

SIM_TEST(FastPath, ACallIsNotTakenForTheLastOneThatItResembles) {
  tenon_op* op = define_op("test::op", {{"list", TENON_ARG_INTS}, {"text", TENON_ARG_TEXT}});
  int prepared = 0;
  define_kernel({.op = "test::op", .prepare = [&](auto&) { return ++prepared, TENON_OK; }});
  const int64_t zeros[3] = {};
  const char text[] = "12345678\0\0";
  for (int round = 0; round < 2; ++round) {
    for (const uint32_t entries : {3, 0, 1, 2}) {
      for (const uint32_t bytes : {10, 9, 8, 7, 0}) {
        const Args args = {{TENON_ARG_INTS, entries, {.integers = zeros}},
                           {TENON_ARG_TEXT, bytes, {.text = text}}};
        ok(call(op, stream, args));
        ok(call(op, stream, args));
      }
    }
    EXPECT_EQ(prepared, 20);
  }
}

SIM_TEST(FastPath, AKernelsStateOutlastsItsRunThoughItsOwnCallsEmptyTheCache) {
  static int released = 0;
  static tenon_op* inner = define_op("test::inner", {{"n", TENON_ARG_INT}});
  define_kernel({.op = "test::inner"});
  tenon_op* outer = define_op("test::outer", {});
  const tenon_kernel kernel = {
      TENON_SIZED(tenon_kernel),
      .op = "test::outer",
      .op_version = 1,
      .prepare = [](void*, const tenon_call*, void** state) -> tenon_status {
        *state = &released;
        return TENON_OK;
      },
      .run = [](void*, void*, const tenon_call* running) -> tenon_status {
        for (int n = 0; n < 20000; ++n) ok(call(inner, running->stream, {int_arg(n)}));
        EXPECT_EQ(released, 0);
        return TENON_OK;
      },
      .release = [](void*, void*) { ++released; }};
  ok(tenon_kernel_register(&kernel));
  ok(call(outer, stream, {}));
  EXPECT_EQ(released, 1);
}

SIM_TEST(FastPath, TheNewestBlockIsForgottenOnceItIsMergedOrGivenBack) {
  uint32_t* first = allocate(stream, kKiB);
  uint32_t* newest = allocate(stream, kKiB);
  ok(tenon_memory_free(first));
  ok(tenon_memory_free(newest));
  refused(tenon_memory_free(newest), {"double free"});
  ok(tenon_memory_trim(device));
  refused(tenon_memory_free(newest), {"not Tenon's"});
  EXPECT_EQ(pointer_info(allocate(stream, kKiB)).bytes, kKiB);
}

SIM_TEST(FastPath, ThreadsThatShareAStreamNeverGetTheSameBlock, "host:0") {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (uint32_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([this, thread] {
      for (uint32_t turn = 0; turn < 2000; ++turn) {
        uint32_t* block = allocate(stream, 256 * uint64_t{1 + turn % 3});
        *block = thread;
        if (turn % 500 == 0) ok(tenon_memory_trim(device));
        if (turn % 50 == 0) std::this_thread::yield();
        ASSERT_EQ(*block, thread);
        ok(tenon_memory_free(block));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(stats(device).used_bytes, 0);
}

// It starts at an odd address, and ends in part of a thread's share.
void expect_large_upload(tenon_stream* stream, tenon_device* device, uint32_t seed) {
  const Words words = pattern(530'001, seed);
  const char* from = reinterpret_cast<const char*>(words.data()) + 1;
  const uint64_t bytes = 4 * words.size() - 1;
  uint32_t* memory = allocate(stream, bytes + 1);
  ok(tenon_copy(stream, device, memory, nullptr, from, bytes));
  EXPECT_EQ(std::memcmp(download(stream, memory, words.size()).data(), from, bytes), 0);
}

SIM_TEST(FastPath, LargeUploadsFromTwoThreadsArriveWhole, "lazy=on") {
  const std::jthread other([this] { expect_large_upload(new_stream(device), device, 1); });
  expect_large_upload(stream, device, 2);
}

STARTUP_TEST(FastPath, ALargeUploadNeedsNoHostPlugin, "lazy=on") {
  start({.disable = "host"});
  expect_large_upload(stream, device, 3);
}

}  // namespace
}  // namespace tenon::testing
