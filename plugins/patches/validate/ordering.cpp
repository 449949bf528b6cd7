#include "plugins/patches/validate/ordering.hpp"

#include <algorithm>

namespace tenon::validate {

// What the host has seen finish is dropped, which keeps clocks small.
void Ordering::join(Clock& clock, const Clock& other) {
  for (const auto& [stream, tick] : other) clock[stream] = std::max(clock[stream], tick);
  std::erase_if(clock, [](const auto& entry) { return entry.second <= entry.first->finished; });
}

Moment Ordering::now(const tenon_stream* stream) const {
  const TimelineRef& timeline = streams_.at(stream).timeline;
  return {timeline, timeline->queued};
}

bool Ordering::precedes(const Moment& moment, const tenon_stream* stream) const {
  const auto later = streams_.find(stream);
  if (moment.finished() || later == streams_.end()) return moment.finished();
  const auto known = later->second.clock.find(moment.stream);
  return known != later->second.clock.end() && known->second >= moment.tick;
}

void Ordering::queue_work(Device& device, const tenon_activity& activity) {
  auto& [timeline, clock] = streams_.at(activity.stream);
  const bool launch = activity.kind == TENON_ACTIVITY_GRAPH_LAUNCH;
  if (activity.capture != 0) {
    if (launch) join(graphs_[activity.capture], graphs_[activity.graph]);
    return join(graphs_[activity.capture], clock);
  }
  if (launch) join(clock, graphs_[activity.graph]);
  device.queued[timeline] = clock[timeline] = ++timeline->queued;
  if (launch) graphs_[activity.graph] = clock;
}

void Ordering::begin(const std::string& device_id, const tenon_activity& activity) {
  Device& device = devices_[device_id];
  if (activity.stream != nullptr && !streams_.contains(activity.stream)) {
    streams_[activity.stream].timeline = std::make_shared<Timeline>(
        Timeline{"stream " + std::to_string(++device.streams) + " of " + device_id});
  }
  switch (activity.kind) {
    case TENON_ACTIVITY_COPY:
    case TENON_ACTIVITY_FILL:
    case TENON_ACTIVITY_LAUNCH:
    case TENON_ACTIVITY_OPERATOR:
    case TENON_ACTIVITY_GRAPH_LAUNCH: return queue_work(device, activity);
    case TENON_ACTIVITY_EVENT_WAIT:
      return join(streams_[activity.stream].clock, events_[activity.event]);
    case TENON_ACTIVITY_HOST_WAIT_STREAM:
      waits_[&activity] = streams_[activity.stream].clock;
      return;
    case TENON_ACTIVITY_HOST_WAIT_EVENT: waits_[&activity] = events_[activity.event]; return;
    case TENON_ACTIVITY_HOST_WAIT_DEVICE: waits_[&activity] = device.queued; return;
    case TENON_ACTIVITY_RELEASE:
      events_.erase(activity.event);
      graphs_.erase(activity.graph);
      if (const auto node = streams_.extract(activity.stream))
        node.mapped().timeline->released = true;
      join(device.queued, {});
      return;
    default: return;
  }
}

void Ordering::end(const tenon_activity& activity, tenon_status status) {
  if (activity.kind == TENON_ACTIVITY_EVENT_RECORD && status == TENON_OK) {
    events_[activity.event] = activity.capture != 0 ? Clock{} : streams_[activity.stream].clock;
  }
  const auto wait = waits_.extract(&activity);
  if (!wait.empty() && (status == TENON_OK || status == TENON_KERNEL_FAULT)) {
    for (const auto& [stream, tick] : wait.mapped())
      stream->finished = std::max(stream->finished, tick);
  }
}

}  // namespace tenon::validate
