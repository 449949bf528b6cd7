// PyTorch's global settings as the options of Tenon's calls.
#pragma once

#include <ATen/Context.h>

#include "devices.hpp"

namespace tenon::bridge {

// Turns TENON_CALL_* options on for a scope. With none it does nothing.
class OptionsScope {
 public:
  explicit OptionsScope(uint32_t options) : pushed_(options != 0) {
    if (pushed_) check(tenon_call_options_push(options, 0));
  }
  ~OptionsScope() {
    if (pushed_) tenon_autocast_pop();
  }
  OptionsScope(const OptionsScope&) = delete;
  OptionsScope& operator=(const OptionsScope&) = delete;

 private:
  bool pushed_;
};

// Each gives its option or 0: from torch.use_deterministic_algorithms(), and from the precision
// that PyTorch has for f32 products or convolutions on CUDA.
uint32_t determinism_option();
uint32_t tf32_option(at::Float32Op kind = at::Float32Op::MATMUL);
// Matrix units may add fp8 in fewer bits than f32 has, while PyTorch lets them do so with f16.
uint32_t coarse_sums_option();

}  // namespace tenon::bridge
