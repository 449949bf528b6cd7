// The registered operator that runs every fusion. Its arguments are those of a Run.
//
// So the core checks tensors, caches plans, captures, traces and falls back as for any other call.
#pragma once

#include <tenon/tenon.h>

namespace tenon::ops::fusion {

inline constexpr const char* kOperatorName = "fusion";

// Registers it, and the standard operators, on first use.
tenon_op* fusion_operator();

}  // namespace tenon::ops::fusion
