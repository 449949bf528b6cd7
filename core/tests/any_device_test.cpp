// Copies, streams, events, graphs and programs, as they must work on every device.
#include <algorithm>
#include <cstring>
#include <optional>

#include "work.hpp"

namespace tenon::testing {
namespace {

bool has_compiler(tenon_device* device) {
  if (submodule(device, "compiler") == TENON_SUBMODULE_NATIVE) return true;
  const auto source = source_of("TN_KERNEL(1) void f() {}", TENON_PROGRAM_PORTABLE);
  tenon_program* program = nullptr;
  fails(tenon_program_create(device, &source, &program), TENON_UNSUPPORTED, {"compiler"});
  return false;
}

DEVICE_TEST(Copy, EveryKindMovesTheBytesAtEverySize) {
  for (const size_t count : {1, 255, 70'000, 300'001}) {
    const uint64_t bytes = 4 * count;
    const Words data = pattern(count, 1);
    uint32_t* first = upload(stream, data);
    uint32_t* second = allocate(stream, bytes);
    uint32_t* pinned = allocate_pinned(device, bytes);
    ok(copy(stream, second, first, bytes));
    ok(tenon_copy(stream, nullptr, pinned, device, second, bytes));
    ok(tenon_fill(stream, first, 0, bytes));
    ok(tenon_copy(stream, device, first, nullptr, pinned, bytes));
    EXPECT_TRUE(download(stream, first, count) == data) << count;
    EXPECT_EQ(std::memcmp(pinned, data.data(), bytes), 0) << count;
    for (void* address : {first, second, pinned}) ok(tenon_memory_free(address));
  }
}

DEVICE_TEST(Copy, InteriorAndUnalignedRangesLeaveTheirNeighboursAlone) {
  Words expected = pattern(64, 2);
  const Words patch = pattern(8, 3);
  auto* model = reinterpret_cast<char*>(expected.data());
  auto* memory = reinterpret_cast<char*>(upload(stream, expected));
  ok(tenon_copy(stream, device, memory + 3, nullptr, patch.data(), 29));
  std::memcpy(model + 3, patch.data(), 29);
  ok(tenon_fill(stream, memory + 41, 0xab, 14));
  std::memset(model + 41, 0xab, 14);
  ok(copy(stream, memory + 129, memory + 2, 127));
  std::memcpy(model + 129, model + 2, 127);
  char part[7] = {};
  ok(tenon_copy(stream, nullptr, part, device, memory + 37, sizeof(part)));
  EXPECT_EQ(download(stream, memory, 64), expected);
  EXPECT_EQ(std::memcmp(part, model + 37, sizeof(part)), 0);
  ok(tenon_memory_free(memory));
}

DEVICE_TEST(Copy, APageableSourceHasBeenReadOnReturn) {
  for (const size_t count : {16, 3'200'000}) {  // The second outruns the core's staging buffers.
    const Words expected = pattern(count, 4);
    Words data = expected;
    uint32_t* memory = upload(stream, data);
    std::memset(data.data(), 0, 4 * count);
    EXPECT_TRUE(download(stream, memory, count) == expected) << count;
    ok(tenon_memory_free(memory));
  }
}

DEVICE_TEST(Copy, HostToHostKeepsItsPlaceInTheStream) {
  uint32_t* memory = upload(stream, pattern(16, 5));
  uint32_t* pinned = allocate_pinned(device, 64);
  Words result(16);
  ok(tenon_copy(stream, nullptr, pinned, device, memory, 64));
  ok(tenon_copy(stream, nullptr, result.data(), nullptr, pinned, 64));
  sync(stream);
  EXPECT_EQ(result, pattern(16, 5));
}

DEVICE_TEST(Copy, ReachesEveryOtherDeviceFromAStreamOnEitherSide) {
  std::vector<tenon_device*> others(16);
  uint32_t count = 0;
  ok(tenon_device_list(others.data(), others.size(), &count));
  others.resize(std::min<size_t>(count, others.size()));
  ASSERT_GT(count, 1);
  const Words data = pattern(30'000, 7);
  const uint64_t bytes = 4 * (data.size() - 1);
  for (tenon_device* other : others) {
    SCOPED_TRACE(tenon_device_id(other));
    tenon_stream* theirs = new_stream(other);
    uint32_t* here = upload(stream, data);
    uint32_t* there = allocate(theirs, bytes);
    order(theirs, stream);
    ok(tenon_copy(stream, other, there, device, here + 1, bytes));
    ok(tenon_fill(stream, here, 0, bytes));
    ok(tenon_copy(stream, device, here, other, there, bytes));
    order(stream, theirs);
    const Words expected(data.begin() + 1, data.end());
    EXPECT_TRUE(download(theirs, there, expected.size()) == expected);
    EXPECT_TRUE(download(stream, here, expected.size()) == expected);
    ok(tenon_memory_free(here));
    ok(tenon_memory_free(there));
    ok(tenon_stream_release(theirs));
  }
}

DEVICE_TEST(Memory, AnInteriorPointerNamesItsAllocation) {
  const tenon_device_info* description = result_of(tenon_device_describe, device);
  for (const tenon_memory_kind kind : {TENON_MEMORY_DEVICE, TENON_MEMORY_PINNED}) {
    const bool pinned = kind == TENON_MEMORY_PINNED;
    auto* base =
        reinterpret_cast<char*>(pinned ? allocate_pinned(device, 1001) : allocate(stream, 1001));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(base) % (pinned ? 64 : description->alignment), 0);
    for (const int offset : {0, 1, 1000}) {
      const auto info = pointer_info(base + offset);
      EXPECT_EQ(info.kind, kind);
      EXPECT_EQ(info.device, device);
      EXPECT_EQ(info.base, base);
      EXPECT_EQ(info.bytes, 1001);
    }
    EXPECT_EQ(pointer_info(base + 1001).kind, TENON_MEMORY_UNKNOWN);
    ok(tenon_memory_free(base));
    EXPECT_EQ(pointer_info(base).kind, TENON_MEMORY_UNKNOWN);
  }
}

DEVICE_TEST(Order, AFinishedUploadIsThereAtOnceForAnotherStream) {
  tenon_stream* other = new_stream(device);
  const Words data = pattern(kMiB, 8);
  uint32_t* memory = upload(stream, data);
  sync(stream);
  EXPECT_TRUE(download(other, memory, data.size()) == data);
  ok(tenon_memory_free(memory));
  ok(tenon_stream_release(other));
}

DEVICE_TEST(Order, EventsCarryDataBackAndForthBetweenStreams) {
  constexpr uint64_t kBytes = 64 * kKiB;
  tenon_stream* streams[] = {stream, new_stream(device, 1)};
  uint32_t* buffers[] = {upload(stream, pattern(kBytes / 4, 9)), allocate(stream, kBytes)};
  tenon_event* event = new_event(device);
  for (int turn = 0; turn < 20; ++turn) {
    const int own = turn % 2;
    ok(tenon_stream_wait_event(streams[own], event));
    ok(copy(streams[own], buffers[1 - own], buffers[own], kBytes));
    ok(tenon_fill(streams[own], buffers[own], 0, kBytes));
    ok(tenon_event_record(event, streams[own]));
  }
  ok(tenon_event_synchronize(event));
  ok(tenon_event_query(event));
  EXPECT_TRUE(download(stream, buffers[0], kBytes / 4) == pattern(kBytes / 4, 9));
  ok(tenon_event_release(event));
  ok(tenon_stream_release(streams[1]));
}

DEVICE_TEST(Order, QueriesAloneSeeWorkThrough) {
  uint32_t* memory = allocate(stream, 64);
  uint32_t* pinned = allocate_pinned(device, 64);
  for (const bool by_event : {false, true}) {
    ok(tenon_fill(stream, memory, by_event ? 1 : 2, 64));
    ok(tenon_copy(stream, nullptr, pinned, device, memory, 64));
    tenon_event* event = by_event ? mark(stream) : nullptr;
    const auto query = [&] {
      return by_event ? tenon_event_query(event) : tenon_stream_query(stream);
    };
    await([&] { return query() != TENON_NOT_READY; });
    ok(query());
    EXPECT_EQ(Words(pinned, pinned + 16), filled(16, by_event ? 1 : 2));
  }
}

DEVICE_TEST(Event, TimesAddUpOrTimingIsUnsupported) {
  tenon_event* first = nullptr;
  const tenon_status status = tenon_event_create(device, TENON_EVENT_TIMED, &first);
  if (status != TENON_OK) {
    fails(status, TENON_UNSUPPORTED, {"timing"});
    EXPECT_FALSE(id == "cuda:0" || config == "lazy=on");
    return;
  }
  tenon_event* events[] = {first, new_event(device, TENON_EVENT_TIMED),
                           new_event(device, TENON_EVENT_TIMED)};
  uint32_t* memory = allocate(stream, 4 * kMiB);
  for (tenon_event* event : events) {
    ok(tenon_fill(stream, memory, 1, 4 * kMiB));
    ok(tenon_event_record(event, stream));
  }
  sync(stream);
  const auto between = [&](int start, int end) {
    int64_t nanoseconds = -1;
    ok(tenon_event_elapsed(events[start], events[end], &nanoseconds));
    return nanoseconds;
  };
  EXPECT_EQ(between(0, 0), 0);
  EXPECT_GT(between(0, 1), 0);
  EXPECT_GT(between(0, 2), between(0, 1));
  ok(tenon_memory_free(memory));
}

DEVICE_TEST(Graph, ReplayReadsPinnedMemoryAfreshAndFreezesTheRest) {
  uint32_t* pinned = allocate_pinned(device, 32);
  uint32_t* memory = upload(stream, filled(16, 0));
  Words pageable = {7, 8, 9, 10};
  tenon_graph* graph = capture(stream, [&] {
    ok(tenon_copy(stream, device, memory, nullptr, pinned, 16));
    write(stream, memory + 4, pageable);
    ok(copy(stream, memory + 8, memory, 16));
    ok(tenon_fill(stream, memory + 12, 1, 4));
    ok(tenon_copy(stream, nullptr, pinned + 4, device, memory + 8, 16));
  });
  EXPECT_EQ(download(stream, memory, 16), filled(16, 0)) << "captured work ran";
  pageable.assign(4, 0);
  tenon_stream* other = new_stream(device);
  for (const uint32_t n : {1, 2, 3}) {
    std::fill_n(pinned, 4, n);
    tenon_stream* on = n == 2 ? other : stream;
    ok(tenon_graph_launch(graph, on));
    EXPECT_EQ(download(on, memory, 14),
              Words({n, n, n, n, 7, 8, 9, 10, n, n, n, n, 0x01010101, 0}));
    EXPECT_EQ(pinned[7], n);
  }
  ok(tenon_graph_release(graph));
  ok(tenon_stream_release(other));
}

DEVICE_TEST(Graph, OperatorsReplayBetweenCopiesWithFrozenScalars) {
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  const tenon_tensor y = upload_tensor(stream, {0, 0});
  float step = 10;
  tenon_graph* graph = capture(stream, [&] {
    ok(copy(stream, y.address, x.address, 8));
    ok(add(stream, y, y, view(&step, nullptr, TENON_F32, {})));
    ok(copy(stream, x.address, y.address, 8));
  });
  step = 0;
  for (int i = 0; i < 3; ++i) ok(tenon_graph_launch(graph, stream));
  ok(tenon_graph_release(graph));
  EXPECT_EQ(download_tensor(stream, x), Floats({31, 32}));
}

DEVICE_TEST(Operator, StridedViewsKeepTheirGaps) {
  auto* in = static_cast<float*>(upload_tensor(stream, {1, 2, 3, 4, 5, 6}).address);
  auto* out = static_cast<float*>(upload_tensor(stream, Floats(9, -1)).address);
  ok(add(stream, view(out + 1, device, TENON_F32, {2, 2}, {2, 4}),
         view(in + 5, device, TENON_F32, {2, 2}, {-3, -1}),
         view(in, device, TENON_F32, {2, 2}, {0, 2})));
  EXPECT_EQ(download_floats(stream, out, 9), Floats({-1, 7, -1, 4, -1, 8, -1, 5, -1}));
}

DEVICE_TEST(Program, LaunchesRunInOrderOnInteriorPointers) {
  if (!has_compiler(device)) return;
  const Program program(device);
  uint32_t* memory = upload(stream, filled(size_t{4} * kBlock, 0));
  ok(program.iota(stream, memory + 1, 100, kBlock));
  ok(program.iota(stream, memory + 64, 5, 2 * kBlock));
  ok(program.accumulate(stream, memory + 1, memory + 65, kBlock));
  ok(program.iota(stream, memory, 1, 0));
  ok(tenon_program_release(program.handle));
  Words expected = filled(size_t{4} * kBlock, 0);
  for (uint32_t i = 0; i < kBlock; ++i) expected[1 + i] = 106 + 2 * i;
  std::ranges::copy(counting(5, 2 * kBlock), expected.begin() + 64);
  EXPECT_EQ(download(stream, memory, expected.size()), expected);
}

DEVICE_TEST(Program, AGraphKeepsItsLaunchesProgramAndMemory) {
  if (!has_compiler(device)) return;
  const Program program(device);
  uint32_t* total = upload(stream, filled(kBlock, 0));
  tenon_graph* graph = capture(stream, [&] {
    uint32_t* step = allocate(stream, uint64_t{4} * kBlock);
    ok(program.iota(stream, step, 1, kBlock));
    ok(program.accumulate(stream, total, step, kBlock));
    ok(tenon_memory_free(step));
  });
  ok(tenon_program_release(program.handle));
  ok(tenon_memory_trim(device));
  for (int i = 0; i < 5; ++i) ok(tenon_graph_launch(graph, stream));
  ok(tenon_graph_release(graph));
  Words expected = counting(1, kBlock);
  for (uint32_t& word : expected) word *= 5;
  EXPECT_EQ(download(stream, total, kBlock), expected);
}

DEVICE_TEST(Program, AMissingFunctionIsNotFound) {
  if (!has_compiler(device)) return;
  const Program program(device);
  tenon_function* function = nullptr;
  fails(tenon_program_function(program.handle, "absent", kAddressAndWord, 2, &function),
        TENON_NOT_FOUND, {"absent"});
  EXPECT_EQ(function, nullptr);
  ok(tenon_program_release(program.handle));
}

DEVICE_TEST(Threads, ANewThreadsFirstCallsAreACachedAllocationAndALaunch) {
  std::optional<Program> program;
  if (has_compiler(device)) program.emplace(device);
  ok(tenon_memory_free(allocate(stream, kKiB)));
  const uint64_t before = stats(device).driver_allocations;
  run_threads(1, [&](int) {
    uint32_t* memory = allocate(stream, kKiB);
    EXPECT_EQ(stats(device).driver_allocations, before);
    ok(program ? program->iota(stream, memory, 3, kBlock) : tenon_fill(stream, memory, 3, kKiB));
    EXPECT_EQ(download(stream, memory, kBlock), program ? counting(3, kBlock) : filled(kBlock, 3));
    ok(tenon_memory_free(memory));
  });
}

DEVICE_TEST(Threads, ShareOneStreamAndOneEvent) {
  tenon_event* event = new_event(device);
  run_threads(4, [&](int thread) {
    for (uint32_t round = 0; round < 20; ++round) {
      const auto value = static_cast<float>(100 * thread + round);
      const tenon_tensor x = upload_tensor(stream, {value, 1});
      ok(add(stream, x, x, x));
      ok(tenon_event_record(event, stream));
      ok(tenon_stream_wait_event(stream, event));
      ok(tenon_event_synchronize(event));
      EXPECT_EQ(download_tensor(stream, x), Floats({2 * value, 2}));
      ok(tenon_memory_free(x.address));
    }
  });
  ok(tenon_event_release(event));
}

DEVICE_TEST(Errors, AnImpossibleSizeIsRefusedAndLeavesNoErrorBehind) {
  std::vector<uint64_t> sizes = {UINT64_MAX, UINT64_MAX - 7, uint64_t{1} << 63};
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  sizes.push_back(uint64_t{1} << 60);  // It reaches the plugin, and a sanitizer's malloc objects.
#endif
  for (const uint64_t bytes : sizes) {
    void* address = this;
    for (const tenon_status status : {tenon_memory_allocate(stream, bytes, 0, &address),
                                      tenon_memory_allocate_pinned(device, bytes, 0, &address)}) {
      EXPECT_TRUE(status == TENON_OUT_OF_MEMORY || status == TENON_INVALID_ARGUMENT) << bytes;
    }
    EXPECT_EQ(address, this);
  }
  EXPECT_EQ(download(stream, upload(stream, {1, 2}), 2), Words({1, 2}));
}

DEVICE_TEST(Copy, ARoundTripThroughUnpinnedMemoryKeepsTheStreamsOrder) {
  uint32_t* first = allocate(stream, 4);
  uint32_t* second = allocate(stream, 4);
  uint32_t between = 1;
  ok(tenon_fill(stream, first, 7, 4));
  ok(tenon_copy(stream, nullptr, &between, device, first, 4));
  ok(tenon_copy(stream, device, second, nullptr, &between, 4));
  EXPECT_EQ(download(stream, second, 1), filled(1, 7));
}

}  // namespace
}  // namespace tenon::testing
