// Optional: build kernel source and launch it. With this table every standard operator runs on the
// device, from the portable kernels. Without it, those that have no vendor kernel run on the host.
#ifndef TENON_PLUGIN_COMPILER_H_
#define TENON_PLUGIN_COMPILER_H_

#include <tenon/launch.h>
#include <tenon/plugin.h>

#define TENON_COMPILER_TABLE "compiler"

// Every slot but `max_block_threads` is required.
typedef struct tenon_compiler_table {
  uint32_t size;
  uint32_t flags;

  // What native source is written in: "cuda", "hip", "opencl" or "c".
  const char* language;

  // All that decides the binary besides source and options: the target, the compiler's version and
  // the options that the plugin adds. It is part of the disk cache's key.
  const char* identity;

  // Native source that defines the portable dialect (tenon/dialect.h), and the version it defines.
  // The core puts it before portable source. Null: only native source can be built.
  const char* prelude;
  uint32_t dialect_version;
  uint32_t reserved;

  // Builds native source and writes the binary. `options` are the caller's own, for the vendor's
  // compiler. Source that does not build is TENON_INVALID_ARGUMENT, with the log as the message.
  tenon_status (*compile)(void* device, const char* source, const char* const* options,
                          uint32_t option_count, tenon_write_fn write, void* context);

  // Loads a binary, which is only borrowed. It may come from another process, through the cache.
  // It fails on bytes that are no binary.
  tenon_status (*load)(void* device, const void* binary, uint64_t bytes, void** module);

  // Frees a module and its functions. No launch of them is pending.
  tenon_status (*unload)(void* device, void* module);

  // Finds a function, or fails with TENON_NOT_FOUND. `kinds` lists its parameters, and stays valid
  // until `unload`.
  tenon_status (*get_function)(void* device, void* module, const char* name,
                               const tenon_value_kind* kinds, uint32_t count, void** function);

  // Queues a launch, whose grid is never empty. `args[i]` points to the value of parameter i, and
  // is read before this returns. An address may be null, or lie anywhere inside an allocation.
  // A null `stream` means: finish before you return.
  tenon_status (*launch)(void* device, void* stream, void* function,
                         const tenon_launch_config* config, void* const* args);

  // From ABI 1.1. The most threads that a block of this function may have, which its registers can
  // hold below the device's limit. Null: the device's `max_block_threads`.
  tenon_status (*max_block_threads)(void* device, void* function, uint32_t* threads);
} tenon_compiler_table;

#endif  // TENON_PLUGIN_COMPILER_H_
