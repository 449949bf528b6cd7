// Optional: sharing driver objects with another framework. Without this table it is unsupported.
#ifndef TENON_PLUGIN_INTEROP_H_
#define TENON_PLUGIN_INTEROP_H_

#include <tenon/native.h>
#include <tenon/plugin.h>

#define TENON_INTEROP_TABLE "interop"

enum {
  // From ABI 1.1. While its owner captures on a stream, the driver forbids querying or waiting for
  // even an event that was recorded there before the capture. The core then refuses to.
  TENON_INTEROP_TABLE_CAPTURE_LOCKS_EVENTS = 1 << 16,
};

// The first three slots are required. Each may answer TENON_UNSUPPORTED for some kinds, and
// does for one that it does not know. An `object` is what the other tables know: a stream, or an
// address. It is null for a device or a context.
typedef struct tenon_interop_table {
  uint32_t size;
  uint32_t flags;  // TENON_INTEROP_TABLE_*

  // Gives the driver's own handle, which stays the plugin's.
  tenon_status (*export_native)(void* device, tenon_native_kind kind, void* object, void** native);

  // Makes an object from a handle that stays the caller's, or refuses one that the device cannot
  // use. A null stream is the driver's default stream: its object must not be null. `bytes` is the
  // size of memory. For a context or a device this only checks that the device works in it.
  tenon_status (*wrap)(void* device, tenon_native_kind kind, void* native, uint64_t bytes,
                       void** object);

  // Forgets a wrapped stream or address, and leaves the handle alive.
  tenon_status (*unwrap)(void* device, tenon_native_kind kind, void* object);

  // Whether the owner of a wrapped stream is capturing a graph on it. While it is, the core does
  // not query or synchronize the stream. Null: the driver has no capture.
  tenon_status (*is_capturing)(void* device, void* stream, uint32_t* capturing);

  // The next two are from ABI 1.1, and are called only while `is_capturing` says so. With both,
  // what Tenon keeps for the owner's graph goes when that graph does. If either is null, or answers
  // TENON_UNSUPPORTED, the core has no way to learn of the graph's end.

  // A number that is the same for every stream of this capture, and for no other capture.
  tenon_status (*capture_id)(void* device, void* stream, uint64_t* id);

  // Has `done(context)` called once, on any thread, when the graph that is being captured and every
  // copy or instance of it have been destroyed, and their launches have finished. `done` calls no
  // driver and does not block. If this fails it is never called.
  tenon_status (*watch_capture)(void* device, void* stream, void (*done)(void* context),
                                void* context);
} tenon_interop_table;

#endif  // TENON_PLUGIN_INTEROP_H_
