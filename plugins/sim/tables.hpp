// The simulator's tables, whole. plugin.cpp decides which of them a device offers.
#pragma once

#include <tenon/plugin/kernels.h>
#include <tenon/plugin/peer.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/profiler.h>

#include "machine.hpp"

namespace tenon::sim {

extern const tenon_device_table kDeviceTable;
extern const tenon_stream_table kStreamTable;
extern const tenon_event_table kEventTable;
extern const tenon_pinned_table kPinnedTable;
extern const tenon_peer_table kPeerTable;
extern const tenon_graph_table kGraphTable;
extern const tenon_compiler_table kCompilerTable;
extern const tenon_kernels_table kKernelsTable;
extern const tenon_profiler_table kProfilerTable;
extern const tenon_interop_table kInteropTable;
extern const tenon_sim_control kControlTable;

// The parts of memory.cpp that other tables are made of.
tenon_status allocate_memory(void* device, uint64_t bytes, void** address);
tenon_status free_memory(void* device, void* address);
tenon_status copy_memory(void* device, void* to, const void* from, uint64_t bytes,
                         tenon_copy_kind kind);
tenon_status available_memory(void* device, uint64_t* bytes);
tenon_status queue_copy(void* device, void* stream, void* to, const void* from, uint64_t bytes,
                        tenon_copy_kind kind);
tenon_status queue_fill(void* device, void* stream, void* to, uint8_t value, uint64_t bytes);

}  // namespace tenon::sim
