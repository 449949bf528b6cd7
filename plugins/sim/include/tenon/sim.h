// Controls the simulated accelerator while it runs. docs/sim.md describes the simulator.
//
//   tenon_device_vendor_table(device, TENON_SIM_CONTROL_TABLE, 1, &table, &self);
//
// Any thread may call. These functions are not counted as calls, and no fault is injected in them.
#ifndef TENON_SIM_H_
#define TENON_SIM_H_

#include <tenon/plugin.h>
#include <tenon/plugin/graph.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/stream.h>

#define TENON_SIM_CONTROL_TABLE "sim.control"

typedef uint32_t tenon_sim_stall;
enum {
  TENON_SIM_RUNNING = 0,
  // Ends when a thread blocks on work that it holds up, or makes 1000 queries in a row, and is then
  // counted in `stalls_broken`. So a test can tell whether a call blocks with no clock and no
  // second thread.
  TENON_SIM_STALL_UNTIL_WAITED = 1,
  TENON_SIM_STALL_UNTIL_RESUMED = 2,
};

typedef struct tenon_sim_counters {
  uint32_t size;  // Set by the caller.
  uint32_t reserved;

  // Over all devices.
  uint64_t breaches;
  uint64_t faults_injected;
  uint64_t stalls_broken;
  uint64_t blocked_threads;  // Inside a synchronize now.
  uint64_t opened_devices;

  // What this device holds now.
  uint64_t memory_bytes;
  uint64_t buffers;
  uint64_t pinned_buffers;
  uint64_t streams;
  uint64_t events;
  uint64_t graphs;
  uint64_t modules;
  uint64_t wrapped;  // Streams and addresses.
  uint64_t open_ranges;
  uint64_t pending_work;
} tenon_sim_counters;

// A `slot` names a function of the plugin by table and field, such as "stream.copy". A kernel's are
// "kernel.prepare" and "kernel.run". Null stands for every function, and an unknown name is
// TENON_NOT_FOUND.
typedef struct tenon_sim_control {
  uint32_t size;
  uint32_t flags;

  // Stalls or resumes a stream from tenon_stream_export(), or the whole device if that is null.
  tenon_status (*stall)(void* self, void* stream, tenon_sim_stall stall);

  // Makes the `nth` call of `slot` from now, on any device, fail with `status` and do nothing.
  // TENON_DEVICE_LOST also loses the device. It replaces the fault set before, and 0 sets none.
  tenon_status (*fail)(void* self, const char* slot, uint64_t nth, tenon_status status);

  // Drops the device's queued work. Every later call on it is TENON_DEVICE_LOST.
  tenon_status (*lose)(void* self);

  // How often `slot` has been called on this device.
  tenon_status (*calls)(void* self, const char* slot, uint64_t* count);

  tenon_status (*counters)(void* self, tenon_sim_counters* counters);

  // Writes a line for each breach of the plugin contract so far, up to the first 100.
  tenon_status (*breaches)(void* self, tenon_write_fn write, void* context);

  // The driver itself, to play another framework that owns streams and memory on the device, or a
  // vendor's kernel. These take the same `self`, and work whatever is switched off.
  const tenon_device_table* device;
  const tenon_stream_table* stream;
  const tenon_graph_table* graph;
  const tenon_interop_table* interop;
} tenon_sim_control;

#endif  // TENON_SIM_H_
