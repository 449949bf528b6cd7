// Running an operator: now, or into a capture.
#pragma once

#include "core/src/dispatch/plan.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

// tenon_op_call().
void call(Op& op, Stream& stream, Args args);

}  // namespace tenon::core
