// An AMD GPU. HIP has one context for each, so addresses and streams can be shared with any
// framework that uses the same runtime.
#pragma once

#include "plugins/common/gpu/device.hpp"
#include "plugins/hip/driver.hpp"

namespace tenon::hip {

namespace gpu = plugin::gpu;

struct Device : gpu::Device<hipStream_t> {
  // Describes the device, and does not make it current.
  explicit Device(int ordinal);

  void open() {}  // There is no context to make.

  std::string processor;  // The architecture without its features: "gfx90a".
};

}  // namespace tenon::hip
