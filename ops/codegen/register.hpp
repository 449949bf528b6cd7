// Portable kernels in the registry.
#pragma once

#include "ops/families/entries.hpp"

namespace tenon::ops {

// Registers a kernel, named "portable", for any device that has a compiler. Throws tenon::Error.
void register_portable_kernel(const char* op, portable::PlanFunction* plan);

}  // namespace tenon::ops
