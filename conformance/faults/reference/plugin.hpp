// A small, correct and asynchronous plugin with two devices. Each planted fault alters a copy of
// it.
#pragma once

#include <tenon/plugin/autocast.h>
#include <tenon/plugin/event.h>
#include <tenon/plugin/graph.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/kernels.h>
#include <tenon/plugin/patches.h>
#include <tenon/plugin/peer.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/profiler.h>
#include <tenon/plugin/stream.h>

#include "conformance/faults/reference/kernels.hpp"
#include "plugins/common/host.hpp"

namespace tenon::reference {

struct Plugin {
  tenon_status (*entry)(const tenon_host* host, const tenon_plugin** plugin);
  tenon_plugin descriptor;
  tenon_device_info info;
  tenon_device_table device;
  tenon_stream_table stream;
  tenon_event_table event;
  tenon_graph_table graph;
  tenon_pinned_table pinned;
  tenon_peer_table peer;
  tenon_profiler_table profiler;
  tenon_interop_table interop;
  tenon_autocast_table autocast;
  tenon_kernels_table kernels;
  tenon_patches_table patches;
  tenon_device_table patched;  // The slots that its hook puts over a device's.
  tenon_kernel kernel;         // The functions that all its kernels share.
  Operators operators;
};

// As it should be.
const Plugin& correct();

// What the entry point hands out. It starts as a copy of correct().
Plugin& shipped();

// The `self` of the patched slots.
struct Patch {
  const tenon_device_table* original;
  void* self;
  std::atomic<uint64_t> bytes_copied = 0;
};

}  // namespace tenon::reference
