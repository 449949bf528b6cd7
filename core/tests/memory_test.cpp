// The caching allocator, pinned memory and copies between devices.
#include <algorithm>

#include "work.hpp"

namespace tenon::testing {
namespace {

bool overlap(const void* a, uint64_t a_bytes, const void* b, uint64_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

// Takes and overwrites all that the allocator will give `stream` in pieces of `bytes`.
void scribble(tenon_stream* stream, uint64_t bytes, int pieces = 8) {
  std::vector<void*> taken;
  for (int i = 0; i < pieces; ++i) {
    taken.push_back(allocate(stream, bytes));
    ok(tenon_fill(stream, taken.back(), 0xee, bytes));
  }
  sync(stream);
  for (void* address : taken) ok(tenon_memory_free(address));
}

// A read of `source` that stays pending on `reader` until its result is asked for.
class PendingRead {
 public:
  PendingRead(const Sim& sim, tenon_stream* reader, const void* source)
      : device_(result_of(tenon_stream_device, reader)), result_(allocate_pinned(device_, 64)) {
    sim.hold(reader);
    ok(tenon_copy(reader, nullptr, result_, device_, source, 64));
  }

  Words result() const {
    ok(tenon_device_synchronize(device_));
    return {result_, result_ + 16};
  }

 private:
  tenon_device* device_;
  uint32_t* result_;
};

uint32_t* ones(tenon_stream* stream, uint64_t bytes) {
  uint32_t* memory = allocate(stream, bytes);
  ok(tenon_fill(stream, memory, 1, bytes));
  sync(stream);
  return memory;
}

SIM_TEST(Memory, NoBytesAreNullAndReachNoDriver) {
  const uint64_t before = sim.calls();
  EXPECT_EQ(allocate(stream, 0), nullptr);
  EXPECT_EQ(allocate_pinned(device, 0), nullptr);
  ok(tenon_copy(stream, device, nullptr, nullptr, nullptr, 0));
  ok(tenon_fill(stream, nullptr, 0, 0));
  ok(tenon_memory_free(nullptr));
  EXPECT_EQ(sim.calls(), before);
}

SIM_TEST(Memory, WhatIsNotOursIsUnknownWithZeroFields) {
  const int local = 0;
  for (const void* address :
       {static_cast<const void*>(&local), static_cast<const void*>(nullptr)}) {
    tenon_memory_info info = {TENON_SIZED(tenon_memory_info), .kind = 9, .device = device,
                              .base = this, .bytes = 9};
    ok(tenon_memory_query(address, &info));
    EXPECT_TRUE(info.kind == TENON_MEMORY_UNKNOWN && !info.device && !info.base && !info.bytes);
  }
}

SIM_TEST(Memory, AFreeOnTheSameStreamIsReusedAtOnceWithNoPluginCall, ANY_EVENTS, "profile=npu") {
  sim.hold(stream);
  for (const uint64_t bytes : {uint64_t{100}, kMiB, 30 * kMiB}) {
    uint32_t* first = allocate(stream, bytes);
    ok(tenon_fill(stream, first, 1, 100));
    const uint64_t before = sim.calls();
    ok(tenon_memory_free(first));
    EXPECT_EQ(allocate(stream, bytes), first);
    EXPECT_EQ(sim.calls(), before);
  }
}

SIM_TEST(Memory, LiveAllocationsAreAlignedAndApart, "", "profile=npu", "minimal:0") {
  const uint32_t alignment = result_of(tenon_device_describe, device)->alignment;
  std::vector<std::pair<void*, uint64_t>> live;
  for (const uint32_t random : pattern(600, 1)) {
    const uint64_t bytes = 1 + (random >> 8) % (uint64_t{2} << (random % 21));
    void* address = allocate(stream, bytes);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(address) % alignment, 0);
    for (const auto& [other, size] : live) ASSERT_FALSE(overlap(address, bytes, other, size));
    live.emplace_back(address, bytes);
    if (live.size() < 40) continue;
    const auto victim = live.begin() + (random >> 16) % 40;
    ok(tenon_memory_free(victim->first));
    live.erase(victim);
  }
}

SIM_TEST(Memory, SmallBuffersShareADriverAllocationUnlessTheDeviceForbidsIt, "", "profile=npu") {
  ok(tenon_memory_free(allocate(stream, 512 * kKiB)));
  for (int i = 0; i < 20; ++i) {
    void* address = allocate(stream, 100);
    void* native = nullptr;
    ok(tenon_memory_export(device, address, &native));  // The NPU has no handle for a part.
  }
  EXPECT_EQ(sim.counters().buffers >= 20, !config.empty());
}

SIM_TEST(Memory, StatisticsFollowUse) {
  const auto start = stats(device);
  uint32_t* a = allocate(stream, 3 * kMiB);
  uint32_t* b = allocate(stream, 5 * kMiB);
  EXPECT_EQ(stats(device).used_bytes, start.used_bytes + 8 * kMiB);
  ok(tenon_memory_free(b));
  b = allocate(stream, 5 * kMiB);
  ok(tenon_memory_free(b));
  auto now = stats(device);
  EXPECT_EQ(now.used_bytes, start.used_bytes + 3 * kMiB);
  EXPECT_EQ(now.peak_used_bytes, start.used_bytes + 8 * kMiB);
  EXPECT_EQ(now.used_bytes + now.cached_bytes, sim.counters().memory_bytes);
  EXPECT_EQ(now.allocations, start.allocations + 3);
  EXPECT_EQ(now.driver_allocations, sim.calls("device.allocate"));
  EXPECT_LT(now.driver_allocations, start.driver_allocations + 3);
  ok(tenon_memory_reset_peak(device));
  EXPECT_EQ(stats(device).peak_used_bytes, now.used_bytes);

  uint32_t* pinned = allocate_pinned(device, kMiB);
  EXPECT_EQ(stats(device).used_bytes, now.used_bytes);
  ok(tenon_memory_free(pinned));
  EXPECT_GE(stats(device).pinned_bytes, kMiB);
  ok(tenon_memory_free(a));
  ok(tenon_memory_trim(device));
  now = stats(device);
  EXPECT_EQ(now.used_bytes + now.cached_bytes + now.pinned_bytes, 0);
  EXPECT_EQ(sim.counters().buffers + sim.counters().pinned_buffers, 0);
  EXPECT_EQ(stats(device_named("sim:1")).allocations, 0);
}

SIM_TEST(Memory, TrimWaitsForTheWorkThatStillUsesCachedMemory, ANY_EVENTS, "profile=npu") {
  uint32_t* memory = ones(stream, 30 * kMiB);
  const PendingRead read(sim, stream, memory);
  ok(tenon_memory_free(memory));
  ok(tenon_memory_trim(device));
  EXPECT_LT(sim.counters().memory_bytes, 30 * kMiB);
  EXPECT_EQ(read.result(), filled(16, 1));
}

SIM_TEST(Reuse, PendingWorkGoesWithABlockThatIsSplitOrMerged, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  uint32_t* blocks[] = {ones(stream, 64 * kKiB), ones(stream, 64 * kKiB), ones(stream, 64 * kKiB)};
  const PendingRead read(sim, stream, blocks[1] + 12 * kKiB);
  for (void* block : blocks) ok(tenon_memory_free(block));
  allocate(stream, kKiB);
  for (const uint64_t bytes : {16 * kKiB, 64 * kKiB, 190 * kKiB}) scribble(other, bytes);
  EXPECT_EQ(read.result(), filled(16, 1));
}

SIM_TEST(Reuse, PendingWorkGoesWithABlockThatAnotherStreamTakesOver, "capacity=100M",
         "capacity=100M,event=off", "capacity=100M,profile=npu") {
  uint32_t* memory = allocate(stream, 60 * kMiB);
  ok(tenon_fill(stream, memory, 1, 64));
  const PendingRead read(sim, stream, memory);
  ok(tenon_memory_free(memory));
  tenon_stream* other = new_stream(device);
  ok(tenon_fill(other, allocate(other, 60 * kMiB), 2, 64));
  sync(other);
  EXPECT_EQ(read.result(), filled(16, 1));
}

SIM_TEST(Reuse, AnInteriorPointerRecordedOnASecondStreamDelaysReuse, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  uint32_t* memory = ones(stream, 64 * kKiB);
  ok(tenon_memory_record_stream(memory + 100, other));
  const PendingRead read(sim, other, memory + 100);  // What counts is the work at the free.
  const uint64_t used = stats(device).used_bytes;
  ok(tenon_memory_free(memory));
  EXPECT_EQ(stats(device).used_bytes, used);
  for (const uint64_t bytes : {kKiB, 64 * kKiB}) scribble(stream, bytes);
  EXPECT_EQ(sim.blocks(), 0);
  EXPECT_EQ(read.result(), filled(16, 1));
  EXPECT_EQ(stats(device).used_bytes, used - 64 * kKiB);
}

SIM_TEST(Reuse, AStreamOfAnotherDeviceCanDelayIt, ANY_EVENTS) {
  tenon_device* second = device_named("sim:1");
  tenon_stream* other = new_stream(second);
  uint32_t* memory = ones(stream, 64 * kKiB);
  uint32_t* target = allocate(other, 64);
  Sim(second).hold(other);
  ok(tenon_copy(other, second, target, device, memory, 64));
  ok(tenon_memory_record_stream(memory, other));
  ok(tenon_memory_free(memory));
  scribble(stream, 64 * kKiB);
  EXPECT_EQ(download(other, target, 16), filled(16, 1));
}

SIM_TEST(Reuse, ARecordedStreamThatIsReleasedStillDelaysIt, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  uint32_t* memory = ones(stream, 64 * kKiB);
  const PendingRead read(sim, other, memory);
  ok(tenon_memory_record_stream(memory, other));
  ok(tenon_stream_release(other));
  sync(new_stream(device));
  ok(tenon_memory_free(memory));
  scribble(stream, 64 * kKiB);
  EXPECT_EQ(read.result(), filled(16, 1));
}

SIM_TEST(Reuse, ANewStreamDoesNotInheritTheBusyBlocksOfAReleasedOne, ANY_EVENTS) {
  for (const bool free_first : {true, false}) {
    tenon_stream* old = new_stream(device);
    uint32_t* memory = ones(old, 64 * kKiB);
    const PendingRead read(sim, old, memory);
    if (free_first) ok(tenon_memory_free(memory));
    ok(tenon_stream_release(old));
    tenon_stream* next = new_stream(device);
    if (!free_first) ok(tenon_memory_free(memory));
    scribble(next, 64 * kKiB);
    scribble(stream, 64 * kKiB);
    EXPECT_EQ(read.result(), filled(16, 1));
  }
}

SIM_TEST(Reuse, MemoryStaysFlatWhenEveryBlockVisitsASecondStream, ANY_EVENTS) {
  tenon_stream* other = new_stream(device);
  for (int i = 0; i < 300; ++i) {
    uint32_t* memory = allocate(stream, kMiB);
    ok(tenon_fill(other, memory, 1, 4));
    ok(tenon_memory_record_stream(memory, other));
    ok(tenon_memory_free(memory));
    sync(other);
  }
  EXPECT_LT(sim.counters().memory_bytes, 64 * kMiB);
}

SIM_TEST(Pinned, CopiesDoNotBlockAndMayOutliveTheFree, ANY_EVENTS, "pinned=off") {
  uint32_t* memory = allocate(stream, 64);
  uint32_t* pinned = allocate_pinned(device, 128);
  std::fill_n(pinned, 32, 5);
  sim.hold(stream);
  ok(tenon_copy(stream, device, memory, nullptr, pinned + 16, 64));
  ok(tenon_memory_free(pinned));
  for (int i = 0; i < 8; ++i) std::fill_n(allocate_pinned(device, 128), 32, 6);
  EXPECT_EQ(sim.blocks(), 0);
  EXPECT_EQ(download(stream, memory, 16), Words(16, 5));
}

SIM_TEST(Pinned, AFreedDestinationIsNotHandedOutBeforeItsCopyHasRun, ANY_EVENTS) {
  tenon_device* second = device_named("sim:1");
  uint32_t* memory = ones(stream, 64);
  for (tenon_device* owner : {device, second}) {
    uint32_t* pinned = allocate_pinned(owner, 64);
    sim.hold(stream);
    ok(tenon_copy(stream, nullptr, pinned, device, memory, 64));
    ok(tenon_memory_free(pinned));
    uint32_t* next = allocate_pinned(owner, 64);
    *next = 9;
    sync(stream);
    EXPECT_EQ(*next, 9);
  }
}

SIM_TEST(Copy, StagingMemoryIsNotReusedUnderPendingUploads, ASYNC_SIMS, "lazy=on,pinned=off") {
  std::vector<uint32_t*> buffers;
  buffers.reserve(40);
  for (uint32_t i = 0; i < 40; ++i) buffers.push_back(upload(stream, pattern(1 + i * 997, i)));
  for (uint32_t i = 0; i < 40; ++i) {
    EXPECT_TRUE(download(stream, buffers[i], 1 + i * 997) == pattern(1 + i * 997, i)) << i;
  }
}

SIM_TEST(Copy, BetweenDevicesItBlocksOnlyWithNoDirectPath, "", "peer=off", "1.peer=off") {
  tenon_device* second = device_named("sim:1");
  tenon_stream* other = new_stream(second);
  uint32_t* here = allocate(stream, 64);
  uint32_t* there = allocate(other, 64);
  Sim(second).hold(other);
  sim.hold(stream);
  ok(tenon_fill(stream, here, 3, 64));
  ok(tenon_copy(stream, second, there, device, here, 64));
  EXPECT_EQ(sim.blocks(), config.empty() ? 0 : 1);
  sync(stream);
  EXPECT_EQ(tenon_stream_query(other), TENON_NOT_READY) << "it is ordered on one stream alone";
  EXPECT_EQ(download(other, there, 16), filled(16, 3));
}

SIM_TEST(Errors, CachedMemoryGoesBackBeforeMemoryRunsOut, "capacity=100M,lazy=on",
         "capacity=100M,lazy=on,event=off", "capacity=100M,lazy=on,profile=npu",
         "capacity=100M,stream=off") {
  tenon_stream* other = new_stream(device);
  for (tenon_stream* user : {stream, other}) {
    uint32_t* memory = allocate(stream, 60 * kMiB);
    ok(tenon_fill(user, memory, 1, 64));
    ok(tenon_memory_record_stream(memory, user));
    ok(tenon_memory_free(memory));
    ok(tenon_memory_free(allocate(stream, 80 * kMiB)));
    ok(tenon_memory_trim(device));
  }
}

SIM_TEST(Errors, OutOfMemoryGivesTheSizesAndLeavesNoErrorBehind, "capacity=100M") {
  uint32_t* kept = allocate(stream, 60 * kMiB);
  void* address = this;
  fails(tenon_memory_allocate(stream, 70 * kMiB, 0, &address), TENON_OUT_OF_MEMORY,
        {"sim:0", "requested 73400320", "62914560 used", "0 cached"});
  EXPECT_EQ(address, this);
  sync(stream);
  ok(tenon_memory_free(kept));
  EXPECT_NE(allocate(stream, 70 * kMiB), nullptr);
}

SIM_TEST(Errors, RoundingUpNeverCostsAnAllocationThatFits, "capacity=1000K", "max_allocation=1000K",
         "capacity=1000K,profile=npu") {
  ok(tenon_memory_free(allocate(stream, 100)));
  ok(tenon_memory_free(allocate(stream, 1000 * kKiB)));
  void* address = nullptr;
  fails(tenon_memory_allocate(stream, 1000 * kKiB + 1, 0, &address), TENON_OUT_OF_MEMORY);
}

SIM_TEST(Memory, ALongLivedBufferOrEventKeepsNoReleasedStreamAlive, "", "rerecord=off") {
  uint32_t* source = allocate_pinned(device, 4);
  uint32_t* target = allocate(stream, 4);
  tenon_event* event = mark(stream);
  *source = 1;
  for (int round = 0; round < 20; ++round) {
    tenon_stream* brief = new_stream(device);
    ok(tenon_stream_wait_event(brief, event));
    ok(tenon_copy(brief, device, target, nullptr, source, 4));
    ok(tenon_stream_release(brief));
    ok(tenon_device_synchronize(device));
  }
  EXPECT_EQ(sim.counters().streams, 1);
}

SIM_TEST(Memory, AUseOnASharedQueueStillCountsWhenThePoolChangesHands, "queues=2,lazy=on") {
  tenon_stream* spare = new_stream(device);  // It has the one queue that is not the default's.
  tenon_stream* owner = new_stream(device);
  uint32_t* block = allocate(owner, 4);
  ok(tenon_memory_record_stream(block, stream));
  // The spare's pool goes to a stream that shares, and then the owner's to one with that queue.
  tenon_event* keeps_the_queue = mark(spare);
  ok(tenon_stream_release(spare));
  ok(tenon_device_synchronize(device));
  new_stream(device);
  ok(tenon_event_release(keeps_the_queue));
  ok(tenon_stream_release(owner));
  ok(tenon_device_synchronize(device));
  tenon_stream* heir = new_stream(device);
  ASSERT_NE(result_of(tenon_stream_export, heir), result_of(tenon_stream_export, stream));

  const tenon_tensor x = view(block, device, TENON_F32, {1});
  ok(add(stream, x, x, x));  // Unlike a fill, an operator is not tracked.
  ok(tenon_memory_free(block));
  uint32_t* fresh = upload(heir, {0x3f800000});
  sync(heir);
  sync(stream);
  EXPECT_EQ(download(heir, fresh, 1), Words{0x3f800000});
}

SIM_TEST(Memory, ACachedBlockIsNeverSmallerThanTheRequest, "max_allocation=1000") {
  ok(tenon_memory_free(allocate(stream, 900)));
  void* address = nullptr;
  fails(tenon_memory_allocate(stream, 1024, 0, &address), TENON_OUT_OF_MEMORY, {"1000"});
  ok(tenon_fill(stream, allocate(stream, 1000), 0, 1000));
}

SIM_TEST(Memory, UploadsBehindABusyStreamPinOnlySoMuch) {
  const std::vector<char> source(4 * kMiB);
  uint32_t* target = allocate(stream, source.size());
  sim.hold(stream);
  for (int i = 0; i < 24; ++i) {
    ok(tenon_copy(stream, device, target, nullptr, source.data(), source.size()));
  }
  EXPECT_EQ(stats(device).pinned_bytes, 64 * kMiB);
}

STARTUP_TEST(Memory, AnUploadFromAnExitHandlerIsInOrder, "lazy=on") {
  static tenon_stream* late_stream = nullptr;
  std::atexit([] {  // Before the runtime starts, so it runs after the runtime's own.
    const Words words = pattern(5 * kMiB, 1);
    if (download(late_stream, upload(late_stream, words), words.size()) != words) std::abort();
  });
  start();
  late_stream = stream;
}

}  // namespace
}  // namespace tenon::testing
