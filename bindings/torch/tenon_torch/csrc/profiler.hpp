// What PyTorch's profiler needs of a device, and PyTorch's ranges in the vendor's profiler.
#pragma once

namespace tenon::bridge {

void install_profiler();

// While it is on, each operator and each record_function() on any thread is a Tenon range.
void emit_ranges(bool on);

}  // namespace tenon::bridge
