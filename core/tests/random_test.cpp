// Threads make random calls, and each buffer must end up as a sequential model says.
#include <algorithm>
#include <mutex>
#include <random>

#include "rig.hpp"

namespace tenon::testing {
namespace {

// Only the first bytes of a buffer are used, which is where the next owner of its block writes.
constexpr uint64_t kUsed = 64;
using Bytes = std::array<uint8_t, kUsed>;

struct Buffer {
  uint8_t* address = nullptr;
  tenon_device* device = nullptr;
  tenon_event* last_use = nullptr;  // Recorded again at each use.
  Bytes model{};
};

// A call that an injected fault made fail must have done nothing, so it can be repeated.
void retry(const std::function<tenon_status()>& call, Where where = Where::current()) {
  tenon_status status = call();
  if (status > TENON_NOT_READY && contains(tenon_last_error(), "injected")) status = call();
  if (status != TENON_NOT_READY) ok(status, where);
}

// Buffers on their way from one thread to another.
struct Mailbox {
  std::mutex mutex;
  std::vector<Buffer> buffers;
};

class Walker {
 public:
  Walker(uint32_t seed, int steps, std::array<tenon_device*, 2> devices, Mailbox& mailbox)
      : random_(seed), devices_(devices), mailbox_(mailbox) {
    retry([&] { return tenon_memory_allocate_pinned(devices[0], kUsed * (steps + 8), 0, &seen_); });
    for (size_t i = 0; i < streams_.size(); ++i) open_stream(i);
  }

  void step() {
    if (buffers_.size() < 2) return allocate_buffer();
    std::swap(buffers_[below(buffers_.size())], buffers_.back());
    Buffer& buffer = buffers_.back();
    const size_t lane = lane_on(buffer.device);
    switch (below(16)) {
      case 0:
      case 1:
      case 2: return buffers_.size() < 8 ? allocate_buffer() : read_and_free();
      case 3:
      case 4:
      case 5: return read_and_free();
      case 6: return fill(buffer, streams_[lane]);
      case 7: return overwrite(buffer, streams_[lane]);
      case 8:
      case 9: return copy_part(buffer, buffers_.front(), streams_[lane]);
      case 10:
      case 11: return trade();
      case 12: ok(tenon_stream_release(streams_[lane])); return open_stream(lane);
      case 13: return retry([&] { return tenon_stream_synchronize(streams_[lane]); });
      case 14:
        return retry([&] {
          return (below(2) == 0 ? tenon_event_query : tenon_event_synchronize)(buffer.last_use);
        });
      default:
        return retry([&] {
          return below(4) == 0 ? tenon_memory_trim(buffer.device)
                               : tenon_stream_query(streams_[lane]);
        });
    }
  }

  void finish() {
    while (!buffers_.empty()) read_and_free();
    for (tenon_stream* stream : streams_) ok(tenon_stream_release(stream));
    for (tenon_device* device : devices_) retry([&] { return tenon_device_synchronize(device); });
    for (size_t i = 0; i < expected_.size(); ++i) {
      ASSERT_EQ(static_cast<Bytes*>(seen_)[i], expected_[i]) << "read " << i;
    }
    ok(tenon_memory_free(seen_));
  }

  void adopt(const Buffer& buffer) { buffers_.push_back(buffer); }

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }

  // Streams 0 and 1 are on the first device, and 2 and 3 on the second.
  size_t lane_on(tenon_device* device) { return (device == devices_[0] ? 0 : 2) + below(2); }

  void open_stream(size_t lane) {
    retry([&] { return tenon_stream_create(devices_[lane / 2], 0, 0, &streams_[lane]); });
  }

  // Queues `work` on `stream`, after all earlier uses of the buffers and before all later ones.
  void use(std::initializer_list<Buffer*> buffers, tenon_stream* stream,
           const std::function<tenon_status()>& work) {
    for (Buffer* buffer : buffers) {
      retry([&] { return tenon_stream_wait_event(stream, buffer->last_use); });
      retry([&] { return tenon_memory_record_stream(buffer->address + below(kUsed), stream); });
    }
    retry(work);
    tenon_device* device = result_of(tenon_stream_device, stream);
    for (Buffer* buffer : buffers) {
      if (buffer->device != device || below(4) == 0) {
        ok(tenon_event_release(buffer->last_use));
        buffer->last_use = nullptr;
      }
      tenon_stream* home = stream;
      if (buffer->device != device) {  // Its event is recorded on its own device.
        home = streams_[lane_on(buffer->device)];
        tenon_event* bridge = nullptr;
        retry([&] { return tenon_event_create(device, 0, &bridge); });
        retry([&] { return tenon_event_record(bridge, stream); });
        retry([&] { return tenon_stream_wait_event(home, bridge); });
        ok(tenon_event_release(bridge));
      }
      record(*buffer, home);
    }
  }

  static void record(Buffer& buffer, tenon_stream* stream) {
    if (buffer.last_use == nullptr) {
      retry([&] { return tenon_event_create(buffer.device, 0, &buffer.last_use); });
    }
    retry([&] { return tenon_event_record(buffer.last_use, stream); });
  }

  void allocate_buffer() {
    constexpr uint64_t kSizes[] = {kUsed, kUsed, 1000, 1000, 70 * kKiB, 3 * kMiB};
    const uint64_t bytes = kSizes[below(std::size(kSizes))];
    Buffer buffer = {.device = devices_[below(4) == 0 ? 1 : 0]};
    tenon_stream* stream = streams_[lane_on(buffer.device)];
    retry([&] {
      return tenon_memory_allocate(stream, bytes, 0, reinterpret_cast<void**>(&buffer.address));
    });
    buffer.model.fill(below(256));
    retry([&] { return tenon_fill(stream, buffer.address, buffer.model[0], kUsed); });
    record(buffer, stream);
    buffers_.push_back(buffer);
  }

  void fill(Buffer& buffer, tenon_stream* stream) {
    const uint64_t start = below(kUsed);
    const uint64_t bytes = below(kUsed - start + 1);
    const uint8_t value = below(256);
    use({&buffer}, stream,
        [&] { return tenon_fill(stream, buffer.address + start, value, bytes); });
    std::fill_n(buffer.model.begin() + start, bytes, value);
  }

  void overwrite(Buffer& buffer, tenon_stream* stream) {
    for (uint8_t& byte : buffer.model) byte = below(256);
    use({&buffer}, stream, [&] {
      return tenon_copy(stream, buffer.device, buffer.address, nullptr, buffer.model.data(), kUsed);
    });
  }

  void copy_part(Buffer& to, Buffer& from, tenon_stream* stream) {
    const uint64_t start = below(kUsed);
    use({&to, &from}, stream, [&] {
      return tenon_copy(stream, to.device, to.address, from.device, from.address + start,
                        kUsed - start);
    });
    std::copy(from.model.begin() + start, from.model.end(), to.model.begin());
  }

  // The read is still pending at the free, and is looked at only in finish().
  void read_and_free() {
    Buffer& buffer = buffers_.back();
    tenon_stream* stream = streams_[lane_on(buffer.device)];
    Bytes* slot = static_cast<Bytes*>(seen_) + expected_.size();
    expected_.push_back(buffer.model);
    use({&buffer}, stream,
        [&] { return tenon_copy(stream, nullptr, slot, buffer.device, buffer.address, kUsed); });
    ok(tenon_memory_free(buffer.address));
    ok(tenon_event_release(buffer.last_use));
    buffers_.pop_back();
  }

  void trade() {
    const std::lock_guard lock(mailbox_.mutex);
    if (mailbox_.buffers.size() < 4) {
      mailbox_.buffers.push_back(buffers_.back());
      buffers_.pop_back();
    } else {
      std::swap(buffers_.back(), mailbox_.buffers[below(4)]);
    }
  }

  std::minstd_rand random_;
  std::array<tenon_device*, 2> devices_;
  Mailbox& mailbox_;
  std::array<tenon_stream*, 4> streams_{};
  std::vector<Buffer> buffers_;
  void* seen_ = nullptr;
  std::vector<Bytes> expected_;
};

void walk(uint32_t seed, int threads, int steps) {
  const std::array devices = {device_named("sim:0"), device_named("sim:1")};
  Mailbox mailbox;
  run_threads(threads, [&](int thread) {
    Walker walker(100 * seed + thread + 1, steps, devices, mailbox);
    for (int i = 0; i < steps; ++i) walker.step();
    walker.finish();
  });
  Walker last(seed + 1, 0, devices, mailbox);
  for (const Buffer& buffer : mailbox.buffers) last.adopt(buffer);
  last.finish();
}

SIM_TEST(Random, ThreadsAgreeWithASequentialModel, ASYNC_SIMS, "seed=1",
         "seed=2,delay_us=20,rerecord=off", "lazy=on,peer=off,pinned=off,cross_device=off",
         "lazy=on,thread_safe=off,queues=3", "lazy=on,1.stream=off") {
  for (uint32_t seed = 0; seed < 2; ++seed) walk(seed, 4, 400);
  for (tenon_device* each : {device, device_named("sim:1")}) {
    ok(tenon_device_synchronize(each));
    ok(tenon_memory_trim(each));
    EXPECT_EQ(stats(each).used_bytes, 0);
    EXPECT_EQ(Sim(each).counters().buffers, 0);
  }
}

STARTUP_TEST(Random, ThreadsAgreeWithTheModelWhenEachPluginCallFailsInTurn, ASYNC_SIMS) {
  start({.log = "error"});  // A failure to clean up is a warning.
  tenon_device* second = device_named("sim:1");
  uint64_t nth = 0;
  while (sim.counters().faults_injected == nth && !::testing::Test::HasFailure()) {
    sim.fail(nullptr, TENON_FAILED, ++nth);
    walk(7, 2, 16);
    sim.fail(nullptr, TENON_FAILED, 0);
    for (tenon_device* each : {device, second}) {
      ok(tenon_device_synchronize(each));
      ok(tenon_memory_trim(each));
      ASSERT_EQ(stats(each).used_bytes, 0) << "call " << nth;
    }
  }
  EXPECT_GT(nth, 100) << "call " << nth;
}

}  // namespace
}  // namespace tenon::testing
