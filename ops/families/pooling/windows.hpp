// The windows of a pooling call, for its shape rule and its kernel alike.
#pragma once

#include <tenon/kernel.h>

#include <cstdint>

namespace tenon::ops::pooling {

inline constexpr uint32_t kMaxAxes = 3;
inline constexpr uint32_t kFirstAxis = 2;

// Where an operator has its attributes. 0 is for one that it lacks, and without a `window` it is
// adaptive. `stride` and `padding` follow that.
struct Attributes {
  uint32_t window = 0;
  uint32_t dilation = 0;
  uint32_t ceil = 0;
};

constexpr Attributes of_maximum(uint32_t window) { return {window, window + 3, window + 4}; }
constexpr Attributes of_average(uint32_t window) { return {window, 0, window + 3}; }

struct Averaging {
  int64_t counts_padding = 0;
  int64_t divisor = 0;  // 0 is for the count.
};

// Those two follow `ceil`.
inline Averaging averaging_of(const tenon_call& call, const Attributes& at) {
  const auto attribute = [&](uint32_t arg) {
    return at.window != 0 && call.args[arg].kind == TENON_ARG_INT ? call.args[arg].as.integer : 0;
  };
  return {attribute(at.ceil + 1), attribute(at.ceil + 2)};
}

struct Window {
  // Along the axis that is entry `index` of the lists.
  Window(const tenon_call& call, const Attributes& at, uint32_t index) {
    const auto entry = [&](uint32_t arg, int64_t otherwise) {
      const tenon_arg& list = call.args[arg];
      return arg != 0 && list.kind == TENON_ARG_INTS ? list.as.integers[index] : otherwise;
    };
    if (at.window == 0) return;
    width = entry(at.window, 0);
    stride = entry(at.window + 1, width);
    padding = entry(at.window + 2, 0);
    dilation = entry(at.dilation, 1);
    ceil = call.args[at.ceil].as.integer != 0;
  }

  // How many there are along `size` elements. It is less than 1 if none fits.
  int64_t count(int64_t size) const {
    const int64_t slack = size + 2 * padding - dilation * (width - 1) - 1 + (ceil ? stride - 1 : 0);
    if (slack < 0) return 0;
    const int64_t last = slack / stride;
    return ceil && last * stride >= size + padding ? last : last + 1;
  }

  int64_t width = 0;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  bool ceil = false;
};

}  // namespace tenon::ops::pooling
