// The current device and streams of a thread, as its `with` statements set them.
#pragma once

#include "common.hpp"

namespace tenon::python {

// Makes `device` current, and with it `stream` if that is given: a tenon.Stream on it.
void enter_scope(Device device, nb::handle stream);
// Ends the innermost scope that was entered with the same two. Coroutines may leave theirs in any
// order.
void leave_scope(Device device, nb::handle stream);

Device current_device();

// Both give a tenon.Stream, which lives at least until this thread leaves a scope.
nb::handle default_stream(Device device);
nb::handle current_stream(Device device);

}  // namespace tenon::python
