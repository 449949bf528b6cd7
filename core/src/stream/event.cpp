#include "core/src/stream/event.hpp"

#include "core/src/stream/capture.hpp"
#include "core/src/sync/event_pool.hpp"
#include "loader/sized.hpp"

namespace tenon::core {

Event::Event(Device& device, uint32_t flags)
    : device_(device), timed_((flags & TENON_EVENT_TIMED) != 0) {
  loader::check_flags(flags, TENON_EVENT_TIMED, "`flags`");
  if (timed_ && !device.tables().event.elapsed) {
    fail(TENON_UNSUPPORTED, device.id(), " has no event timing");
  }
}

bool Event::try_record(Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (simple_queue_ != stream.queue().get() || stream.faults().any()) return false;
  device_.check(device_.tables().event.record(simple_event_, stream.native()), "record an event");
  return true;
}

bool Event::try_make_wait(Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (simple_queue_ == nullptr) return false;
  if (simple_queue_ == stream.queue().get()) return true;
  device_.check(device_.tables().event.wait(stream.native(), simple_event_), "wait for an event");
  return true;
}

void Event::record(Stream& stream) {
  require_device(stream, device_, "the event's");
  const std::shared_ptr<Capture> capture = stream.capture();
  const auto serial = device_.serialize();  // First, as a kernel that records holds it already.
  std::unique_lock lock(mutex_);
  // Before the record, so that it covers no work that the record does not.
  FaultWatches watches = capture == nullptr ? stream.faults().snapshot() : FaultWatches();
  std::shared_ptr<Mark> replaced;
  if (capture != nullptr || mark_.use_count() != 1 || !mark_->try_move(stream.queue())) {
    replaced = std::exchange(
        mark_, capture != nullptr ? nullptr : std::make_shared<Mark>(stream.queue(), timed_));
  }
  watches_.swap(watches);
  capture_ = capture;
  captured_ = capture != nullptr;
  const bool simple = !captured_ && watches_.empty() && !stream.queue()->wrapped() &&
                      device_.plugin_lock() == nullptr && device_.tables().event.native() &&
                      device_.part<EventPool>().can_rerecord();
  simple_queue_ = simple ? stream.queue().get() : nullptr;
  simple_event_ = simple ? mark_->native() : nullptr;
  lock.unlock();  // Before the old mark goes.
}

void Event::make_wait(Stream& stream) {
  const auto serial = device_.serialize();
  std::unique_lock lock(mutex_);
  if (mark_ != nullptr && &stream.device() == &device_ && device_.tables().event.native()) {
    mark_->make_wait(*stream.queue());
    if (!watches_.empty()) stream.faults().follow(watches_);
  } else if (mark_ == nullptr) {
    if (!captured_) return;
    const std::shared_ptr<Capture> capture = capture_.lock();
    lock.unlock();
    if (capture == nullptr || !capture->join(stream)) {
      fail(TENON_INVALID_STATE,
           "cannot wait for an event that was recorded in a capture which has ",
           "ended: record it again after the graph's launch");
    }
  } else {
    // This wait may block, and another thread may record or release the event meanwhile.
    const std::shared_ptr<Event> self = shared_from_this();
    const Borrowed record = share();
    lock.unlock();
    record.mark->make_wait(*stream.queue());
    stream.faults().follow(record.watches);
  }
}

Event::Borrowed Event::borrow(const char* what) {
  const std::lock_guard lock(mutex_);
  if (captured_) {
    fail(TENON_INVALID_STATE, "cannot ", what, " an event that was recorded during a capture");
  }
  return share();
}

Event::Borrowed Event::share() {
  simple_queue_ = nullptr;
  return {*this, mark_, watches_};
}

bool Event::query() {
  const Borrowed record = borrow("query");
  return record.mark == nullptr || record.mark->complete();
}

void Event::synchronize() {
  const Borrowed record = borrow("synchronize");
  if (record.mark != nullptr) record.mark->synchronize();
  report_faults(record.watches);
}

bool Event::elapsed(Event& start, Event& end, int64_t& nanoseconds) {
  Device& device = start.device_;
  if (&end.device_ != &device) {
    refuse("end", "an event on " + device.id(), "one on " + end.device_.id());
  }
  const auto timed_mark = [](const Borrowed& record, const char* argument) -> const Mark& {
    if (!record.event.timed_) {
      refuse(argument, "an event made with TENON_EVENT_TIMED", "one without");
    }
    if (record.mark == nullptr) refuse(argument, "a recorded event", "one that was never recorded");
    return *record.mark;
  };
  const Borrowed from = start.borrow("time");
  const Borrowed to = end.borrow("time");
  const Mark& first = timed_mark(from, "start");
  const Mark& last = timed_mark(to, "end");
  if (!first.complete() || !last.complete()) return false;
  int64_t between = 0;
  device.check(device.tables().event.elapsed(first.native(), last.native(), &between),
               "time two events");
  nanoseconds = between;
  return true;
}

}  // namespace tenon::core
