// Runs the blocks of a kernel that was built as tenon/helpers/c_entries.h describes. It allocates
// nothing and starts no thread: give each of your cores a range of blocks, and stacks of its own.
//
// A block's threads run one after the other, in a plain loop. One that comes to a barrier is set
// aside with its stack, and the loop goes on with the next thread on the next stack.
#ifndef TENON_HELPERS_C_BLOCKS_H_
#define TENON_HELPERS_C_BLOCKS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tenon/launch.h>

#define TENON_C_MAX_BLOCK_THREADS 1024  // The most that a device may give as `max_block_threads`.

typedef struct tenon_c_place {
  uint32_t thread[3], block_size[3], block[3], grid_size[3];
  // Called by the thread at x, y and z, when it comes to a barrier.
  void (*wait)(struct tenon_c_place* place, uint32_t x, uint32_t y, uint32_t z);
} tenon_c_place;

// What a built program exports for each kernel.
typedef struct tenon_c_kernel {
  // Runs one block from `from->thread` on, to its end or to the end of a thread that has waited.
  void (*run)(void* const* args, tenon_c_place* from);
  uint32_t max_threads;  // As given to TN_KERNEL.
  uint32_t parameter_count;
  const uint32_t* parameter_bytes;
} tenon_c_kernel;

// ---- Switching stacks ----

// A sanitizer cannot follow a switch, so it is kept out of all that runs between two.
#define TENON_C_UNWATCHED static __attribute__((unused, no_sanitize("address", "thread")))

// To switch in your own way, define TENON_C_OWN_SWITCH and these two before you include this:
//
// void* tenon_c_new_context(char* stack, size_t bytes, void (*start)(void*), void* argument)
//   A context that will call `start`, which never returns.
// void tenon_c_switch(void** from, void* to)
//   Stores the running context in `*from`, and resumes `to`.
#if defined(TENON_C_OWN_SWITCH)
#elif defined(__x86_64__) && !defined(TENON_C_UCONTEXT)

// A context is a stack pointer, with the callee-saved registers and where to go on above it.
TENON_C_UNWATCHED __attribute__((naked, noinline)) void tenon_c_switch(
    __attribute__((unused)) void** from, __attribute__((unused)) void* to) {
  __asm__(
      "push %rbp; push %r15; push %r14; push %r13; push %r12; push %rbx\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %rbx; pop %r12; pop %r13; pop %r14; pop %r15; pop %rbp\n"
      "mov %rbx, %rdi; pop %rax; jmp *%rax");
}

TENON_C_UNWATCHED void* tenon_c_new_context(char* stack, size_t bytes, void (*start)(void*),
                                            void* argument) {
  uintptr_t* context = (uintptr_t*)(stack + bytes) - 8;
  context[0] = (uintptr_t)argument;
  context[6] = (uintptr_t)start;
  context[5] = context[7] = 0;  // A debugger's backtrace ends here.
  return context;
}

#else  // The C library's switch works on any processor, but makes a system call each time.
#include <ucontext.h>

TENON_C_UNWATCHED void tenon_c_switch(void** from, void* to) {
  ucontext_t here;
  here.uc_stack.ss_size = 0;  // AddressSanitizer reads it.
  *from = &here;
  swapcontext(&here, (ucontext_t*)to);
}

TENON_C_UNWATCHED void* tenon_c_new_context(char* stack, size_t bytes, void (*start)(void*),
                                            void* argument) {
  ucontext_t* context = (ucontext_t*)(stack + bytes) - 1;
  getcontext(context);
  context->uc_stack.ss_sp = stack;
  context->uc_stack.ss_size = bytes - sizeof(ucontext_t);
  makecontext(context, (void (*)(void))start, 1, argument);
  return context;
}
#endif

// ---- Private ----

typedef struct tenon_c_runner {
  tenon_c_place place;  // First, so that `wait` finds the rest.
  const tenon_c_kernel* kernel;
  void* const* args;
  char* stacks;
  size_t stack_bytes;
  uint64_t first_block, end_block;
  void* caller;
  bool is_starting;  // No thread after the running one has started.
  uint32_t stacks_used;
  uint32_t head, tail;  // Of `waiting`, which is a ring.
  void* waiting[TENON_C_MAX_BLOCK_THREADS];
} tenon_c_runner;

// Counts `at` up, axis 0 first. False if it has come round to zero.
TENON_C_UNWATCHED inline bool tenon_c_advance(uint32_t* at, const uint32_t* size) {
  for (int axis = 0; axis < 3; ++axis) {
    if (++at[axis] < size[axis]) return true;
    at[axis] = 0;
  }
  return false;
}

TENON_C_UNWATCHED inline void* tenon_c_longest_waiting(tenon_c_runner* runner) {
  return runner->waiting[runner->head++ % TENON_C_MAX_BLOCK_THREADS];
}

TENON_C_UNWATCHED inline void tenon_c_yield(tenon_c_runner* runner, void* to) {
  tenon_c_switch(&runner->waiting[runner->tail++ % TENON_C_MAX_BLOCK_THREADS], to);
}

TENON_C_UNWATCHED void tenon_c_run_later_threads(void* self) {
  tenon_c_runner* runner = (tenon_c_runner*)self;
  runner->kernel->run(runner->args, &runner->place);
  runner->is_starting = false;
  void* ended;
  tenon_c_switch(&ended, tenon_c_longest_waiting(runner));
}

TENON_C_UNWATCHED void tenon_c_wait(tenon_c_place* place, uint32_t x, uint32_t y, uint32_t z) {
  tenon_c_runner* runner = (tenon_c_runner*)place;
  if (runner->is_starting) {
    place->thread[0] = x;
    place->thread[1] = y;
    place->thread[2] = z;
    runner->is_starting = tenon_c_advance(place->thread, place->block_size);
  }
  if (runner->is_starting) {
    char* stack = runner->stacks + runner->stacks_used++ * runner->stack_bytes;
    tenon_c_yield(
        runner, tenon_c_new_context(stack, runner->stack_bytes, tenon_c_run_later_threads, runner));
  } else if (runner->head != runner->tail) {
    tenon_c_yield(runner, tenon_c_longest_waiting(runner));
  }
}

// Runs on the first stack.
TENON_C_UNWATCHED void tenon_c_run_first_threads(void* self) {
  tenon_c_runner* runner = (tenon_c_runner*)self;
  tenon_c_place* place = &runner->place;
  for (uint64_t block = runner->first_block; block < runner->end_block; ++block) {
    place->thread[0] = place->thread[1] = place->thread[2] = 0;
    runner->stacks_used = 1;
    runner->is_starting = true;
    runner->kernel->run(runner->args, place);
    runner->is_starting = false;
    while (runner->head != runner->tail) tenon_c_yield(runner, tenon_c_longest_waiting(runner));
    tenon_c_advance(place->block, place->grid_size);
  }
  void* ended;
  tenon_c_switch(&ended, runner->caller);
}

// ---- Public ----

// Runs the blocks numbered [first, end), which are counted along axis 0 first.
//
// `stacks` has `stack_bytes` for each thread of a block, and both are multiples of 16. A kernel
// without barriers touches only the first stack. GCC and Clang say with -fstack-usage how much a
// kernel needs. Add room for the math library and for signal handlers.
static inline void tenon_c_run_blocks(const tenon_c_kernel* kernel,
                                      const tenon_launch_config* config, void* const* args,
                                      uint64_t first, uint64_t end, void* stacks,
                                      size_t stack_bytes) {
  tenon_c_runner runner;
  uint64_t rest = first;
  for (int axis = 0; axis < 3; rest /= config->grid[axis++]) {
    runner.place.block_size[axis] = config->block[axis];
    runner.place.block[axis] = (uint32_t)(rest % config->grid[axis]);
    runner.place.grid_size[axis] = config->grid[axis];
  }
  runner.place.wait = tenon_c_wait;
  runner.kernel = kernel;
  runner.args = args;
  runner.stacks = (char*)stacks;
  runner.stack_bytes = stack_bytes;
  runner.first_block = first;
  runner.end_block = end;
  runner.head = runner.tail = 0;
  tenon_c_switch(&runner.caller, tenon_c_new_context(runner.stacks, stack_bytes,
                                                     tenon_c_run_first_threads, &runner));
}

#endif  // TENON_HELPERS_C_BLOCKS_H_
