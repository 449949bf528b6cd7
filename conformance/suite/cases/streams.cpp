// Streams.
#include <set>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

Device& device_with_streams() { return device_with(&Tables::stream); }

Mover stream_mover(const Stream& stream) {
  return [stream](auto... copy) {
    stream.copy(copy...);
    stream.finish();
  };
}

TENON_CASE(Stream, TableIsWhole, .rule = "STR-1") { expect_whole(&Tables::stream); }

TENON_CASE(Stream, IsMadeAtAnyPriority, .rule = "STR-2") {
  Device& device = device_with_streams();
  const Buffer buffer(device, 64);
  for (const int32_t priority : {0, 1, -1, 100, -100, INT32_MAX, INT32_MIN}) {
    const Stream stream(device, priority);
    stream.fill(buffer.at(), static_cast<uint8_t>(priority), 64);
    stream.finish();
    expect_bytes(absl::StrCat("a fill on a stream of priority ", priority),
                 Bytes(64, static_cast<uint8_t>(priority)), buffer.read());
  }
}

TENON_CASE(Stream, AsManyAsTheDeviceSaysCanExist, .rule = "STR-2") {
  Device& device = device_with_streams();
  const uint32_t count = device.info.max_queues == 0 ? 70 : std::min(device.info.max_queues, 256U);
  const Buffer buffer(device, Bytes(count));
  std::vector<Stream> streams;
  std::set<void*> handles;
  for (uint32_t i = 0; i < count; ++i) {
    expect(handles.insert(streams.emplace_back(device).get()).second,
           absl::StrCat("stream.create, with ", i, " streams alive"), "a new stream",
           "one of those");
  }
  const Bytes values = noise(count);
  for (uint32_t i = 0; i < count; ++i) {
    streams[i].fill(buffer.at(i), values[i], 1);
    streams[i].finish();
  }
  expect_bytes("one byte filled on each stream", values, buffer.read());
}

TENON_CASE(Stream, ACopyMovesExactlyItsBytes, .rule = "STR-3", .core_rule = "STR-12") {
  Device& device = device_with_streams();
  const Mover move = stream_mover(Stream(device));
  for (const uint64_t bytes : transfer_sizes(device))
    expect_exact_copies(device, "stream.copy", move, bytes);
  for (const Offsets offsets : interior_offsets()) {
    expect_exact_copies(device, "stream.copy", move, 4099, offsets);
  }
}

TENON_CASE(Stream, AFillSetsExactlyItsBytes, .rule = "STR-4", .core_rule = "STR-12") {
  Device& device = device_with_streams();
  const Stream stream(device);
  for (const uint64_t bytes : transfer_sizes(device)) {
    for (const auto& [offset, value] :
         {std::pair<uint64_t, uint8_t>{0, 0x9c}, {3, 0}, {260, 0xff}}) {
      Bytes content(offset + bytes + 320, 0x31);
      const Buffer buffer(device, content);
      stream.fill(buffer.at(offset), value, bytes);
      stream.finish();
      std::memset(&content[offset], value, bytes);
      expect_bytes(absl::StrCat("stream.fill of ", bytes, " bytes at offset ", offset), content,
                   buffer.read());
    }
  }
}

// Seeded work of every kind and of very different sizes, on two halves of one buffer.
TENON_CASE(Stream, RunsInOrder, .rule = "STR-5", .core_rule = "STR-12") {
  constexpr uint64_t kHalf = 128 * kKiB;
  constexpr int kRounds = 12;
  Device& device = device_with_streams();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    Bytes model = noise(2 * kHalf);
    const Buffer buffer(device, model);
    const HostBuffer uploads(device, noise(kHalf));
    Bytes downloaded(kRounds * kHalf);
    const HostBuffer downloads(device, downloaded);
    const auto below = [](uint64_t limit) {
      return static_cast<uint64_t>(samples().whole(0, static_cast<int64_t>(limit) - 1, 1)[0]);
    };

    ballast.queue(stream);
    const bool busy = !stream.idle();
    for (int step = 0; step < 4 * kRounds; ++step) {
      const uint64_t bytes = below(2) == 0 ? kHalf - below(kKiB) : 1 + below(64);
      const uint64_t at = below(kHalf - bytes + 1);
      const uint64_t half = below(2) * kHalf;
      const uint64_t to = half + at;
      const uint64_t kept = step / 4 * kHalf;
      if (step % 4 == 3) {
        stream.copy(downloads.at(kept), buffer.at(to), bytes, TENON_DEVICE_TO_HOST);
        std::memcpy(&downloaded[kept], &model[to], bytes);
      } else if (const uint64_t kind = below(3); kind == 0) {
        stream.fill(buffer.at(to), static_cast<uint8_t>(step), bytes);
        std::memset(&model[to], step, bytes);
      } else if (kind == 1) {
        stream.copy(buffer.at(to), uploads.at(), bytes, TENON_HOST_TO_DEVICE);
        std::memcpy(&model[to], uploads.at(), bytes);
      } else {
        stream.copy(buffer.at(to), buffer.at(kHalf - half), bytes, TENON_DEVICE_TO_DEVICE);
        std::memcpy(&model[to], &model[kHalf - half], bytes);
      }
    }
    stream.finish();
    expect_bytes("what copies to the host saw, amid other work", downloaded, downloads.bytes());
    expect_bytes("device memory after copies and fills on one stream", model, buffer.read());
    return busy;
  });
}

TENON_CASE(Stream, SynchronizeWaitsForAllWork, .rule = "STR-6", .core_rule = "STR-12") {
  Device& device = device_with_streams();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device);
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !stream.idle();
    stream.synchronize();
    parcel.expect_delivered("a copy to the host, once stream.synchronize had returned");
    expect(stream.idle(), "stream.query after stream.synchronize", "ok", "not ready");
    return busy;
  });
}

TENON_CASE(Stream, QueryIsOkOnlyWhenAllHasFinished, .rule = "STR-7", .core_rule = "STR-12") {
  Device& device = device_with_streams();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    expect(stream.idle(), "stream.query of a new stream", "ok", "not ready");
    const Parcel parcel(device);
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !stream.idle();
    poll("stream.query", [&] { return stream.idle(); });
    parcel.expect_delivered("a copy to the host, once stream.query had said ok");
    return busy;
  });
}

TENON_CASE(Stream, QueryNeverBlocks, .rule = "STR-8") {
  expect_prompt_query(device_with_streams(), "stream.query",
                      [](const Stream& stream) { return [&stream] { return stream.idle(); }; });
}

TENON_CASE(Stream, WorkFinishesByQueryAlone, .rule = "STR-9") {
  Device& device = device_with_streams();
  const Stream stream(device);
  const Buffer buffer(device, 64);
  // The first use of a stream may be slow.
  stream.fill(buffer.at(), 1, 64);
  stream.synchronize();
  for (int round = 0; round < 3; ++round) {
    stream.fill(buffer.at(), 2, 64);
    poll("stream.query after a fill of 64 bytes", [&] { return stream.idle(); }, kShortWork);
  }
}

TENON_CASE(Stream, ACopyMayExceed4GiB, .rule = "STR-10", .route = kAlone) {
  Device& device = device_with_streams();
  expect_huge_download("stream.copy", huge_buffer(device), stream_mover(Stream(device)));
}

TENON_CASE(Stream, AFillMayExceed4GiB, .rule = "STR-10", .route = kAlone) {
  Device& device = device_with_streams();
  // The case ends while the fill goes on, so these are never freed.
  const auto& huge = *new Buffer(huge_buffer(device));
  const auto& stream = *new Stream(device);
  // A size cut to 32 bits stops short of this place, and a right fill soon gets there.
  constexpr uint64_t kMarkAt = kMiB;
  const Bytes filled(64, 0x9c);
  huge.write(Bytes(64), kMarkAt);
  stream.fill(huge.at(), filled[0], huge.size());
  poll("stream.query", [&] { return huge.read(kMarkAt, 64) == filled || stream.idle(); });
  expect_bytes(absl::StrCat("stream.fill of ", huge.size(), " bytes, at offset ", kMarkAt), filled,
               huge.read(kMarkAt, 64));
}

TENON_CASE(Stream, DestroyFreesIt, .rule = "STR-11") {
  Device& device = device_with_streams();
  const Buffer buffer(device, 64);
  expect_no_leak("stream.create, a fill and stream.destroy", 80, [&] {
    const Stream stream(device);
    stream.fill(buffer.at(), 1, 64);
    stream.finish();
  });
}

TENON_CASE(Stream, FinishedWorkIsNotKept, .rule = "STR-11") {
  Device& device = device_with_streams();
  const Stream stream(device);
  const Parcel parcel(device, 64);
  expect_no_leak("stream.fill and stream.copy", 200, [&] {
    stream.fill(parcel.middle.at(), 1, 64);
    parcel.consume(stream);
    stream.finish();
  });
}

}  // namespace
}  // namespace tenon::conform
