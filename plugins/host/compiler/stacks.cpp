#include "plugins/host/compiler/stacks.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <tenon/helpers/guard.hpp>

namespace tenon::host {
namespace {

constexpr size_t kGuardBytes = size_t{1} << 16;
constexpr size_t kSpareBytes = size_t{1} << 16;  // For the math library and signal handlers.

// It has no destructor, so a kernel can run while its thread or the process ends.
struct StackMapping {
  char* start;
  size_t bytes;
};
thread_local StackMapping stack_mapping;

void unmap_stacks(void* /*unused*/) {
  if (stack_mapping.start != nullptr) munmap(stack_mapping.start, stack_mapping.bytes);
  stack_mapping = {};
}

}  // namespace

// An odd number of cache lines, so that the tops of the stacks fall in different sets of the cache.
size_t stack_bytes_for(uint64_t frame_bytes) { return ((frame_bytes + kSpareBytes) / 64 | 1) * 64; }

// One guard serves all. A guard for each of a block's threads, on each core, would use up the
// mappings that Linux allows a process.
void* stacks_of_this_thread(size_t bytes) {
  bytes += kGuardBytes;
  if (stack_mapping.bytes < bytes) [[unlikely]] {
    unmap_stacks(nullptr);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) {
      throw Error(TENON_OUT_OF_MEMORY,
                  "no room for the " + std::to_string(bytes) + " bytes of a block's stacks");
    }
    mprotect(start, kGuardBytes, PROT_NONE);
    madvise(start, bytes, MADV_NOHUGEPAGE);
    stack_mapping = {static_cast<char*>(start), bytes};
    static const pthread_key_t at_thread_exit = [] {
      pthread_key_t key = 0;
      if (pthread_key_create(&key, unmap_stacks) != 0) throw std::bad_alloc();
      return key;
    }();
    pthread_setspecific(at_thread_exit, start);
  }
  return stack_mapping.start + kGuardBytes;
}

}  // namespace tenon::host
