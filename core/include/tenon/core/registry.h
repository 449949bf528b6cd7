// The kernel registry: define operators, add kernels, and call them. Nothing is ever unregistered.
#ifndef TENON_CORE_REGISTRY_H_
#define TENON_CORE_REGISTRY_H_

#include <tenon/base.h>
#include <tenon/kernel.h>

// A schema and its kernels. It lives as long as the process, so look it up once.
typedef struct tenon_op tenon_op;

// Both copy the struct and what it points to, but for `self`. A kernel may come before its schema,
// and takes part in every call from then on. `op` may be null. `self` and the functions must stay
// valid for the life of the process, so never unload the library that holds them.
TENON_API tenon_status tenon_schema_register(const tenon_schema* schema, tenon_op** op);
TENON_API tenon_status tenon_kernel_register(const tenon_kernel* kernel);

// Version 0 finds the newest, whose parameters may change with the next release. That is for tools
// which read the schema. A caller that knows the parameters names their version.
//
// The standard operators exist after tenon_ops_register(), and those that a plugin defines for a
// device once that has been opened.
TENON_API tenon_status tenon_op_find(const char* name, uint32_t version, tenon_op** op);

// Lists the operators by name and version, as tenon_device_list() does devices. Those with
// TENON_SCHEMA_INTERNAL are left out.
TENON_API tenon_status tenon_op_list(tenon_op** ops, uint32_t capacity, uint32_t* count);

// The core's copy of the schema. Its size is the core's, which may be older than the caller.
TENON_API tenon_status tenon_op_schema(tenon_op* op, const tenon_schema** schema);

// Checks a call, and queues it on `stream`. An argument that is optional or has a default may be
// left out: as TENON_ARG_NONE, or off the end. It applies no autocast: tenon_op_call_autocast()
// does.
//
// Kernels are tried by priority until one does not decline. If the device has none, the call runs
// on the host, as TENON_FALLBACK and the call's options allow. Addresses need no alignment, and an
// output may overlap an input: the result is as if all inputs had been read first. Outputs must not
// overlap each other.
//
// A call whose signature this thread has used before takes no global lock and allocates nothing.
TENON_API tenon_status tenon_op_call(tenon_op* op, tenon_stream* stream, const tenon_arg* args,
                                     uint32_t count);

// Checks a call whose outputs are TENON_ARG_NONE, and describes them. `outputs` has `count`
// entries, one per argument. Those of outputs that follow from the inputs get their device, dtype,
// shape and dense strides, and the rest get TENON_NO_DTYPE.
TENON_API tenon_status tenon_op_infer(tenon_op* op, tenon_device* device, const tenon_arg* args,
                                      uint32_t count, tenon_tensor* outputs);

// From ABI 1.1. Asks whether `device` itself takes a call, and queues nothing. Addresses may be
// null. If the call would fall back to the host or find no kernel, this is TENON_DECLINED, and the
// message has each kernel's reason. `kernel`, which may be null, gets the core's copy of the kernel
// that takes it, or null if the call has no work to do. That copy lives as long as the process, and
// is only for reading. The kernel is prepared, so asking may build its programs.
TENON_API tenon_status tenon_op_accepts(tenon_op* op, tenon_device* device, const tenon_arg* args,
                                        uint32_t count, const tenon_kernel** kernel);

// Writes as JSON which kernel would run a call, and why no other. Addresses may be null.
//   {"op", "version", "device", "runs_on": a device or null, "reason": why null, "candidates":
//    [{"name", "source", "priority", "decomposition", "device", "verdict", "reason"}]}
// A verdict is "chosen", "declined", "failed" or "outranked".
TENON_API tenon_status tenon_op_explain(tenon_op* op, tenon_device* device, const tenon_arg* args,
                                        uint32_t count, tenon_write_fn write, void* context);

// How often `op`, or any operator if that is null, has run on the host in place of `device`.
TENON_API tenon_status tenon_fallback_count(tenon_device* device, tenon_op* op, uint64_t* count);

#endif  // TENON_CORE_REGISTRY_H_
