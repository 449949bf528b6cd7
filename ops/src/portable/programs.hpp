// The programs that this process has built, by device and source.
#pragma once

#include <tenon/tenon.h>

#include <memory>

#include "ops/src/portable/step.hpp"

namespace tenon::ops::portable {

// Each time that a device has gained so many programs, it drops those that no plan uses.
inline constexpr size_t kSparePrograms = 512;

// The kernel of `step`, which is built unless the device still has it. Any thread may call.
std::shared_ptr<tenon_function> function_for(tenon_device* device, const Step& step);

}  // namespace tenon::ops::portable
