// An OpenCL event belongs to one command, so an event of ours holds that of its latest record.
#include <mutex>

#include "plugins/opencl/stream.hpp"
#include "plugins/opencl/tables.hpp"

namespace tenon::opencl {
namespace {

class Event {
 public:
  void set(Owned<cl_event> marker) {
    const std::lock_guard lock(mutex_);
    marker_ = std::move(marker);
  }

  // A reference of the caller's own, which a record on another thread leaves alone.
  Owned<cl_event> get() {
    const std::lock_guard lock(mutex_);
    check(cl().clRetainEvent(marker_.get()), "clRetainEvent");
    return Owned<cl_event>(marker_.get());
  }

 private:
  std::mutex mutex_;
  Owned<cl_event> marker_;
};

void create_event(Device& /*device*/, uint32_t flags, void** event) {
  refuse_unknown_flags(flags, TENON_EVENT_TIMED, "the event");
  *event = new Event;
}

void destroy_event(Device& /*device*/, Event* event) { delete event; }

void record(Device& /*device*/, Event& event, Stream& stream) { event.set(stream.mark()); }

void wait(Device& /*device*/, Stream& stream, Event& event) {
  const Owned<cl_event> marker = event.get();
  stream.enqueue("clEnqueueBarrierWithWaitList", [&](cl_command_queue queue, cl_event* barrier) {
    cl_event awaited = marker.get();
    return cl().clEnqueueBarrierWithWaitList(queue, 1, &awaited, barrier);
  });
}

tenon_status query_event(Device& /*device*/, Event& event) {
  return is_complete(event.get().get()) ? TENON_OK : TENON_NOT_READY;
}

void synchronize_event(Device& /*device*/, Event& event) { wait_for(event.get().get()); }

cl_ulong end_time(Event& event) {
  cl_ulong time = 0;
  check(cl().clGetEventProfilingInfo(event.get().get(), CL_PROFILING_COMMAND_END, sizeof(time),
                                     &time, nullptr),
        "clGetEventProfilingInfo");
  return time;
}

void elapsed(Device& /*device*/, Event& start, Event& end, int64_t* nanoseconds) {
  *nanoseconds = static_cast<int64_t>(end_time(end) - end_time(start));
}

}  // namespace

constexpr tenon_event_table kEventTable = {
    TENON_SIZED(tenon_event_table), .flags = TENON_EVENT_TABLE_RERECORD,
    .create = slot<create_event>,   .destroy = slot<destroy_event>,
    .record = slot<record>,         .wait = slot<wait>,
    .query = slot<query_event>,     .synchronize = slot<synchronize_event>,
    .elapsed = slot<elapsed>,
};

}  // namespace tenon::opencl
