// Running a call on copies of its tensors.
#pragma once

#include <vector>

#include "core/src/dispatch/plan.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

// Runs a call that has been derived from another, whose stream is not recording.
using CallDerived = void (*)(Op& op, Stream& stream, Args args, uint32_t flags);

// On the same device, with copies of the misaligned operands and of the `endangered` ones, which
// are indices into the plan's.
void run_on_copies(const Plan& plan, Stream& stream, Args args,
                   const std::vector<size_t>& endangered, CallDerived call_derived);

// On the host, when the stream is idle.
void run_on_host(const Plan& plan, Stream& stream, Args args, CallDerived call_derived);

}  // namespace tenon::core
