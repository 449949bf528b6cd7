// Keeping work in flight, with nothing but the stream table.
//
// An ordering case fails only on wrong data, so no timing can fail a correct plugin. Time decides
// only whether an attempt counts: it does if a query shows that the work was still running.
#pragma once

#include <chrono>

#include "conformance/suite/objects.hpp"

namespace tenon::conform {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Large copies that keep a stream busy for some 20 ms, or longer once it has grown.
class Ballast {
 public:
  // It makes a stream for a moment, to time a copy.
  explicit Ballast(Device& device);

  void queue(const Stream& stream) const;
  void grow();

 private:
  std::unique_ptr<Buffer> from_;
  std::unique_ptr<Buffer> to_;
  int64_t copies_ = 0;
  int growths_ = 0;
};

// Repeats `attempt`, which says whether its work was in flight at the moment that matters, until
// enough have been. If none was, the case says so. The ballast grows after each attempt, as work
// that wrongly runs early may have been given its turn too late to show it.
void while_in_flight(Device& device, const std::function<bool(const Ballast&)>& attempt);

// The patience for a few bytes of work, on a stream that has been used before.
inline constexpr milliseconds kShortWork{3000};

// Calls `done` until it is true. It is a breach if that takes longer than `patience` while this
// thread keeps getting its turn.
void poll(const std::string& what, const std::function<bool()>& done,
          milliseconds patience = std::chrono::seconds(30));

// Holds a query to "never blocks". `ask` queues whatever else it needs behind the ballast, and
// gives the query.
void expect_prompt_query(Device& device, const char* what,
                         const std::function<std::function<bool()>(const Stream&)>& ask);

// Fresh bytes, and the places that they pass through.
class Parcel {
 public:
  explicit Parcel(Device& device, uint64_t bytes = 4 * kKiB);

  // From `source` to `middle`, and from there to `result`.
  void produce(const Stream& stream) const { stream.copy(middle, source); }
  void consume(const Stream& stream) const { stream.copy(result, middle); }
  void expect_consumed(const std::string& what) const;

  // From `source` to the host, which then looks with no further call of the plugin.
  void deliver(const Stream& stream) const;
  void expect_delivered(const std::string& what) const;

  const Bytes content;
  const Buffer source;
  const Buffer middle;
  const Buffer result;

 private:
  const HostBuffer landing_;
};

}  // namespace tenon::conform
