#include "plugins/trace/device_clock.hpp"

#include <utility>

namespace tenon::trace {

DeviceClock::DeviceClock(const tenon_patch_target& target, tenon_draft& draft, TraceFile& file)
    : file_(file), streams_(draft, TENON_STREAM_TABLE), events_(draft, TENON_EVENT_TABLE) {
  // It needs a stream of its own for a moment. And our lock is taken inside kernels, so it must not
  // be held while waiting for the lock around a device that is not thread-safe.
  usable_ = events_.table != nullptr && events_.table->elapsed != nullptr &&
            target.info->max_queues == 0 && (target.info->flags & TENON_DEVICE_THREAD_SAFE) != 0;
}

// An event on an idle stream completes at once, which ties the device's clock to the host's.
void DeviceClock::set_origin() {
  const tenon_event_table& events = *events_.table;
  void* stream = nullptr;
  usable_ = streams_.table->create(streams_.self, 0, 0, &stream) == TENON_OK;
  if (!usable_) return;
  usable_ = events.create(events_.self, TENON_EVENT_TIMED, &origin_) == TENON_OK &&
            events.record(events_.self, origin_, stream) == TENON_OK &&
            streams_.table->synchronize(streams_.self, stream) == TENON_OK;
  origin_time_ = now();
  streams_.table->destroy(streams_.self, stream);
}

void* DeviceClock::stamp(void* stream) {
  if (usable_ && origin_ == nullptr) set_origin();
  if (!usable_) return nullptr;
  void* event = nullptr;
  if (!spare_.empty()) {
    event = spare_.back();
    spare_.pop_back();
  } else if (events_.table->create(events_.self, TENON_EVENT_TIMED, &event) != TENON_OK) {
    return nullptr;
  }
  if (events_.table->record(events_.self, event, stream) == TENON_OK) return event;
  spare_.push_back(event);
  return nullptr;
}

void DeviceClock::finish(Slice slice, void* start, void* stream) {
  void* end = start != nullptr ? stamp(stream) : nullptr;
  if (end == nullptr) return file_.add(slice);
  Timeline& timeline =
      timelines_.try_emplace(slice.track.number, Timeline{origin_, origin_time_}).first->second;
  timeline.pending.push_back({std::move(slice), start, end});
  constexpr size_t kBatch = 256;
  if (timeline.pending.size() % kBatch == 0) collect(timeline, false);
}

void DeviceClock::place(Timeline& timeline, Pending& work) {
  int64_t since_anchor = 0;
  int64_t length = 0;
  if (events_.table->elapsed(events_.self, timeline.anchor, work.end, &since_anchor) != TENON_OK ||
      events_.table->elapsed(events_.self, work.start, work.end, &length) != TENON_OK) {
    return;
  }
  work.slice.end = timeline.anchor_time += since_anchor;
  work.slice.start = work.slice.end - length;
  work.slice.device_time = true;
  spare_.push_back(work.start);
  if (void* old = std::exchange(timeline.anchor, work.end); old != origin_) spare_.push_back(old);
}

void DeviceClock::collect(Timeline& timeline, bool all) {
  for (; !timeline.pending.empty(); timeline.pending.pop_front()) {
    Pending& work = timeline.pending.front();
    const tenon_status status = events_.table->query(events_.self, work.end);
    if (status == TENON_NOT_READY && !all) return;
    if (status == TENON_OK) place(timeline, work);
    file_.add(work.slice);
  }
}

void DeviceClock::close_track(Track track) {
  const auto found = timelines_.find(track.number);
  if (found != timelines_.end()) found->second.closed = true;
  collect(false);
}

void DeviceClock::collect(bool all) {
  for (auto next = timelines_.begin(); next != timelines_.end();) {
    const auto at = next++;
    Timeline& timeline = at->second;
    collect(timeline, all);
    if (!timeline.closed || !timeline.pending.empty()) continue;
    if (timeline.anchor != origin_) spare_.push_back(timeline.anchor);
    timelines_.erase(at);
  }
}

}  // namespace tenon::trace
