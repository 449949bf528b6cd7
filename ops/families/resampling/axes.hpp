// The axes of a resampling call, for its description and the host's kernel alike.
#pragma once

#include <tenon/kernel.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace tenon::ops::resampling {

enum { kOut, kRead, kSize, kMode, kAlignCorners, kAntialias, kScaleX };
inline constexpr uint32_t kFirstAxis = 2;

inline std::string_view mode_of(const tenon_call& call) {
  return {call.args[kMode].as.text, call.args[kMode].count};
}
inline bool is_nearest(const tenon_call& call) { return mode_of(call).starts_with("nearest"); }

// How one axis is stretched. The fields are those of resampling_items.tn.
struct Stretch {
  Stretch(const tenon_call& call, const tenon_tensor& elements, const tenon_tensor& results,
          uint32_t axis)
      : size(elements.shape[axis]), count(results.shape[axis]) {
    const tenon_arg& scale = call.args[kScaleX + (elements.rank - 1 - axis)];
    if (const int64_t ends = call.args[kAlignCorners].as.integer; count != ends) {
      step = ends == 0 && scale.kind == TENON_ARG_FLOAT
                 ? 1 / scale.as.real
                 : static_cast<double>(size - ends) / static_cast<double>(count - ends);
    }
    if (is_nearest(call) || elements.dtype != TENON_F64) step = static_cast<float>(step);
    if (is_nearest(call) || (step == 1 && size == count)) return;
    const double widening = call.args[kAntialias].as.integer != 0 ? std::max(step, 1.0) : 1;
    reach = static_cast<int64_t>(std::ceil((mode_of(call) == "cubic" ? 2 : 1) * widening));
  }

  int64_t size, count, reach = 0;
  double step = 0;  // In the precision that the kernel has.
};

}  // namespace tenon::ops::resampling
