// The stacks on which a kernel's threads run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::host {

// The size of one stack, for a kernel whose own frames take `frame_bytes`.
size_t stack_bytes_for(uint64_t frame_bytes);

// At least so many bytes, above a guard page. They are the calling thread's until it calls again or
// ends, and cost only the pages that are touched. Throws TENON_OUT_OF_MEMORY.
void* stacks_of_this_thread(size_t bytes);

}  // namespace tenon::host
