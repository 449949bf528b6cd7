// What the C entry points share.
#pragma once

#include <tenon/tenon.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/src/base/checks.hpp"
#include "core/src/base/handles.hpp"
#include "core/src/base/thread_state.hpp"
#include "core/src/stream/activity.hpp"
#include "loader/failure.hpp"

namespace tenon::core {

// A kernel may pass on the status of a call that it made, and the message goes with it. Anywhere
// else the message is spent, so that a plugin which later fails without one does not inherit it.
inline tenon_status fail_call(tenon_status status, const char* message) noexcept {
  loader::fail(status, message);
  if (call_depth == 0) loader::forget_cause();
  return status;
}

// Runs the body of an entry point.
template <class Body>
tenon_status api(const Body& body) noexcept {
  return guard(fail_call, body);
}

// The place for a result. Take it before doing anything that has an effect.
template <class T>
T& result(T* pointer, const char* argument) {
  return *non_null(pointer, argument);
}

// The object behind a handle, on a device that is usable.
template <class Handle>
ObjectOf<Handle>& usable(Handle* handle, const char* argument) {
  ObjectOf<Handle>& object = object_of(handle, argument);
  object.device().ready();
  return object;
}

inline tenon_status readiness(bool ready) { return ready ? TENON_OK : TENON_NOT_READY; }

// Ends a handle, and calls `close` with its object unless that belongs to an abandoned device.
template <class Handle, class Close>
tenon_status release(Handle* handle, const char* argument, const Close& close) {
  return api([&] {
    if (handle == nullptr) return;
    Device& device = object_of(handle, argument).device();
    if (device.abandoned()) return;
    close(*take_object(handle, argument));
    device.backlog().poll();  // What adds to it also works it off.
  });
}

// For the `close` of release().
inline void report_release(Device& device, Activity activity) {
  activity.kind = TENON_ACTIVITY_RELEASE;
  observe(device, [&] { return activity; }, [] {});
}

template <class Object, class Handle>
void list_handles(const std::vector<Object*>& objects, Handle** handles, uint32_t capacity,
                  uint32_t& count, const char* argument) {
  if (capacity != 0) non_null(handles, argument);
  count = objects.size();
  for (uint32_t i = 0; i < std::min(capacity, count); ++i) handles[i] = objects[i]->handle();
}

inline void write_text(const std::string& text, tenon_write_fn write, void* context) {
  write(context, text.data(), text.size());
}

}  // namespace tenon::core
