// The portable ways to convolve. Each takes any of the three operators, and gives false, having
// added nothing, for a call that does not suit it.
#pragma once

#include "ops/codegen/plan.hpp"

namespace tenon::ops::portable {

enum class Convolving : uint8_t { kForward, kTransposed, kOfWeights };

bool plan_convolution_on_units(Plan& plan, Convolving way);
bool plan_depthwise_strips(Plan& plan, Convolving way);

}  // namespace tenon::ops::portable
