// The optional tables, each in the source file of its name.
#pragma once

#include <tenon/plugin/compiler.h>
#include <tenon/plugin/event.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/peer.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/stream.h>

#include "plugins/level_zero/device.hpp"

namespace tenon::level_zero {

extern const tenon_stream_table kStreamTable;
extern const tenon_event_table kEventTable;
extern const tenon_pinned_table kPinnedTable;
extern const tenon_peer_table kPeerTable;
extern const tenon_interop_table kInteropTable;

// Throws if there is no ocloc, or the device takes no SPIR-V.
const tenon_compiler_table* compiler_table(Device& device);

}  // namespace tenon::level_zero
