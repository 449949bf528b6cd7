// Calls from other threads, one after another and at once.
#include <latch>
#include <list>
#include <thread>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/kernel_bench.hpp"
#include "conformance/suite/program.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

constexpr int kThreads = 4;

void run_guarded(const std::function<void()>& act) {
  try {
    act();
  } catch (const std::exception& error) {
    breach("a call on another thread", "success", error.what());
  }
}

// The first act of a thread that has never called the plugin.
void on_a_new_thread(const std::function<void()>& act) { std::thread(run_guarded, act).join(); }

void on_threads_at_once(const char* what, const std::function<void(int)>& act) {
  const LongStep together(absl::StrCat(what, " on ", kThreads, " threads at once"));
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      run_guarded([&] { act(index); });
    });
  }
}

// Repeats a round so often, and for so long, that threads meet inside it even on one core.
void repeat_until_threads_meet(const std::function<void()>& round) {
  const auto end = Clock::now() + milliseconds(settings().quick ? 100 : 250);
  for (int rounds = 0; rounds < 8 || Clock::now() < end; ++rounds) round();
}

Device& thread_safe(Device& device) {
  if (!device.thread_safe()) skip("the device does not say that it is thread-safe");
  return device;
}

TENON_CASE(Thread, EachCallMayBeAThreadsFirst, .rule = "THR-1", .core_rule = "THR-4") {
  Device& device = own_device();
  const Bytes content = noise(4 * kKiB);
  std::optional<Buffer> buffer;
  std::optional<HostBuffer> host;
  std::optional<Stream> stream;
  std::optional<Event> event;
  std::optional<Graph> graph;
  std::vector<std::function<void()>> acts;
  const auto add_if = [&](const auto& offered, std::initializer_list<std::function<void()>> more) {
    if (offered) acts.insert(acts.end(), more);
  };
  const Tables& tables = device.tables;
  Bytes expected = content;
  add_if(true, {[&] { buffer.emplace(device, content.size()); }, [&] { buffer->write(content); },
                [&] { host.emplace(device, Bytes(content.size())); }});
  add_if(tables.stream.create,
         {[&] { stream.emplace(device); }, [&] { stream->fill(buffer->at(), expected[0] = 1, 1); },
          [&] { stream->copy(host->at(), buffer->at(), 64, TENON_DEVICE_TO_HOST); },
          [&] { stream->idle(); }});
  add_if(tables.event.create, {[&] { event.emplace(device); }, [&] { event->record(*stream); },
                               [&] { event->hold(*stream); }, [&] { event->complete(); },
                               [&] { event->synchronize(); }});
  add_if(tables.graph.begin,
         {[&] { stream->finish(); },
          [&] { graph.emplace(*stream, [&] { stream->fill(buffer->at(1), expected[1] = 2, 1); }); },
          [&] { graph->launch(*stream); }});
  add_if(tables.stream.create, {[&] { stream->finish(); }});
  add_if(true, {[&] {
                  expect_bytes("work whose each call had a thread of its own", expected,
                               buffer->read());
                },
                [&] { graph.reset(); }, [&] { event.reset(); }, [&] { stream.reset(); },
                [&] { host.reset(); }, [&] { buffer.reset(); }});
  for (const auto& act : acts) on_a_new_thread(act);
}

TENON_CASE(Thread, TheOneThatOpenedTheDeviceMayEnd, .rule = "THR-1", .route = kAlone) {
  loaded_plugin();
  on_a_new_thread([] { try_start(); });
  if (settings().device_index < started_plugin().devices.size()) {
    on_a_new_thread([] { try_open(settings().device_index); });
  }
  use_the_tables(own_device(), "work on a device that another thread opened");
}

TENON_CASE(Thread, AnyMayBuildAndLaunch, .rule = "THR-1") {
  Device& device = device_with_dialect();
  std::optional<Adder> adder;
  const Bytes content = noise(kKiB);
  const Buffer buffer(device, content);
  on_a_new_thread([&] { Adder::binary(device); });
  on_a_new_thread([&] { adder.emplace(device); });
  on_a_new_thread([&] { adder->add(nullptr, buffer, buffer, 3); });
  on_a_new_thread([&] { adder.reset(); });
  expect_bytes("a launch from a new thread", Adder::sum(content, 3), buffer.read());
}

TENON_CASE(Thread, AnyMayRunAKernel, .rule = "THR-1") {
  const KernelBench bench;
  for (const Specimen& specimen : bench.specimens(true)) {
    std::unique_ptr<Invocation> invocation;
    specimen.trial->load();
    on_a_new_thread([&] {
      invocation = std::make_unique<Invocation>(bench.device(), specimen.kernel, *specimen.trial);
    });
    expect_status(specimen.kernel.title() + ", prepared by a new thread", TENON_OK,
                  invocation->prepared());
    on_a_new_thread([&] {
      expect_status(specimen.kernel.title(), TENON_OK, invocation->run(*specimen.trial, nullptr));
    });
    on_a_new_thread([&] { invocation.reset(); });
    expect_right_values(specimen.kernel.title() + ", run by a new thread", *specimen.trial);
  }
}

TENON_CASE(Thread, SeveralMayMoveDataAtOnce, .rule = "THR-2", .core_rule = "THR-4") {
  Device& device = thread_safe(own_device());
  const std::string what = "work beside other threads";
  const uint64_t bytes = device.has_room(64 * kMiB) ? kMiB : kKiB;
  // Nearly all of this time is spent in the plugin, so that is where a thread loses its turn.
  on_threads_at_once("device.copy", [&](int) {
    const Bytes content = noise(bytes);
    const Buffer buffer(device, bytes);
    Bytes back(bytes);
    repeat_until_threads_meet([&] {
      buffer.write(content);
      copy_now(device, back.data(), buffer.at(), bytes, TENON_DEVICE_TO_HOST);
      expect_bytes(what, content, back);
    });
  });
  on_threads_at_once("device.allocate and device.free", [&](int index) {
    const Bytes mark(64, static_cast<uint8_t>(index));
    repeat_until_threads_meet([&] {
      const std::array<Buffer, 3> buffers = {Buffer(device, mark), Buffer(device, mark),
                                             Buffer(device, mark)};
      for (const Buffer& buffer : buffers) expect_bytes(what, mark, buffer.read());
    });
  });
  if (!device.has_queues(kThreads)) return;
  on_threads_at_once("streams, events and graphs", [&](int) {
    repeat_until_threads_meet([&] { use_the_tables(device, what); });
  });
}

TENON_CASE(Thread, SeveralMayShareAStream, .rule = "THR-2", .core_rule = "THR-4") {
  constexpr uint64_t kFills = 500;
  Device& device = thread_safe(device_with(&Tables::stream));
  const Bytes values = noise(kThreads * kFills);
  const Buffer buffer(device, Bytes(values.size()));
  const Stream stream(device);
  on_threads_at_once("one stream", [&](int index) {
    for (uint64_t at = index * kFills; at < (index + 1) * kFills; ++at) {
      stream.fill(buffer.at(at), values[at], 1);
      if (at % 64 == 0 && !stream.idle()) stream.synchronize();
    }
  });
  stream.finish();
  expect_bytes("fills from several threads on one stream", values, buffer.read());
}

TENON_CASE(Thread, SeveralMayLaunchOneFunction, .rule = "THR-2") {
  constexpr uint32_t kLaunches = 50;
  Device& device = thread_safe(device_with_dialect());
  const Adder adder(device);
  adder.expect_to_work("a launch");
  on_threads_at_once("launches of one function", [&](int index) {
    std::optional<Stream> stream;
    if (device.has_queues(kThreads)) stream.emplace(device);
    repeat_until_threads_meet([&] {
      const Bytes content = noise(256);
      const Buffer buffer(device, content);
      for (uint32_t i = 0; i < kLaunches; ++i)
        adder.add(pointer_to(stream), buffer, buffer, index + 1);
      if (stream) stream->finish();
      expect_bytes("launches beside other threads", Adder::sum(content, kLaunches * (index + 1)),
                   buffer.read());
    });
  });
}

TENON_CASE(Thread, SeveralMayShareAKernelsState, .rule = "THR-3") {
  const KernelBench bench;
  Device& device = thread_safe(bench.device());
  const std::vector<Specimen> specimens = bench.specimens();
  std::list<Invocation> invocations;
  for (const auto& [kernel, trial] : specimens) invocations.emplace_back(device, kernel, *trial);
  on_threads_at_once("kernels", [&](int index) {
    std::optional<Stream> stream;
    if (device.has_queues(kThreads)) stream.emplace(device);
    auto invocation = invocations.begin();
    for (const Specimen& specimen : specimens) {
      const auto twin = bench.twin_of(*specimen.trial, index);
      const auto end = Clock::now() + milliseconds(settings().quick ? 200 : 400) / specimens.size();
      for (int rounds = 0; rounds < 2 || Clock::now() < end; ++rounds) {
        twin->load();
        expect_status(specimen.kernel.title(), TENON_OK,
                      invocation->run(*twin, pointer_to(stream)));
        if (stream) stream->finish();
        expect_right_values(specimen.kernel.title() + ", beside other threads with the same state",
                            *twin);
      }
      ++invocation;
    }
  });
}

}  // namespace
}  // namespace tenon::conform
