// A patch that gives the simulator, with interop=off, the rules of a driver whose events are tied
// to their streams. The test says what a wrapped stream's owner is doing in STRICT_OWNER:
// "capturing" or "gone". A timed event that is read at a bad moment sets STRICT_BREACH.
#include <tenon/plugin/event.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/stream.h>

#include <cstdlib>
#include <map>

#include "plugins/common/patch.hpp"

namespace tenon::testing {
namespace {

bool owner_is(std::string_view state) {
  const char* given = std::getenv("STRICT_OWNER");
  return given != nullptr && given == state;
}

struct Strict {
  plugin::Original<tenon_stream_table> streams;
  plugin::Original<tenon_event_table> events;
  std::map<void*, void*> timed;  // Each one's stream, or null once that is destroyed.
  void* wrapped = nullptr;

  void read(void* event) const {
    const auto found = timed.find(event);
    if (found == timed.end()) return;
    if (found->second == nullptr) setenv("STRICT_BREACH", "destroyed", 1);
    if (found->second == wrapped && (owner_is("capturing") || owner_is("gone"))) {
      setenv("STRICT_BREACH", "wrapped", 1);
    }
  }
};

tenon_status destroy_stream(Strict& self, void* stream) {
  for (auto& [event, its_stream] : self.timed)
    its_stream = its_stream == stream ? nullptr : its_stream;
  return self.streams.table->destroy(self.streams.self, stream);
}

tenon_status create_event(Strict& self, uint32_t flags, void** event) {
  const tenon_status status = self.events.table->create(self.events.self, flags, event);
  if ((flags & TENON_EVENT_TIMED) != 0) self.timed[*event] = nullptr;
  return status;
}

tenon_status record_event(Strict& self, void* event, void* stream) {
  if (self.timed.contains(event)) self.timed[event] = stream;
  return self.events.table->record(self.events.self, event, stream);
}

tenon_status query_event(Strict& self, void* event) {
  self.read(event);
  return self.events.table->query(self.events.self, event);
}

tenon_status time_between(Strict& self, void* start, void* end, int64_t* nanoseconds) {
  self.read(start);
  self.read(end);
  return self.events.table->elapsed(self.events.self, start, end, nanoseconds);
}

void wrap(Strict& self, tenon_native_kind /*kind*/, void* native, uint64_t /*bytes*/,
          void** object) {
  *object = self.wrapped = native;
}

void export_native(Strict& /*self*/, tenon_native_kind /*kind*/, void* object, void** native) {
  *native = object;
}

void is_capturing(Strict& /*self*/, void* /*stream*/, uint32_t* capturing) {
  if (owner_is("gone")) setenv("STRICT_BREACH", "asked", 1);
  *capturing = owner_is("capturing") ? 1 : 0;
}

void patch_device(const tenon_patch_target& target, tenon_draft& draft) {
  if (std::string_view(target.plugin) != "sim") return;
  static constexpr tenon_stream_table kStreams = {TENON_SIZED(tenon_stream_table),
                                                  .destroy = plugin::slot<destroy_stream>};
  static constexpr tenon_event_table kEvents = {
      TENON_SIZED(tenon_event_table), .create = plugin::slot<create_event>,
      .record = plugin::slot<record_event>, .query = plugin::slot<query_event>,
      .elapsed = plugin::slot<time_between>};
  static constexpr tenon_interop_table kInterop = {
      TENON_SIZED(tenon_interop_table),
      .flags = TENON_INTEROP_TABLE_CAPTURE_LOCKS_EVENTS,
      .export_native = plugin::slot<export_native>,
      .wrap = plugin::slot<wrap>,
      .unwrap = [](auto...) -> tenon_status { return TENON_OK; },
      .is_capturing = plugin::slot<is_capturing>};
  static auto& devices = *new std::map<const void*, Strict>;
  Strict& self =
      devices.emplace(&target, Strict{{draft, TENON_STREAM_TABLE}, {draft, TENON_EVENT_TABLE}})
          .first->second;
  draft.replace(&draft, TENON_STREAM_TABLE, &kStreams, &self);
  draft.replace(&draft, TENON_EVENT_TABLE, &kEvents, &self);
  draft.replace(&draft, TENON_INTEROP_TABLE, &kInterop, &self);
}

constexpr tenon_plugin kPlugin = {TENON_PLUGIN_HEADER, .name = "strict",
                                  .get_plugin_table = plugin::get_patches<patch_device>};

}  // namespace
}  // namespace tenon::testing

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  return tenon::plugin::enter(host, tenon::testing::kPlugin, plugin);
}
