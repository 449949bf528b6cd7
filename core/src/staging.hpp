// Running a call on copies of its tensors.
#pragma once

#include <vector>

#include "core/src/plan.hpp"
#include "core/src/stream.hpp"

namespace tenon::core {

// On the same device, with copies of the misaligned operands and of the `endangered` ones, which
// are indices into the plan's.
void run_on_copies(const Plan& plan, Stream& stream, Args args,
                   const std::vector<size_t>& endangered);

// On the host, when the stream is idle.
void run_on_host(const Plan& plan, Stream& stream, Args args);

}  // namespace tenon::core
