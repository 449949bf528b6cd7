// Finds out when queued work ran, by recording a timed event on either side of it.
#pragma once

#include <tenon/plugin/event.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/stream.h>

#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "plugins/common/patch.hpp"
#include "plugins/patches/trace/trace_file.hpp"

namespace tenon::trace {

// Any thread may call. It never waits for the user's work, and where the device has no timing, or a
// call fails, slices keep the host's times.
//
// Some drivers look at an event's stream whenever they are asked about the event. So a stream's
// events are settled before it is destroyed. With TENON_INTEROP_TABLE_CAPTURE_LOCKS_EVENTS, those
// of a wrapped stream, which its owner may capture on or destroy at any time, are read only while
// the core is using that stream itself.
class DeviceClock {
 public:
  // It wraps the slots through which it learns of those moments.
  DeviceClock(const tenon_patch_target& target, tenon_draft& draft, TraceFile& file);

  // These two take a stream that work is being queued on, and that is not capturing.

  // An event at the end of the stream, or null.
  void* stamp(void* stream);
  // Writes the slice once the work since `start`, which may be null, has run.
  void finish(Slice slice, void* start, void* stream);

  // Writes the slices whose work is known to have run.
  void collect();

  // Writes all slices, and makes no more calls to the driver.
  void close();

 private:
  struct Pending {
    Slice slice;
    void* start;
    void* end;
  };

  // Each time is taken from the one before: a driver's intervals lose precision as they grow.
  struct Timeline {
    void* anchor = nullptr;
    int64_t anchor_time = 0;
    std::deque<Pending> pending;
  };

  static tenon_status destroy_stream(DeviceClock& self, void* stream);
  template <auto Wait>
  static tenon_status wait_for_stream(DeviceClock& self, void* stream);
  static tenon_status wrap(DeviceClock& self, tenon_native_kind kind, void* native, uint64_t bytes,
                           void** object);
  static tenon_status unwrap(DeviceClock& self, tenon_native_kind kind, void* object);

  // These need the lock.
  void set_origin();
  void* record(void* stream);
  void collect_on(void* stream);
  void place(Timeline& timeline, Pending& work);
  void drop(void* stream);

  TraceFile& file_;
  const plugin::Original<tenon_stream_table> streams_;
  const plugin::Original<tenon_event_table> events_;
  const plugin::Original<tenon_interop_table> interop_;
  std::mutex mutex_;
  bool usable_;
  void* origin_ = nullptr;
  int64_t origin_time_ = 0;
  std::vector<void*> spare_;
  std::map<void*, Timeline> timelines_;  // By stream.
  std::map<void*, size_t> guarded_;      // The wrapped streams to be careful of, and their wraps.
};

}  // namespace tenon::trace
