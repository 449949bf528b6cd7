// grid_sample_gradient for a device with many threads.
#pragma once

#include "ops/families/passes.hpp"

namespace tenon::ops::kernels::grids {

// Sorts the points' taps by their elements, and each element then sums its own.
Passes gather_gradient(const tenon_call& call);

}  // namespace tenon::ops::kernels::grids
