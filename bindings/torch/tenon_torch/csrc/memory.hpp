// PyTorch's allocators, on Tenon's. The cache and its ordering are the core's.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

namespace tenon::bridge {

// Allocates on the current stream of the current device.
c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();

bool is_pinned(const void* address);

// Moves a storage to an allocation of another size, with as many of its bytes as fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace tenon::bridge
