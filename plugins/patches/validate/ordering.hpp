// Which work is known to come before which: a vector clock per stream, event and graph.
#pragma once

#include <tenon/plugin/observer.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace tenon::validate {

// A stream's work, counted. It lasts as long as anything refers to that work.
struct Timeline {
  std::string name;  // "stream 2 of sim:0", in the order of first use.
  uint64_t queued = 0;
  uint64_t finished = 0;  // As far as the host has seen.
  bool released = false;
};
using TimelineRef = std::shared_ptr<Timeline>;

// The `tick`th piece of work on a stream.
struct Moment {
  TimelineRef stream;
  uint64_t tick = 0;

  bool finished() const { return tick <= stream->finished; }
};

// All host threads count as one: what any has waited for comes before all later calls.
class Ordering {
 public:
  // Takes in the start of an activity, and later its end.
  void begin(const std::string& device_id, const tenon_activity& activity);
  void end(const tenon_activity& activity, tenon_status status);

  // The latest work on the stream of an activity that has begun.
  Moment now(const tenon_stream* stream) const;
  // Whether the stream's next work comes after `moment`. The stream may be null or released.
  bool precedes(const Moment& moment, const tenon_stream* stream) const;

 private:
  using Clock = std::map<TimelineRef, uint64_t>;

  struct Stream {
    TimelineRef timeline;
    Clock clock;
  };
  struct Device {
    uint64_t streams = 0;
    Clock queued;  // All its work, also that of released streams.
  };

  static void join(Clock& clock, const Clock& other);
  void queue_work(Device& device, const tenon_activity& activity);

  std::map<const tenon_stream*, Stream> streams_;
  std::map<const void*, Clock> events_;
  std::map<uint64_t, Clock> graphs_;  // What the next launch follows.
  std::map<std::string, Device> devices_;
  std::map<const tenon_activity*, Clock> waits_;  // What each wait of the host is for.
};

}  // namespace tenon::validate
