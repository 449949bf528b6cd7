// Programs: kernel source built for a device, and launches of its functions. On a device with no
// "compiler" table all of this is TENON_UNSUPPORTED.
#ifndef TENON_CORE_PROGRAM_H_
#define TENON_CORE_PROGRAM_H_

#include <tenon/base.h>
#include <tenon/launch.h>

typedef struct tenon_program tenon_program;
typedef struct tenon_function tenon_function;

typedef uint32_t tenon_program_format;
enum {
  TENON_PROGRAM_PORTABLE = 0,  // Source in the dialect of tenon/dialect.h.
  TENON_PROGRAM_NATIVE = 1,    // Source in the device's own language.
  TENON_PROGRAM_BINARY = 2,    // What the vendor's compiler made.
};

#define TENON_MAX_PROGRAM_BYTES (1ULL << 30)

typedef struct tenon_program_source {
  uint32_t size;
  uint32_t flags;
  tenon_program_format format;
  uint32_t dialect_version;  // The lowest that portable source needs. 0 means 1.
  const void* data;
  uint64_t bytes;
  const char* const* options;  // For the vendor's compiler.
  uint32_t option_count;
  uint32_t reserved;
} tenon_program_source;

// The language of the device's native source: "cuda", "hip", "opencl" or "c".
TENON_API tenon_status tenon_device_language(tenon_device* device, const char** language);

// The newest version of the portable dialect that the device builds. TENON_UNSUPPORTED, with the
// reason, if it builds none.
TENON_API tenon_status tenon_device_dialect(tenon_device* device, uint32_t* version);

// Builds and loads a program. Binaries are cached on disk by source, headers, options, target and
// compiler, and trouble with the cache never fails the call. Source that does not build is
// TENON_INVALID_ARGUMENT, with the compiler's log as the message.
TENON_API tenon_status tenon_program_create(tenon_device* device,
                                            const tenon_program_source* source,
                                            tenon_program** program);

// Builds a program as tenon_program_create() does, and writes its binary. That loads as
// TENON_PROGRAM_BINARY on a device of the same plugin and architecture.
TENON_API tenon_status tenon_program_compile(tenon_device* device,
                                             const tenon_program_source* source,
                                             tenon_write_fn write, void* context);

// Releases the program's functions too. Launches may be pending.
TENON_API tenon_status tenon_program_release(tenon_program* program);

// Finds a function, and declares its parameters. The handle ends with the program.
TENON_API tenon_status tenon_program_function(tenon_program* program, const char* name,
                                              const tenon_value_kind* kinds, uint32_t count,
                                              tenon_function** function);

// The most threads that a block of this function may have. It can be below the device's limit.
TENON_API tenon_status tenon_function_max_block_threads(tenon_function* function,
                                                        uint32_t* threads);

// Queues a launch. `args[i]` points to the value of parameter i, and is read before this returns.
// An empty grid does nothing.
TENON_API tenon_status tenon_launch(tenon_stream* stream, tenon_function* function,
                                    const tenon_launch_config* config, void* const* args);

// While it is off, every launch on the device loses TENON_LAUNCH_DEPENDENT, those of the standard
// operators too. A native graph keeps what was in force when its capture ended. It starts as
// TENON_DEPENDENT_LAUNCH says. Any device and any thread may ask.
TENON_API tenon_status tenon_device_set_dependent_launch(tenon_device* device, uint32_t enabled);
TENON_API tenon_status tenon_device_dependent_launch(tenon_device* device, uint32_t* enabled);

#endif  // TENON_CORE_PROGRAM_H_
