// The operators that NVIDIA's libraries serve.
#pragma once

#include <tenon/helpers/guard.hpp>

#include "plugins/cuda/api.hpp"

namespace tenon::cuda {

void add_products(const Device& device, tenon_registrar* registrar);
void add_cudnn_kernels(const Device& device, tenon_registrar* registrar);

inline void decline_unless(bool condition, const char* reason) {
  if (!condition) throw Error(TENON_DECLINED, reason);
}

}  // namespace tenon::cuda
