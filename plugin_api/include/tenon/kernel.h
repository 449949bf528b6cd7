// Operators. A schema says what a call means, and kernels carry it out. Plugins and frameworks
// write both with these same structs.
#ifndef TENON_KERNEL_H_
#define TENON_KERNEL_H_

#include <tenon/plugin.h>
#include <tenon/tensor.h>

#define TENON_MAX_ARGS 64     // Arguments of one operator.
#define TENON_MAX_LIST 65536  // Entries of one list, or bytes of one text.

typedef uint32_t tenon_arg_kind;
enum {
  TENON_ARG_NONE = 0,  // Left out: the parameter is optional, or has a default.
  TENON_ARG_TENSOR = 1,
  TENON_ARG_TENSORS = 2,
  TENON_ARG_INT = 3,  // Booleans too, as 0 and 1.
  TENON_ARG_INTS = 4,
  TENON_ARG_FLOAT = 5,
  TENON_ARG_DTYPE = 6,
  TENON_ARG_TEXT = 7,
};

// One argument. What it points to is borrowed for the call. This struct never grows.
typedef struct tenon_arg {
  tenon_arg_kind kind;
  uint32_t count;  // Of TENSORS, INTS, or the bytes of TEXT, which need not end in a zero.
  union {
    const tenon_tensor* tensor;  // TENSOR, or the first of TENSORS.
    int64_t integer;
    const int64_t* integers;
    double real;
    tenon_dtype dtype;
    const char* text;
  } as;
} tenon_arg;

enum {
  // Halves are to be computed in their own precision, not in fp32. The device's autocast table
  // gives the default, and tenon_autocast_push_upcast() overrides it.
  TENON_CALL_COMPUTE_IN_HALF = 1 << 16,
  // A host kernel is running on a copy of another device's tensors.
  TENON_CALL_FALLBACK = 1 << 17,

  // From ABI 1.1: the caller's options, from tenon_call_options_push(). A kernel may ignore them,
  // as the core enforces those that forbid something.
  //
  // The same inputs must give the same bits on this device. The core passes over a kernel with
  // TENON_KERNEL_NONDETERMINISTIC. One that varies only for some calls declines those itself.
  TENON_CALL_DETERMINISTIC = 1 << 18,
  // A product or convolution may round its f32 inputs to TF32, which has 10 bits of fraction. Sums
  // of fp8 may be as coarse.
  TENON_CALL_ALLOW_TF32 = 1 << 19,
  // If the device has no kernel for the call, it is TENON_UNSUPPORTED and does not run on the host.
  TENON_CALL_NO_FALLBACK = 1 << 20,
  // Attention on halves may round its weights, and the gradients of its scores, to that dtype, as
  // matrix units need. A value that is hidden then counts with a weight of 0, so its NaN may show.
  TENON_CALL_ALLOW_HALF_WEIGHTS = 1 << 21,
};

// One call of an operator, valid until the function that was given it returns.
//
// Every tensor is on `device`, but for host scalars: `tensor->device != call->device` marks those.
struct tenon_call {
  uint32_t size;
  uint32_t flags;  // TENON_CALL_*
  const tenon_host* host;
  const char* op;         // The schema's name.
  const tenon_arg* args;  // One for each of the schema's parameters.
  uint32_t arg_count;
  uint32_t reserved;
  tenon_device* device;
  const tenon_device_info* device_info;
  void* native_device;  // What the plugin's `open` gave.
  // The next two are set only for `run`.
  void* native_stream;   // The plugin's own stream. Null means: finish before you return.
  tenon_stream* stream;  // The same stream, for kernels written against the core's API.
  void* frame;           // The core's own.
};

enum {
  TENON_PARAM_IN = 1 << 0,   // A tensor that is read.
  TENON_PARAM_OUT = 1 << 1,  // A tensor whose every element is written. With IN: an edited one.
  TENON_PARAM_OPTIONAL = 1 << 2,
  TENON_PARAM_HOST_SCALAR = 1 << 3,  // An input that may be a rank-0 tensor in host memory.
  TENON_PARAM_IN_PLACE = 1 << 4,     // An input that kernels accept as the very view of an output.
  TENON_PARAM_NO_AUTOCAST = 1 << 5,  // An input that autocast leaves alone.
};

// This struct never grows.
typedef struct tenon_param {
  const char* name;
  tenon_arg_kind kind;
  uint32_t flags;  // TENON_PARAM_*
  // A typical value, from which tools make up a call. A tensor is "[4,8]", or "[4]:i64" if its
  // dtype is not the operator's own. Attributes are "1", "[0,1]", "1e-5" or "f32". Null stands for
  // an output that the schema infers, or an argument that is left out.
  const char* example;
} tenon_param;

// What autocast does to an operator's floating inputs. It never touches f64.
typedef uint32_t tenon_autocast_policy;
enum {
  TENON_AUTOCAST_UNTOUCHED = 0,
  TENON_AUTOCAST_LOWER = 1,              // Cast to the scope's dtype.
  TENON_AUTOCAST_FP32 = 2,               // Cast to f32.
  TENON_AUTOCAST_FP32_UNLESS_DTYPE = 3,  // The DTYPE argument, if left out, becomes f32.
  TENON_AUTOCAST_PROMOTE = 4,            // Cast to the widest among them.
};

// What a schema's `check` finds out. The core provides it, zeroed.
typedef struct tenon_inference {
  uint32_t size;
  // Set to 1 if the call changes nothing although an output has elements. No kernel then runs.
  uint32_t no_work;
  // One per argument. For an output that follows from the inputs, set `dtype`, `rank` and `shape`:
  // the core holds the caller's tensor against them. An entry left alone is the schema's to check.
  tenon_tensor* outputs;
} tenon_inference;

enum {
  // The operator is a private part of the library that defines it, and its parameters may change in
  // any release. It is left out of the list of operators. Write no kernel for another's.
  TENON_SCHEMA_INTERNAL = 1 << 16,
};

// As the `count` of a default of kind INTS: every axis of the first tensor that is only read.
#define TENON_EVERY_AXIS UINT32_MAX
// As the `count` of a default of kind INT: it is a flag's, so tools show it as false or true.
#define TENON_FLAG_DEFAULT 1

// The *signature* of a call is its device and flags, its attributes, and for each tensor the dtype,
// shape, strides, whether it is a host scalar, and the alignment of its address up to 16 bytes.
// `check` and `prepare` must depend on nothing else: the core remembers their answers by signature.
// So a value that changes from call to call is better passed as a host scalar than as an attribute.
typedef struct tenon_schema {
  uint32_t size;
  uint32_t flags;  // TENON_SCHEMA_*
  // Names with no "::" are kept for Tenon's operators. Give your own a prefix: "acme::scan".
  const char* name;
  // From 1. Other parameters, more dtypes or another meaning need another version, as a kernel
  // trusts the schema to pass only the calls that its author knew of.
  uint32_t version;
  tenon_autocast_policy autocast;
  const tenon_param* params;
  uint32_t param_count;
  uint32_t reserved;
  const char* fault;  // What the fault word means here: "an index is out of range". Optional.
  void* self;

  // Optional. Refuses a wrong call with TENON_INVALID_ARGUMENT, and describes its outputs. The core
  // has checked the kinds, the devices and that each tensor is well formed. Outputs that are not
  // also inputs are TENON_ARG_NONE when the caller is only asking for their shapes. Several threads
  // may be here at once.
  tenon_status (*check)(void* self, const tenon_call* call, tenon_inference* inference);

  // From ABI 1.1. Optional, and one for each parameter: what it is when a caller leaves it out, or
  // TENON_ARG_NONE if it has no default. Only a parameter that is not optional may have one: an
  // attribute, or an input that may be a host scalar, whose INT becomes an i64 and whose FLOAT an
  // f64. `check` and kernels see the default as if the caller had given it.
  const tenon_arg* defaults;
} tenon_schema;

enum {
  TENON_PRIORITY_PORTABLE = -100,
  TENON_PRIORITY_VENDOR = 0,
};

enum {
  // `run` does more than queue work on its stream, so a graph must call it again at each replay.
  TENON_KERNEL_NO_CAPTURE = 1 << 0,
  // From ABI 1.1. It only calls other operators, and declines unless the device takes them all.
  TENON_KERNEL_DECOMPOSITION = 1 << 16,
  // From ABI 1.1. The same inputs may give other bits, as when floats are added atomically. A
  // kernel without it is taken to give the same bits each time.
  TENON_KERNEL_NONDETERMINISTIC = 1 << 17,
};

// A kernel sees only calls that its schema accepted and that have work to do. The core also sees to
// it that:
//  - every address but a host scalar's is a multiple of its element size;
//  - no output overlaps itself or another output;
//  - no output overlaps an input, unless that is IN_PLACE and both are the same view.
typedef struct tenon_kernel {
  uint32_t size;
  uint32_t flags;  // TENON_KERNEL_*
  const char* op;  // The schema's name. It may be registered later than the kernel.
  uint32_t op_version;
  int32_t priority;         // The highest is tried first. Among equals, the last registered.
  const char* name;         // For people: "cublasLt". Optional.
  const char* device_type;  // The plugin whose devices it is for: "host". Null: any device.
  void* self;

  // Optional. Called once per signature and thread, to do all that need not be done per call. It
  // queues nothing. TENON_DECLINED, with the reason, passes such calls to the next kernel.
  tenon_status (*prepare)(void* self, const tenon_call* call, void** state);

  // Queues the work. It may still decline, if it has had no effect. Any other failure ends the
  // call. Several threads may be here at once with the same `state`, on a thread-safe device.
  tenon_status (*run)(void* self, void* state, const tenon_call* call);

  // Optional. Frees what `prepare` made, on any thread, once no `run` can use it. Work that `run`
  // queued may not have finished. At exit it may never be called.
  void (*release)(void* self, void* state);

  // For people: the library that it comes from. Default: "application". A plugin's kernels always
  // bear the plugin's name.
  const char* source;
} tenon_kernel;

#endif  // TENON_KERNEL_H_
