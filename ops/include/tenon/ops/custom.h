// Operators of your own, from a signature and the source of a kernel. docs/kernels.md is the guide.
//
// They are ordinary operators: call them with tenon_op_call_autocast(). For what a signature cannot
// say, write the schema and the kernel of tenon/kernel.h yourself.
#ifndef TENON_OPS_CUSTOM_H_
#define TENON_OPS_CUSTOM_H_

#include <tenon/ops.h>

#define TENON_MAX_SIGNATURE_BYTES 16384  // Of a signature, a `where` or a `grid`.
#define TENON_MAX_SIGNATURE_SIZES 128    // Names of sizes in one signature.

// A signature is a name with a prefix, the parameters, and the dtypes that their variables allow:
//
//   acme::scale(out y: T[rows..., n], x: T[rows..., n], w: f32[n], k: f32) where T: f16 | f32
//
// `out` marks a tensor that is written, and `inout` one that is edited. An axis is a number, a name
// that must agree wherever it stands, or once in a tensor `name...`, for any number of axes. A
// dtype is a standard one or a variable. A parameter with no brackets is a number, given as a host
// scalar. It may have a default: `k: f32 = 0.5`.
typedef struct tenon_custom_definition {
  uint32_t size;
  uint32_t flags;
  const char* signature;
  uint32_t version;                // 0 means 1.
  tenon_autocast_policy autocast;  // It applies to the inputs whose dtype is a variable.
  const char* fault;               // What it means if the kernel reports a fault. Optional.
} tenon_custom_definition;

// Registers a schema that checks calls against the signature, and infers each output whose sizes
// and dtype follow from the inputs. It copies what it needs. Any thread may call.
TENON_API tenon_status tenon_custom_define(const tenon_custom_definition* definition,
                                           tenon_op** op);

// The function's parameters are, in this order:
//  - those of the signature: the address of each tensor, and the value of each number;
//  - each named size as 64 bits, in the order of first mention. That of a run is its product;
//  - if the definition has a `fault`, the address and the 32-bit code of tenon_host::fault_word.
// Every tensor is dense, and no output overlaps another tensor. Other views go through a copy.
//
// For a variable T, source is given the macros T_IS_F16, T_IS_F32 and so on, each 0 or 1. Portable
// source also gets the types T, as it is stored, and T_value, which is f32 for a half and otherwise
// T. T_load(stored) and T_store(value) convert between them.
typedef struct tenon_custom_implementation {
  uint32_t size;
  uint32_t flags;  // From ABI 1.1: TENON_KERNEL_NONDETERMINISTIC, if its bits may vary.
  const tenon_program_source* source;
  const char* function;  // Default: the operator's name, after its last "::".

  // The calls that it is for. Null is any. Native source and a binary need one of the first two,
  // and a binary needs one dtype for each variable.
  const char* language;      // "cuda", as tenon_device_language() says.
  const char* device_type;   // The plugin's name.
  const char* architecture;  // "sm_90", as in tenon_device_info.
  const char* where;         // "T: f32"

  // Blocks along up to three axes, from the named sizes: "n / 256, batch * heads". It is read from
  // left to right, and / rounds up. Default: a thread for each element of the first output.
  const char* grid;
  uint32_t block[3];  // 0 means 256 on the first axis, and 1 on the others.
  uint32_t shared_bytes;
  uint32_t launch_flags;  // TENON_LAUNCH_*
  uint32_t reserved;
} tenon_custom_implementation;

// Adds a kernel to an operator from tenon_custom_define(), and copies what it needs. Native source
// and binaries are tried before portable source, and otherwise the latest first. A program is built
// by the first call that needs it, for that device and those dtypes, and that call gets the
// compiler's log if it fails. A device with no compiler falls back on the host. Any thread may
// call.
TENON_API tenon_status tenon_custom_implement(tenon_op* op,
                                              const tenon_custom_implementation* implementation);

#endif  // TENON_OPS_CUSTOM_H_
