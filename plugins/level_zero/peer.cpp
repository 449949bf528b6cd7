// Copies between two devices of one driver. The core sends the others through the host.
#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

bool reaches(const Device& device, const Device& peer) {
  if (&device == &peer) return true;
  return &device.platform == &peer.platform &&
         get("zeDeviceCanAccessPeer", ze_bool_t{}, ze().zeDeviceCanAccessPeer, device.id,
             peer.id) != 0;
}

tenon_status copy_to_peer(Device& device, Stream& stream, Device& to_device, void* to,
                          Device& from_device, const void* from, uint64_t bytes) {
  if (!reaches(device, to_device) || !reaches(device, from_device)) {
    return plugin::fail(TENON_UNSUPPORTED, "the device cannot reach the other's memory");
  }
  stream.copy(to, from, bytes);
  return TENON_OK;
}

}  // namespace

constexpr tenon_peer_table kPeerTable = {TENON_SIZED(tenon_peer_table), .copy = slot<copy_to_peer>};

}  // namespace tenon::level_zero
