// The windows of a convolution, for its shape rule, its kernel and its decomposition alike.
#pragma once

#include <tenon/kernel.h>

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::ops::convolution {

inline constexpr uint32_t kMaxAxes = 3;
inline constexpr uint32_t kFirstAxis = 2;

// Where the three operators have their attributes.
enum Attribute : uint8_t { kStride = 4, kPadding, kDilation, kGroups, kOutputPadding };

// Along one axis.
struct Window {
  // From its first element to its last.
  int64_t span() const { return (width - 1) * dilation + 1; }
  // How many fit `size` elements and their padding.
  int64_t count(int64_t size) const {
    const int64_t slack = before + size + after - span();
    return slack < 0 ? 0 : slack / stride + 1;
  }
  // What so many span, padding included.
  int64_t reach(int64_t count) const { return (count - 1) * stride + span(); }

  int64_t width, stride, dilation;
  int64_t before, after;  // The padding.
};

using List = std::span<const int64_t>;

// A list that is left out is empty.
inline std::vector<Window> windows_of(List widths, List stride, List padding, List dilation) {
  std::vector<Window> windows;
  windows.reserve(widths.size());
  const size_t ends = padding.size() > widths.size() ? widths.size() : 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    windows.push_back({widths[i], stride.empty() ? 1 : stride[i],
                       dilation.empty() ? 1 : dilation[i], padding.empty() ? 0 : padding[i],
                       padding.empty() ? 0 : padding[ends + i]});
  }
  return windows;
}

inline std::vector<Window> windows_of(List widths, const tenon_call& call) {
  const auto list = [&](Attribute at) {
    const tenon_arg& given = call.args[at];
    return given.kind == TENON_ARG_INTS ? List(given.as.integers, given.count) : List();
  };
  return windows_of(widths, list(kStride), list(kPadding), list(kDilation));
}

// Whether it has groups, of one channel each in the image.
inline bool is_depthwise(const tenon_call& call, const tenon_tensor& weight) {
  return call.args[kGroups].as.integer > 1 && weight.shape[1] == 1;
}

}  // namespace tenon::ops::convolution
