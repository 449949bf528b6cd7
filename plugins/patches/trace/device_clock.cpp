#include "plugins/patches/trace/device_clock.hpp"

#include <utility>

namespace tenon::trace {

DeviceClock::DeviceClock(const tenon_patch_target& target, tenon_draft& draft, TraceFile& file)
    : file_(file),
      streams_(draft, TENON_STREAM_TABLE),
      events_(draft, TENON_EVENT_TABLE),
      interop_(draft, TENON_INTEROP_TABLE) {
  // It needs a stream of its own. And our lock is taken inside kernels, so it must not be held
  // while waiting for the lock around a device that is not thread-safe.
  usable_ = events_.table != nullptr && events_.table->elapsed != nullptr &&
            target.info->max_queues == 0 && (target.info->flags & TENON_DEVICE_THREAD_SAFE) != 0;
  if (!usable_) return;
  static constexpr tenon_stream_table kStreams = {TENON_SIZED(tenon_stream_table),
                                                  .destroy = plugin::slot<destroy_stream>};
  draft.replace(&draft, TENON_STREAM_TABLE, &kStreams, this);
  if (interop_.table == nullptr) return;
  static constexpr tenon_interop_table kUnwrap = {TENON_SIZED(tenon_interop_table),
                                                  .unwrap = plugin::slot<unwrap>};
  draft.replace(&draft, TENON_INTEROP_TABLE, &kUnwrap, this);
  if ((interop_.table->flags & TENON_INTEROP_TABLE_CAPTURE_LOCKS_EVENTS) == 0) return;
  static constexpr tenon_stream_table kWaits = {
      TENON_SIZED(tenon_stream_table),
      .query = plugin::slot<wait_for_stream<&tenon_stream_table::query>>,
      .synchronize = plugin::slot<wait_for_stream<&tenon_stream_table::synchronize>>};
  static constexpr tenon_interop_table kWrap = {TENON_SIZED(tenon_interop_table),
                                                .wrap = plugin::slot<wrap>};
  draft.replace(&draft, TENON_STREAM_TABLE, &kWaits, this);
  draft.replace(&draft, TENON_INTEROP_TABLE, &kWrap, this);
}

tenon_status DeviceClock::destroy_stream(DeviceClock& self, void* stream) {
  {
    const std::lock_guard lock(self.mutex_);
    self.collect_on(stream);
    self.drop(stream);
  }
  return self.streams_.table->destroy(self.streams_.self, stream);
}

template <auto Wait>
tenon_status DeviceClock::wait_for_stream(DeviceClock& self, void* stream) {
  const tenon_status status = (self.streams_.table->*Wait)(self.streams_.self, stream);
  if (status != TENON_OK) return status;
  const std::lock_guard lock(self.mutex_);
  self.collect_on(stream);
  return status;
}

tenon_status DeviceClock::wrap(DeviceClock& self, tenon_native_kind kind, void* native,
                               uint64_t bytes, void** object) {
  const tenon_status status =
      self.interop_.table->wrap(self.interop_.self, kind, native, bytes, object);
  if (status != TENON_OK || kind != TENON_NATIVE_STREAM) return status;
  const std::lock_guard lock(self.mutex_);
  ++self.guarded_[*object];
  return status;
}

tenon_status DeviceClock::unwrap(DeviceClock& self, tenon_native_kind kind, void* object) {
  if (kind == TENON_NATIVE_STREAM) {
    const std::lock_guard lock(self.mutex_);
    if (!self.guarded_.contains(object)) {
      self.collect_on(object);
    } else if (--self.guarded_[object] == 0) {
      self.guarded_.erase(object);
    }
    self.drop(object);
  }
  return self.interop_.table->unwrap(self.interop_.self, kind, object);
}

// An event on an idle stream completes at once, which ties the device's clock to the host's. The
// stream stays for as long as the event.
void DeviceClock::set_origin() {
  const tenon_event_table& events = *events_.table;
  void* stream = nullptr;
  usable_ = streams_.table->create(streams_.self, 0, 0, &stream) == TENON_OK;
  if (!usable_) return;
  usable_ = events.create(events_.self, TENON_EVENT_TIMED, &origin_) == TENON_OK &&
            events.record(events_.self, origin_, stream) == TENON_OK &&
            streams_.table->synchronize(streams_.self, stream) == TENON_OK;
  origin_time_ = now();
}

void* DeviceClock::record(void* stream) {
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

void* DeviceClock::stamp(void* stream) {
  const std::lock_guard lock(mutex_);
  return record(stream);
}

void DeviceClock::finish(Slice slice, void* start, void* stream) {
  const std::lock_guard lock(mutex_);
  void* end = start != nullptr ? record(stream) : nullptr;
  if (end == nullptr) return file_.add(slice);
  Timeline& timeline =
      timelines_.try_emplace(stream, Timeline{origin_, origin_time_}).first->second;
  timeline.pending.push_back({std::move(slice), start, end});
  constexpr size_t kBatch = 256;
  if (timeline.pending.size() % kBatch == 0 || guarded_.contains(stream)) collect_on(stream);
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

void DeviceClock::collect_on(void* stream) {
  const auto found = timelines_.find(stream);
  if (found == timelines_.end()) return;
  Timeline& timeline = found->second;
  for (; !timeline.pending.empty(); timeline.pending.pop_front()) {
    Pending& work = timeline.pending.front();
    const tenon_status status = events_.table->query(events_.self, work.end);
    if (status == TENON_NOT_READY) return;
    if (status == TENON_OK) place(timeline, work);
    file_.add(work.slice);
  }
}

// Writes what is left with the host's times, and asks the driver nothing.
void DeviceClock::drop(void* stream) {
  const auto node = timelines_.extract(stream);
  if (node.empty()) return;
  const Timeline& timeline = node.mapped();
  if (timeline.anchor != origin_) spare_.push_back(timeline.anchor);
  const bool reusable = (events_.table->flags & TENON_EVENT_TABLE_RERECORD) != 0;
  for (const Pending& work : timeline.pending) {
    file_.add(work.slice);
    if (reusable) spare_.insert(spare_.end(), {work.start, work.end});
  }
}

void DeviceClock::collect() {
  const std::lock_guard lock(mutex_);
  for (const auto& [stream, timeline] : timelines_) {
    if (!guarded_.contains(stream)) collect_on(stream);
  }
}

void DeviceClock::close() {
  collect();
  const std::lock_guard lock(mutex_);
  usable_ = false;
  while (!timelines_.empty()) drop(timelines_.begin()->first);
}

}  // namespace tenon::trace
