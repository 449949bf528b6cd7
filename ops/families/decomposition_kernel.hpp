// The kernel that runs a decomposition.
#pragma once

#include "ops/families/composer.hpp"

namespace tenon::ops {

// For every device, below the portable kernel.
void register_decomposition(const char* op, void (*decompose)(decompositions::Composer&));

}  // namespace tenon::ops
