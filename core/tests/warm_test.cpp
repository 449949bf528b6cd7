// Warm calls take nothing from the heap.
#include "work.hpp"

namespace {
thread_local uint64_t heap_calls = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the sanitizers' and glibc's.
extern "C" {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                              void (*)(const volatile void*));
static void watch_heap() {
  __sanitizer_install_malloc_and_free_hooks([](const volatile void*, size_t) { ++heap_calls; },
                                            [](const volatile void*) {});
}
#else
void* __libc_malloc(size_t);
void* __libc_memalign(size_t, size_t);
#pragma GCC visibility push(default)
void* malloc(size_t bytes) noexcept { return ++heap_calls, __libc_malloc(bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return ++heap_calls, __libc_memalign(alignment, bytes);
}
#pragma GCC visibility pop
static void watch_heap() {}
#endif
}
// NOLINTEND(bugprone-reserved-identifier)

namespace tenon::testing {
namespace {

// Over many runs of `body`, after a few.
uint64_t heap_calls_when_warm(const std::function<void()>& body) {
  for (int i = 0; i < 3; ++i) body();
  const uint64_t before = heap_calls;
  for (int i = 0; i < 1000; ++i) body();
  return heap_calls - before;
}

SIM_TEST(Warm, CallsAndCachedAllocationsUseNoHeap, "", "profile=npu", "host:0") {
  watch_heap();
  EXPECT_GT(heap_calls_when_warm([] { tenon_device_get("a b", nullptr); }), 0)
      << "the count is blind";

  tenon_op* op =
      define_op("test::op", {kOut,
                             {"ins", TENON_ARG_TENSORS, TENON_PARAM_IN},
                             {"scalar", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR},
                             {"axes", TENON_ARG_INTS},
                             {"scratch", TENON_ARG_INT, TENON_PARAM_OPTIONAL}});
  define_kernel({.op = "test::op", .run = [](const tenon_call& call) -> tenon_status {
                   void* scratch = nullptr;
                   if (call.args[4].kind == TENON_ARG_NONE) return TENON_OK;
                   return call.host->scratch(&call, 100, &scratch);
                 }});
  define_kernel({.op = "test::op", .priority = 1, .prepare = [](auto&) {
                   return tenon_fail(TENON_DECLINED, "no");
                 }});
  const tenon_tensor out = upload_tensor(stream, {0, 0});
  const tenon_tensor ins[] = {upload_tensor(stream, {1}), upload_tensor(stream, {2})};
  float value = 0;
  const tenon_tensor scalar = view(&value, nullptr, TENON_F32, {});
  const int64_t axes[] = {0, 1};
  const tenon_arg args[] = {arg(out),
                            {TENON_ARG_TENSORS, 2, {.tensor = ins}},
                            arg(scalar),
                            {TENON_ARG_INTS, 2, {.integers = axes}},
                            int_arg(1)};
  for (const uint32_t count : {4, 5}) {
    EXPECT_EQ(heap_calls_when_warm([&] { ++value, ok(tenon_op_call(op, stream, args, count)); }), 0)
        << count;
  }
  EXPECT_EQ(heap_calls_when_warm([&] {
              for (const uint32_t count : {4, 5}) ok(tenon_op_call(op, stream, args, count));
            }),
            0);

  for (const uint64_t bytes : {uint64_t{4}, kMiB, 30 * kMiB}) {
    EXPECT_EQ(heap_calls_when_warm([&] {
                void* first = allocate(stream, bytes);
                void* second = allocate(stream, bytes / 2);
                ok(tenon_memory_free(first));
                ok(tenon_memory_free(second));
              }),
              0)
        << bytes;
  }
}

SIM_TEST(Warm, InferenceScratchAndAKernelThatIsNeverCapturedUseNoHeap) {
  watch_heap();
  const tenon_tensor x = upload_tensor(stream, {1});
  const Args inputs = {{}, arg(x), arg(x)};
  std::array<tenon_tensor, 3> outputs{};
  tenon_op* op = add_op();
  define_kernel({.op = "test::uncaptured", .flags = TENON_KERNEL_NO_CAPTURE});
  tenon_op* uncaptured = define_op("test::uncaptured", {});
  EXPECT_EQ(heap_calls_when_warm([&] {
              void* scratch = nullptr;
              ok(tenon_op_infer(op, device, inputs.data(), 3, outputs.data()));
              ok(tenon_scratch_allocate(stream, 4, &scratch));
              ok(tenon_scratch_free(stream, scratch));
              ok(tenon_op_call(uncaptured, stream, nullptr, 0));
            }),
            0);
  EXPECT_EQ(outputs[0].dtype, TENON_F32);
}

}  // namespace
}  // namespace tenon::testing
