// A loop as a portable kernel, from the generator that the eager operators use.
#pragma once

#include "ops/graph/schedule.hpp"

namespace tenon::ops::fusion {

// `plan` is made from the stage's StageCall. It declines by throwing an Error.
void plan_loop(portable::Plan& plan, const Stage& stage);

}  // namespace tenon::ops::fusion
