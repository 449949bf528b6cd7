// The "trace" patch: writes what each stream did as a Chrome trace. docs/patches.md describes it.
#include <tenon/plugin/profiler.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "plugins/common/patch.hpp"
#include "plugins/patches/trace/device_clock.hpp"

namespace tenon::trace {
namespace {

// Null for what is not traced.
const char* category_of(const tenon_activity& activity) {
  if (activity.kind == TENON_ACTIVITY_FALLBACK) return "fallback";
  constexpr uint32_t kNotNow = TENON_ACTIVITY_FLAG_CAPTURED | TENON_ACTIVITY_FLAG_NESTED |
                               TENON_ACTIVITY_FLAG_DRIVER_CAPTURE;
  if ((activity.flags & kNotNow) != 0) return nullptr;
  switch (activity.kind) {
    case TENON_ACTIVITY_COPY:
    case TENON_ACTIVITY_FILL: return "copy";
    case TENON_ACTIVITY_LAUNCH:
    case TENON_ACTIVITY_OPERATOR: return "kernel";
    case TENON_ACTIVITY_GRAPH_LAUNCH: return "graph";
    case TENON_ACTIVITY_EVENT_WAIT: return "wait";
    case TENON_ACTIVITY_HOST_WAIT_STREAM:
    case TENON_ACTIVITY_HOST_WAIT_EVENT:
    case TENON_ACTIVITY_HOST_WAIT_DEVICE:
      return std::string_view(activity.name) == "query" ? nullptr : "wait";
    default: return nullptr;
  }
}

bool on_stream(const tenon_activity& activity) {
  return activity.kind <= TENON_ACTIVITY_EVENT_WAIT;
}

std::string name_of(const tenon_activity& activity) {
  switch (activity.kind) {
    case TENON_ACTIVITY_COPY:
      return std::string("copy from ") + plugin::host().device_id(activity.accesses[1].device) +
             " to " + plugin::host().device_id(activity.accesses[0].device);
    case TENON_ACTIVITY_FILL: return "fill bytes";
    case TENON_ACTIVITY_FALLBACK: return std::string(activity.name) + " on the host";
    case TENON_ACTIVITY_GRAPH_LAUNCH: return "graph " + std::to_string(activity.graph);
    case TENON_ACTIVITY_EVENT_WAIT: return "wait for an event";
    default: return activity.name;
  }
}

class DeviceTracer {
 public:
  DeviceTracer(const tenon_patch_target& target, tenon_draft& draft, TraceFile& file,
               uint32_t number)
      : file_(file),
        number_(number),
        profiler_(draft, TENON_PROFILER_TABLE),
        clock_(target, draft, file) {
    static constexpr tenon_profiler_table kRanges = {
        TENON_SIZED(tenon_profiler_table), .push = plugin::slot<push>, .pop = plugin::slot<pop>};
    draft.replace(&draft, TENON_PROFILER_TABLE, &kRanges, this);
    plugin::add_observer(draft, *this);
    file.name_device(number, std::string(target.id) + " " + target.info->name);
  }

  void begin(const tenon_activity& activity) {
    if (activity.kind == TENON_ACTIVITY_RELEASE) return forget(activity.stream);
    const char* category = category_of(activity);
    if (category == nullptr) return;
    const std::lock_guard lock(mutex_);
    Open& open = open_[&activity] = {
        {.track = on_stream(activity) ? stream_track(activity.stream) : thread().track,
         .category = category,
         .name = name_of(activity),
         .detail = activity.detail}};
    if (activity.kind == TENON_ACTIVITY_COPY || activity.kind == TENON_ACTIVITY_FILL) {
      open.slice.bytes = activity.accesses[0].bytes;
    }
    if (on_stream(activity)) open.stamp = clock_.stamp(activity.native_stream);
    open.slice.start = now();
  }

  void end(const tenon_activity& activity, tenon_status status) {
    if (category_of(activity) == nullptr) return;
    const int64_t time = now();
    const std::lock_guard lock(mutex_);
    auto node = open_.extract(&activity);
    if (node.empty()) return;
    Open& open = node.mapped();
    open.slice.end = time;
    open.slice.failed = status != TENON_OK;
    clock_.finish(std::move(open.slice), open.stamp, activity.native_stream);
    // The process may end with no exit handlers, so each call that may have waited writes its part.
    const bool downloads =
        activity.kind == TENON_ACTIVITY_COPY && activity.accesses[0].device == nullptr;
    if (!on_stream(activity) || downloads) clock_.collect();
  }

  // While the process exits, before the driver shuts down.
  void close() {
    if (file_.owned()) clock_.close();
  }

 private:
  struct Open {
    Slice slice;
    void* stamp = nullptr;
  };

  // Host threads have tracks too, for their ranges and their waits.
  struct Thread {
    Track track;
    std::vector<Slice> ranges;
  };

  Track new_track(const std::string& name) {
    const Track track{number_, ++tracks_};
    file_.name_track(track, name);
    return track;
  }

  Track stream_track(const tenon_stream* stream) {
    const auto [at, added] = streams_.try_emplace(stream);
    if (added) at->second = new_track("stream " + std::to_string(++streams_seen_));
    return at->second;
  }

  void forget(const tenon_stream* stream) {
    const std::lock_guard lock(mutex_);
    streams_.erase(stream);
  }

  Thread& thread() {
    const auto [at, added] = threads_.try_emplace(gettid());
    if (added) at->second.track = new_track("host thread " + std::to_string(at->first));
    return at->second;
  }

  static tenon_status push(DeviceTracer& self, const char* name) {
    const tenon_status status = self.profiler_.table->push(self.profiler_.self, name);
    if (status != TENON_OK) return status;
    const std::lock_guard lock(self.mutex_);
    Thread& caller = self.thread();
    caller.ranges.push_back(
        {.track = caller.track, .category = "range", .name = name, .start = now()});
    return status;
  }

  static tenon_status pop(DeviceTracer& self) {
    {
      const std::lock_guard lock(self.mutex_);
      std::vector<Slice>& ranges = self.thread().ranges;
      ranges.back().end = now();
      self.file_.add(ranges.back());
      ranges.pop_back();
    }
    return self.profiler_.table->pop(self.profiler_.self);
  }

  TraceFile& file_;
  const uint32_t number_;
  const plugin::Original<tenon_profiler_table> profiler_;
  std::mutex mutex_;
  DeviceClock clock_;
  uint64_t tracks_ = 0;
  uint64_t streams_seen_ = 0;
  std::map<const tenon_stream*, Track> streams_;
  std::map<pid_t, Thread> threads_;
  std::map<const tenon_activity*, Open> open_;
};

// Devices open one at a time. Nothing is destroyed, as calls may come during exit.
struct Tracing {
  std::filesystem::path folder;  // The working directory as the runtime started.
  TraceFile* file = nullptr;
  std::vector<DeviceTracer*> devices;
};
Tracing& tracing = *new Tracing;

void close_trace() {
  for (DeviceTracer* device : tracing.devices) device->close();
  if (tracing.file->owned()) tracing.file->close();
}

void patch_device(const tenon_patch_target& target, tenon_draft& draft) {
  if (tracing.file == nullptr || !tracing.file->owned())
    tracing.file = new TraceFile(tracing.folder);
  const auto number = static_cast<uint32_t>(tracing.devices.size() + 1);
  tracing.devices.push_back(new DeviceTracer(target, draft, *tracing.file, number));
  std::atexit(close_trace);  // Again for each device, to come before its driver's handlers.
}

constexpr tenon_plugin kPlugin = {TENON_PLUGIN_HEADER, .name = "trace",
                                  .version = TENON_PLUGIN_VERSION,
                                  .get_plugin_table = plugin::get_patches<patch_device>};

}  // namespace
}  // namespace tenon::trace

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  std::error_code ignored;
  tenon::trace::tracing.folder = std::filesystem::current_path(ignored);
  return tenon::plugin::enter(host, tenon::trace::kPlugin, plugin);
}
