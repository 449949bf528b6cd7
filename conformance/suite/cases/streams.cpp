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
  uint8_t value = 0;
  for (const int32_t priority : {0, 1, -1, 100, -100, INT32_MAX, INT32_MIN}) {
    const Stream stream(device, priority);
    stream.fill(buffer.at(), ++value, 64);
    stream.finish();
    expect_bytes(absl::StrCat("a fill on a stream of priority ", priority), Bytes(64, value),
                 buffer.read());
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
  expect_copies_at_the_end(device, "stream.copy", move);
}

TENON_CASE(Stream, ACopyTouchesNoOtherHostMemory, .rule = "STR-3") {
  Device& device = device_with_streams();
  expect_copies_to_stay_inside(device, "stream.copy", stream_mover(Stream(device)));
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

// Each kind of work, small and large, follows each on memory of their own. Small work touches the
// end of that, which large work reaches last.
TENON_CASE(Stream, NoWorkOvertakesOtherWork, .rule = "STR-5", .core_rule = "STR-12") {
  enum Kind { kFill, kUpload, kCopyIn, kCopyOut, kDownload, kKinds };
  constexpr uint64_t kLarge = 72 * kKiB;
  constexpr uint64_t kWorks = 2UL * kKinds;
  constexpr uint64_t kAll = kWorks * kWorks * kLarge;
  Device& device = device_with_streams();
  if (!device.has_room(2 * kAll)) skip("the device has too little memory");
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    Bytes model = noise(kAll);
    Bytes copied(kAll);
    Bytes downloaded(kAll);
    const Bytes fresh = noise(4 * kLarge);
    const Buffer memory(device, model);
    const Buffer copies(device, copied);
    const Buffer fresh_on_device(device, fresh);
    const HostBuffer downloads(device, downloaded);
    const HostBuffer fresh_on_host(device, fresh);
    uint64_t queued = 0;
    const auto queue = [&](uint64_t work, uint64_t end) {
      const uint64_t bytes = work < kKinds ? 24 : kLarge;
      const uint64_t at = end - bytes;
      const uint64_t source = ++queued % 4 * kLarge;
      switch (work % kKinds) {
        case kFill:
          stream.fill(memory.at(at), static_cast<uint8_t>(queued), bytes);
          return std::memset(&model[at], static_cast<uint8_t>(queued), bytes);
        case kUpload:
          stream.copy(memory.at(at), fresh_on_host.at(source), bytes, TENON_HOST_TO_DEVICE);
          return std::memcpy(&model[at], &fresh[source], bytes);
        case kCopyIn:
          stream.copy(memory.at(at), fresh_on_device.at(source), bytes, TENON_DEVICE_TO_DEVICE);
          return std::memcpy(&model[at], &fresh[source], bytes);
        case kCopyOut:
          stream.copy(copies.at(at), memory.at(at), bytes, TENON_DEVICE_TO_DEVICE);
          return std::memcpy(&copied[at], &model[at], bytes);
        default:
          stream.copy(downloads.at(at), memory.at(at), bytes, TENON_DEVICE_TO_HOST);
          return std::memcpy(&downloaded[at], &model[at], bytes);
      }
    };

    ballast.queue(stream);
    const bool busy = !stream.idle();
    // A copy with the host may block, and so let the stream catch up. Those come last.
    for (const bool with_host : {false, true}) {
      if (with_host) ballast.queue(stream);
      for (uint64_t pair = 0; pair < kWorks * kWorks; ++pair) {
        const auto uses_host = [](uint64_t work) {
          return work % kKinds == kUpload || work % kKinds == kDownload;
        };
        if ((uses_host(pair / kWorks) || uses_host(pair % kWorks)) != with_host) continue;
        queue(pair / kWorks, (pair + 1) * kLarge);
        queue(pair % kWorks, (pair + 1) * kLarge);
      }
    }
    stream.finish();
    expect_bytes("memory that fills and copies on one stream wrote in turn", model, memory.read());
    expect_bytes("what copies within the device read, amid other work", copied, copies.read());
    expect_bytes("what copies to the host read, amid other work", downloaded, downloads.bytes());
    return busy;
  });
}

// More than the usual ring of commands holds. A call may block until there is room.
TENON_CASE(Stream, TakesAnyAmountOfWork, .rule = "STR-5") {
  constexpr uint64_t kFills = 2100;
  Device& device = device_with_streams();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Bytes values = noise(kFills);
    const Buffer buffer(device, Bytes(kFills));
    ballast.queue(stream);
    const bool busy = !stream.idle();
    for (uint64_t at = 0; at < kFills; ++at) stream.fill(buffer.at(at), values[at], 1);
    stream.finish();
    expect_bytes("one fill for each byte, all queued behind other work", values, buffer.read());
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
    poll("stream.query of a new stream", [&] { return stream.idle(); }, kShortWork);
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

TENON_CASE(Stream, OffsetsHave64Bits, .rule = "STR-10") {
  Device& device = device_with_streams();
  const Buffer huge = huge_buffer(device);
  const Stream stream(device);
  for (const uint64_t offset : {2 * kGiB + kKiB, 4 * kGiB + kKiB}) {
    const std::string place = absl::StrCat(" offset ", offset, " of a large allocation");
    const Parcel parcel(device, 64);
    stream.copy(huge.at(offset), parcel.source.at(), 64, TENON_DEVICE_TO_DEVICE);
    stream.copy(parcel.result.at(), huge.at(offset), 64, TENON_DEVICE_TO_DEVICE);
    stream.fill(huge.at(offset + 64), 0x9c, 64);
    stream.finish();
    expect_bytes("stream.copy to" + place, parcel.content, huge.read(offset, 64));
    parcel.expect_consumed("stream.copy from" + place);
    expect_bytes("stream.fill after" + place, Bytes(64, 0x9c), huge.read(offset + 64, 64));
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

TENON_CASE(Stream, MayBeDestroyedUnused, .rule = "STR-11") {
  const Stream unused(device_with_streams());
}

TENON_CASE(Stream, DestroyFreesIt, .rule = "STR-11") {
  Device& device = device_with_streams();
  const Parcel parcel(device, 64);
  expect_no_leak("stream.create, a copy and stream.destroy", 80, [&] {
    const Stream stream(device);
    parcel.produce(stream);
    stream.finish();
  });
}

TENON_CASE(Stream, FinishedCopiesAreNotKept, .rule = "STR-11") {
  const Stream stream(device_with_streams());
  const Parcel parcel(stream.device(), 64);
  expect_no_leak("stream.copy", 200, [&] {
    parcel.produce(stream);
    parcel.deliver(stream);
    stream.finish();
  });
}

TENON_CASE(Stream, FinishedFillsAreNotKept, .rule = "STR-11") {
  const Stream stream(device_with_streams());
  const Buffer buffer(stream.device(), 64);
  expect_no_leak("stream.fill", 200, [&] {
    stream.fill(buffer.at(), 1, 64);
    stream.finish();
  });
}

}  // namespace
}  // namespace tenon::conform
