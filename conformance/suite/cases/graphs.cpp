// Capture and replay.
#include <thread>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/program.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

Device& device_with_graphs() { return device_with(&Tables::graph); }

TENON_CASE(Graph, TableIsWhole, .rule = "GRA-1") { expect_whole(&Tables::graph); }

TENON_CASE(Graph, CapturedWorkDoesNotRun, .rule = "GRA-2", .core_rule = "GRA-9") {
  Device& device = device_with_graphs();
  const Stream stream(device);
  const Parcel parcel(device);
  const Graph graph(stream, [&] {
    parcel.produce(stream);
    stream.fill(parcel.result.at(), 1, parcel.result.size());
  });
  stream.finish();
  const Bytes zeros(parcel.content.size());
  expect_bytes("the destination of a copy that was only captured", zeros, parcel.middle.read());
  expect_bytes("the destination of a fill that was only captured", zeros, parcel.result.read());
}

TENON_CASE(Graph, EachLaunchRepeatsAllTheWork, .rule = "GRA-3", .core_rule = "GRA-9") {
  constexpr uint64_t kBytes = 4 * kKiB;
  constexpr uint64_t kLinks = 300;
  Device& device = device_with_graphs();
  const Stream stream(device);
  // Without pinned memory a graph sees no host memory.
  const bool with_host = static_cast<bool>(device.tables.pinned.allocate);
  const HostBuffer in(device, Bytes(kBytes));
  const HostBuffer out(device, Bytes(kBytes));
  const Buffer chain(device, (kLinks + 1) * kBytes);
  const Graph graph(stream, [&] {
    if (with_host) stream.copy(chain.at(), in.at(), kBytes, TENON_HOST_TO_DEVICE);
    for (uint64_t link = 0; link < kLinks; ++link) {
      stream.fill(chain.at(link * kBytes + link), static_cast<uint8_t>(link), 1);
      stream.copy(chain.at((link + 1) * kBytes), chain.at(link * kBytes), kBytes,
                  TENON_DEVICE_TO_DEVICE);
    }
    if (with_host) stream.copy(out.at(), chain.at(kLinks * kBytes), kBytes, TENON_DEVICE_TO_HOST);
  });
  for (int launch = 1; launch <= 3; ++launch) {
    Bytes content = noise(kBytes);
    if (with_host) {
      std::memcpy(in.at(), content.data(), kBytes);
    } else {
      chain.write(content);
    }
    graph.launch(stream);
    stream.finish();
    for (uint64_t link = 0; link < kLinks; ++link) content[link] = static_cast<uint8_t>(link);
    const std::string what = absl::StrCat("a chain of fills and copies, at launch ", launch);
    expect_bytes(what, content, chain.read(kLinks * kBytes, kBytes));
    if (with_host) expect_bytes("pinned memory after " + what, content, out.bytes());
  }
}

TENON_CASE(Graph, ALaunchIsOrderedOnAnyStream, .rule = "GRA-4", .core_rule = "GRA-9") {
  Device& device = device_with_graphs();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Parcel parcel(device);
    const Buffer after(device, Bytes(parcel.content.size()));
    // With room for both, the new stream cannot take the old one's handle.
    std::optional<Stream> stream;
    if (device.has_queues(2)) stream.emplace(device);
    const Graph graph = [&] {
      const Stream capturing(device);
      return Graph(capturing, [&] { parcel.consume(capturing); });
    }();
    if (!stream) stream.emplace(device);
    ballast.queue(*stream);
    parcel.produce(*stream);
    const bool busy = !stream->idle();
    graph.launch(*stream);
    stream->copy(after, parcel.result);
    stream->finish();
    parcel.expect_consumed("a graph launched behind the work that makes its source");
    expect_bytes("work queued after a graph", parcel.content, after.read());
    return busy;
  });
}

TENON_CASE(Graph, TheStreamIsAsBeforeAfterACapture, .rule = "GRA-5", .core_rule = "GRA-9") {
  Device& device = device_with_graphs();
  const Stream stream(device);
  const Buffer buffer(device, Bytes(3));
  const auto set = [&](uint64_t at) { stream.fill(buffer.at(at), 1, 1); };
  const Graph first(stream, [&] { set(0); });
  const Graph second(stream, [&] { set(1); });
  set(2);
  stream.finish();
  expect_bytes("a fill after two captures", Bytes{0, 0, 1}, buffer.read());
  second.launch(stream);
  stream.finish();
  expect_bytes("the second graph of a stream", Bytes{0, 1, 1}, buffer.read());
  buffer.write(Bytes(3));
  first.launch(stream);
  stream.finish();
  expect_bytes("the first graph of a stream", Bytes{1, 0, 0}, buffer.read());
}

TENON_CASE(Graph, OtherWorkGoesOnDuringACapture, .rule = "GRA-6", .core_rule = "GRA-9") {
  Device& device = device_with_graphs();
  const Stream stream(device);
  const Parcel captured(device);
  const Parcel beside(device);
  std::optional<Stream> other;
  if (device.has_queues(2)) other.emplace(device);
  std::unique_ptr<Buffer> allocated;
  const Graph graph(stream, [&] {
    captured.produce(stream);
    allocated = std::make_unique<Buffer>(device, captured.content.size());
    std::thread([&] {
      if (!other) return;
      beside.deliver(*other);
      other->finish();
      beside.expect_delivered("work on another stream and thread during a capture");
    }).join();
    stream.copy(*allocated, captured.middle);
  });
  graph.launch(stream);
  stream.finish();
  expect_bytes("memory that was allocated during the capture", captured.content, allocated->read());
}

TENON_CASE(Graph, CapturedLaunchesKeepTheirArguments, .rule = "GRA-7") {
  device_with_graphs();
  Device& device = device_with_dialect();
  const Adder adder(device);
  const Stream stream(device);
  const Parcel parcel(device);
  const Graph graph(stream, [&] {
    adder.add(&stream, parcel.middle, parcel.source, 1);
    adder.add(&stream, parcel.result, parcel.middle, 20, TENON_LAUNCH_DEPENDENT);
  });
  stream.finish();
  expect_bytes("the output of a launch that was only captured", Bytes(parcel.content.size()),
               parcel.middle.read());
  adder.add(&stream, parcel.result, parcel.source, 300);
  graph.launch(stream);
  stream.finish();
  expect_bytes("two launches of one function, from a graph", Adder::sum(parcel.content, 21),
               parcel.result.read());
}

TENON_CASE(Graph, DestroyFreesIt, .rule = "GRA-8") {
  Device& device = device_with_graphs();
  const Stream stream(device);
  const Parcel parcel(device, 64);
  expect_no_leak("a capture, graph.launch and graph.destroy", 100, [&] {
    const Graph graph(stream, [&] { parcel.produce(stream); });
    graph.launch(stream);
    stream.finish();
  });
}

}  // namespace
}  // namespace tenon::conform
