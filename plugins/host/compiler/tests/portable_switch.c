// The helper as C, with the switch that processors other than x86-64 get.
#define TENON_C_UCONTEXT
#include <stdlib.h>
#include <tenon/helpers/c_blocks.h>

// Each thread notes its number before a barrier, and again after it.
static void note_twice(void* const* args, tenon_c_place* from) {
  uint32_t** next = args[0];
  const uint32_t thread = from->thread[0];
  *(*next)++ = 10 * from->block[0] + thread;
  from->wait(from, thread, 0, 0);
  *(*next)++ = 10 * from->block[0] + thread;
}

void note_two_blocks_of_three(uint32_t* notes) {
  enum { kStackBytes = 1 << 16 };
  const tenon_c_kernel kernel = {.run = note_twice};
  const tenon_launch_config config = {.grid = {3, 1, 1}, .block = {3, 1, 1}};
  void* const args[] = {(void*)&notes};
  void* stacks = calloc(3, kStackBytes);
  tenon_c_run_blocks(&kernel, &config, args, 1, 3, stacks, kStackBytes);
  free(stacks);
}
