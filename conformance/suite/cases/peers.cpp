// Copies between two devices.
#include "conformance/suite/flight.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

// False if the plugin sends this copy through the host.
bool copy_between(const Stream* stream, Device& to_device, void* to, Device& from_device,
                  const void* from, uint64_t bytes, const loader::PeerTable& table) {
  const Answer answer = attempt("peer.copy", [&] {
    return table.copy(stream != nullptr ? stream->get() : nullptr, to_device.native, to,
                      from_device.native, from, bytes);
  });
  if (answer.status != TENON_UNSUPPORTED || route() == kCore)
    expect_status("peer.copy", TENON_OK, answer);
  return answer.ok();
}

TENON_CASE(Peer, TableIsWhole, .rule = "PEER-1") { expect_whole(&Tables::peer); }

TENON_CASE(Peer, ACopyMovesExactlyItsBytes, .rule = "PEER-2", .core_rule = "PEER-4") {
  Device& own = device_with(&Tables::peer);
  Device& other = second_device();
  const std::optional<Stream> stream = stream_if_any(own);
  for (const auto& [from_device, to_device] : {std::pair{&own, &other}, {&other, &own}}) {
    for (const auto& [bytes, offset] :
         {std::pair<uint64_t, uint64_t>{1, 0}, {4099, 3}, {kMiB + 1, 256}}) {
      const Bytes source = noise(bytes + 2 * offset + 64);
      Bytes expected(bytes + offset + 64, static_cast<uint8_t>(~source[2 * offset + bytes - 1]));
      const Buffer from(*from_device, source);
      const Buffer to(*to_device, expected);
      const bool copied = copy_between(pointer_to(stream), *to_device, to.at(offset), *from_device,
                                       from.at(2 * offset), bytes, own.tables.peer);
      if (stream) stream->finish();
      if (copied) std::memcpy(&expected[offset], &source[2 * offset], bytes);
      expect_bytes(absl::StrCat("peer.copy of ", bytes, " bytes from ", from_device->id, " to ",
                                to_device->id, copied ? "" : ", which said unsupported"),
                   expected, to.read());
    }
  }
}

TENON_CASE(Peer, ACopyIsOrderedOnItsStream, .rule = "PEER-3", .core_rule = "PEER-4") {
  Device& own = device_with(&Tables::peer);
  Device& other = second_device();
  need_queues(own, 1);
  while_in_flight(own, [&](const Ballast& ballast) {
    const Stream stream(own);
    const Parcel parcel(own);
    const uint64_t bytes = parcel.content.size();
    const Buffer abroad(other, Bytes(bytes));
    ballast.queue(stream);
    parcel.produce(stream);
    const bool busy = !stream.idle();
    const bool copied =
        copy_between(&stream, other, abroad.at(), own, parcel.middle.at(), bytes,
                     own.tables.peer) &&
        copy_between(&stream, own, parcel.result.at(), other, abroad.at(), bytes, own.tables.peer);
    stream.finish();
    if (!copied) skip("the plugin sends such copies through the host");
    parcel.expect_consumed(
        "peer.copy there and back, queued behind the work that makes its source");
    return busy;
  });
}

}  // namespace
}  // namespace tenon::conform
