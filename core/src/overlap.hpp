// Which operands of a call share memory with an output.
#pragma once

#include <vector>

#include "core/src/plan.hpp"

namespace tenon::core {

// The inputs that an output would overwrite, as indices of the plan's operands. Refuses outputs
// that overlap each other. It allocates nothing for up to TENON_MAX_ARGS operands that are apart.
std::vector<size_t> endangered_inputs(const Plan& plan, Args args);

}  // namespace tenon::core
