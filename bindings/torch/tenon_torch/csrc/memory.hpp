// PyTorch's allocator of device memory, on Tenon's. The cache and its ordering are the core's.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

#include "devices.hpp"

namespace tenon::bridge {

// Both allocate on the current stream: the first on the current device, and the second always on
// one. A storage keeps its allocator, and PyTorch may use that while any device is current.
c10::Allocator* device_allocator();
c10::Allocator* storage_allocator(c10::DeviceIndex index = -1);

// For what a graph needs before its first call, and so cannot take from its pool. Wait for the
// current device before it is used on any stream but the default one.
c10::Storage unpooled_storage(size_t bytes);

// Straight from the core, within the limit that limit_memory() has set. 0 is no limit.
void* allocate_bytes(tenon_stream* stream, c10::DeviceIndex index, size_t bytes);
void limit_memory(c10::DeviceIndex index, size_t bytes);

void free_memory(void* address);

// Its kind is TENON_MEMORY_UNKNOWN for memory that is not Tenon's.
tenon_memory_info memory_at(const void* address);
tenon_memory_stats memory_stats(c10::DeviceIndex index);

// Keeps memory from reuse while `stream` needs it, and says whether it is Tenon's to keep.
bool record_use(const void* address, const c10::Stream& stream);

// Gives cached memory back to the driver. A device that is lost has none.
void trim_memory(c10::DeviceIndex index);

// Moves a storage to an allocation of another size, with as many of its bytes as fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace tenon::bridge
