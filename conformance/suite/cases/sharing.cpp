// The profiler, and driver objects that are shared with another framework.
#include <atomic>
#include <latch>
#include <set>
#include <thread>

#include "conformance/suite/flight.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

TENON_CASE(Profiler, TableIsWhole, .rule = "PRO-1") { expect_whole(&Tables::profiler); }

TENON_CASE(Profiler, RangesNestOnEachThread, .rule = "PRO-2") {
  constexpr int kDepth = 100;
  const loader::ProfilerTable& table = device_with(&Tables::profiler).tables.profiler;
  const auto push = [&](std::string name) {
    must("profiler.push", [&] { return table.push(name.c_str()); });
    explicit_bzero(name.data(), name.size());
  };
  const auto pop = [&] { must("profiler.pop", [&] { return table.pop(); }); };
  const std::vector<std::string> names = {"", "%s%s%s%n", "\"\\\n\xff", std::string(10000, 'x')};
  for (int depth = 0; depth < kDepth; ++depth) push(names[depth % names.size()]);
  // The other thread's range outlives all of this one's.
  std::latch pushed(1);
  std::latch popped(1);
  const std::jthread other([&] {
    push("on another thread");
    pushed.count_down();
    popped.wait();
    pop();
  });
  pushed.wait();
  for (int depth = 0; depth < kDepth; ++depth) pop();
  popped.count_down();
}

// Each of these gives nothing if the plugin answers that it does not support the kind.
std::optional<void*> unless_unsupported(const char* what,
                                        const std::function<tenon_status(void**)>& call) {
  void* result = nullptr;
  const Answer answer = attempt(what, [&] { return call(&result); });
  if (answer.status == TENON_UNSUPPORTED) return std::nullopt;
  expect_status(what, TENON_OK, answer);
  return result;
}

std::optional<void*> exported(const Device& device, tenon_native_kind kind, void* object) {
  return unless_unsupported("interop.export_native", [&](void** native) {
    return device.tables.interop.export_native(kind, object, native);
  });
}

std::optional<void*> wrapped(const Device& device, tenon_native_kind kind, void* native,
                             uint64_t bytes = 0) {
  return unless_unsupported("interop.wrap", [&](void** object) {
    return device.tables.interop.wrap(kind, native, bytes, object);
  });
}

// A second object for the same driver handle, or else it skips the case.
void* exported_and_wrapped(const Device& device, tenon_native_kind kind, void* object,
                           uint64_t bytes = 0) {
  const std::optional<void*> native = exported(device, kind, object);
  const std::optional<void*> twin = native ? wrapped(device, kind, *native, bytes) : std::nullopt;
  if (!twin) skip("the plugin does not both export and wrap such objects");
  expect(*twin != nullptr, "interop.wrap", "an object", "null");
  return *twin;
}

void unwrap(const Device& device, tenon_native_kind kind, void* object) {
  must("interop.unwrap", [&] { return device.tables.interop.unwrap(kind, object); });
}

TENON_CASE(Interop, TableIsWhole, .rule = "INT-1") { expect_whole(&Tables::interop); }

TENON_CASE(Interop, AWrappedStreamIsTheSameQueue, .rule = "INT-2") {
  Device& device = device_with(&Tables::interop);
  need_queues(device, 1);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream owner(device);
    const Parcel parcel(device);
    const Stream guest =
        Stream::borrow(device, exported_and_wrapped(device, TENON_NATIVE_STREAM, owner.get()));
    ballast.queue(owner);
    parcel.produce(owner);
    const bool busy = !owner.idle();
    parcel.consume(guest);
    guest.finish();
    parcel.expect_consumed("work on a wrapped stream, queued behind its owner's");
    unwrap(device, TENON_NATIVE_STREAM, guest.get());
    parcel.deliver(owner);
    owner.finish();
    parcel.expect_delivered("the owner's work after interop.unwrap");
    return busy;
  });
}

TENON_CASE(Interop, WrappedMemoryIsTheSameMemory, .rule = "INT-3") {
  Device& device = device_with(&Tables::interop);
  Bytes content = noise(4 * kKiB);
  const Buffer owner(device, content);
  auto* guest = static_cast<uint8_t*>(
      exported_and_wrapped(device, TENON_NATIVE_MEMORY, owner.at(), owner.size()));
  const Bytes part = noise(100);
  copy_now(device, guest + 7, part.data(), part.size(), TENON_HOST_TO_DEVICE);
  std::ranges::copy(part, &content[7]);
  unwrap(device, TENON_NATIVE_MEMORY, guest);
  // If the memory was freed, this may get it.
  const Buffer next(device, noise(owner.size()));
  expect_bytes("memory that was written through a wrapped address, after interop.unwrap", content,
               owner.read());
}

TENON_CASE(Interop, ItsOwnContextIsAccepted, .rule = "INT-4") {
  const Device& device = device_with(&Tables::interop);
  for (const tenon_native_kind kind : {TENON_NATIVE_DEVICE, TENON_NATIVE_CONTEXT}) {
    if (const std::optional<void*> native = exported(device, kind, nullptr))
      wrapped(device, kind, *native);
  }
  constexpr tenon_native_kind kUnknownKind = 1000;
  expect(!exported(device, kUnknownKind, nullptr), "interop.export_native of an unknown kind",
         "unsupported", "ok");
  expect(!wrapped(device, kUnknownKind, nullptr), "interop.wrap of an unknown kind", "unsupported",
         "ok");
}

TENON_CASE(Interop, TheDefaultStreamHasAnObject, .rule = "INT-5") {
  Device& device = device_with(&Tables::interop);
  need_queues(device, 1);
  const std::optional<void*> object = wrapped(device, TENON_NATIVE_STREAM, nullptr);
  if (!object) skip("the driver has no default stream");
  expect(*object != nullptr, "interop.wrap of the default stream", "an object", "null");
  const Stream stream = Stream::borrow(device, *object);
  const Parcel parcel(device);
  parcel.deliver(stream);
  stream.finish();
  parcel.expect_delivered("a copy on the default stream");
  unwrap(device, TENON_NATIVE_STREAM, *object);
}

TENON_CASE(Interop, CaptureIsReportedOnlyWhileItLasts, .rule = "INT-5") {
  Device& device = device_with(&Tables::interop);
  if (!device.tables.interop.is_capturing) skip("the driver has no capture");
  need_queues(device, 1);
  const Stream owner(device);
  void* guest = exported_and_wrapped(device, TENON_NATIVE_STREAM, owner.get());
  const auto expect_capturing = [&](bool wanted, const char* when) {
    uint32_t capturing = wanted ? 0 : 1;
    must("interop.is_capturing",
         [&] { return device.tables.interop.is_capturing(guest, &capturing); });
    expect((capturing != 0) == wanted, absl::StrCat("interop.is_capturing ", when),
           wanted ? "1" : "0", absl::StrCat(capturing));
  };
  expect_capturing(false, "of a new stream");
  if (device.tables.graph.begin) {
    const Buffer buffer(device, 64);
    const Graph graph(owner, [&] {
      owner.fill(buffer.at(), 1, 64);
      expect_capturing(true, "during a capture");
    });
    expect_capturing(false, "after a capture");
  }
  unwrap(device, TENON_NATIVE_STREAM, guest);
}

TENON_CASE(Interop, AGraphIsWatchedUntilItIsDestroyed, .rule = "INT-6") {
  Device& device = device_with(&Tables::interop);
  const loader::InteropTable& table = device.tables.interop;
  if (!table.capture_id || !table.watch_capture) skip("the plugin does not watch graphs");
  if (!device.tables.graph.begin) skip("the plugin has no graphs of its own to watch");
  need_queues(device, 1);
  const Stream owner(device);
  void* guest = exported_and_wrapped(device, TENON_NATIVE_STREAM, owner.get());
  const Buffer buffer(device, 64);
  static std::atomic<int> ended = 0;
  std::set<uint64_t> ids;
  bool watched = true;
  const auto watch = [&] {
    const auto done = [](void* count) { ++*static_cast<std::atomic<int>*>(count); };
    for (const char* slot : {"interop.capture_id", "interop.watch_capture", "interop.capture_id"}) {
      uint64_t id = 0;
      const bool asks_id = std::string_view(slot).ends_with("id");
      const Answer answer = attempt(slot, [&] {
        return asks_id ? table.capture_id(guest, &id) : table.watch_capture(guest, done, &ended);
      });
      watched = watched && answer.status != TENON_UNSUPPORTED;
      if (!watched) return;
      expect_status(slot, TENON_OK, answer);
      if (asks_id) ids.insert(id);
      owner.fill(buffer.at(), 1, 64);
    }
  };
  ended = 0;
  for (int round = 1; round <= 2 && watched; ++round) {
    {
      const Graph graph(owner, watch);
      if (!watched) break;
      graph.launch(owner);
      owner.finish();
      expect(std::ssize(ids) == round, "interop.capture_id", "one number for each capture",
             absl::StrCat(ids.size(), " for ", round));
      expect(ended < round, "interop.watch_capture", "no call of `done` while the graph lives",
             "one");
    }
    const auto deadline = Clock::now() + std::chrono::seconds(10);
    while (ended < round && Clock::now() < deadline) owner.finish();
    expect(ended == round, "interop.watch_capture", "one call of `done` for each destroyed graph",
           absl::StrCat(ended.load(), " for ", round));
  }
  unwrap(device, TENON_NATIVE_STREAM, guest);
  if (!watched) skip("the driver cannot say when a graph ends");
}

}  // namespace
}  // namespace tenon::conform
