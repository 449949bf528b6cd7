// The gradient of max pooling. A thread clears an image, and adds the gradient of each window to
// the element that it picked.
#pragma once

#include <memory>

#include "taps.hpp"

namespace tenon::host {

// For a call that begins (out, gradient, indices).
std::unique_ptr<TappedPlan> plan_maxima_gradient(const tenon_call& call, std::vector<Taps> windows);

}  // namespace tenon::host
