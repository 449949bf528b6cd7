// Portable kernels in the registry.
#pragma once

#include "ops/families/entries.hpp"

namespace tenon::ops {

// The host's standard kernels are built with Tenon, so none of them may start its compiler.
bool is_host(tenon_device* device);

// Registers a kernel, named "portable", for any other device that has a compiler. Throws
// tenon::Error.
void register_portable_kernel(const char* op, portable::PlanFunction* plan);

}  // namespace tenon::ops
