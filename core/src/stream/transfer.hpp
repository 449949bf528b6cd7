// Copies and fills: between any two kinds of memory, now or into a capture.
#pragma once

#include <cstdint>

#include "core/src/stream/stream.hpp"

namespace tenon::core {

// One end of a copy. A null device is host memory.
struct Place {
  Device* device = nullptr;
  const void* address = nullptr;
};

// tenon_copy() and tenon_fill().
void copy(Stream& stream, Place to, Place from, uint64_t bytes);
void fill(Stream& stream, void* to, uint8_t value, uint64_t bytes);

// Queues one copy of the plugin's, with no check and no record.
void queue_copy(Stream& stream, const void* to, const void* from, uint64_t bytes,
                tenon_copy_kind kind);

// The plugin's blocking copy, which waits for no stream.
void copy_now(Device& device, const void* to, const void* from, uint64_t bytes,
              tenon_copy_kind kind);

}  // namespace tenon::core
