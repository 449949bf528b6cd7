// The schema's verdict on a call.
#pragma once

#include "core/src/dispatch/plan.hpp"

namespace tenon::core {

// Refuses a wrong call, and fills in the plan's operands.
void check_call(Plan& plan, Args args);
// Likewise for a call whose outputs may be missing. It fills in the plan's `outputs`.
void infer_outputs(Plan& plan, Args args);

}  // namespace tenon::core
