// Pinned host memory. The cache and its ordering are the core's.
#pragma once

#include <ATen/core/Tensor.h>

namespace tenon::bridge {

c10::Allocator* pinned_allocator();
void install_pinned_allocator();

bool is_pinned(const void* address);

// Call it before the host reads a CPU tensor on behalf of work on `device`. A copy that is queued
// on the current stream may have yet to write it.
void wait_if_pinned(const at::Tensor& tensor, c10::Device device);

}  // namespace tenon::bridge
