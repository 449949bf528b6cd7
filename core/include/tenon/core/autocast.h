// Autocast: the state and the policy. It is kept per thread and per device type, which is the
// plugin. tenon_op_call_autocast() inserts the casts.
#ifndef TENON_CORE_AUTOCAST_H_
#define TENON_CORE_AUTOCAST_H_

#include <tenon/base.h>
#include <tenon/core/registry.h>
#include <tenon/tensor.h>

#define TENON_MAX_AUTOCAST_DEPTH 4096

// Opens a scope on this thread for the type of `device`. TENON_NO_DTYPE keeps the dtype in force,
// which at first is the device's default. A dtype that the device does not list is refused.
TENON_API tenon_status tenon_autocast_push(tenon_device* device, uint32_t enabled,
                                           tenon_dtype dtype);

// Closes this thread's innermost scope, of whichever kind.
TENON_API tenon_status tenon_autocast_pop(void);

// Both answers at once, so that they cannot come from different devices.
TENON_API tenon_status tenon_autocast_get(tenon_device* device, uint32_t* enabled,
                                          tenon_dtype* dtype);

// Whether pointwise operators compute f16 and bf16 in f32 ("upcast to fp32"). If they do not, each
// operand, a host scalar too, is first rounded to the half. It holds with autocast on or off.
typedef uint32_t tenon_upcast;
enum {
  TENON_UPCAST_DEFAULT = 0,  // As each device says.
  TENON_UPCAST_ON = 1,
  TENON_UPCAST_OFF = 2,  // Calls have TENON_CALL_COMPUTE_IN_HALF.
};

// Opens a scope on this thread for the type of `device`, which changes nothing else. A captured
// call keeps the mode that it was captured in, and a host fallback has that of the device it stands
// for.
TENON_API tenon_status tenon_autocast_push_upcast(tenon_device* device, tenon_upcast upcast);

// 1 if this thread's calls on `device` compute halves in f32, and otherwise 0.
TENON_API tenon_status tenon_autocast_get_upcast(tenon_device* device, uint32_t* enabled);

// This thread's state for all device types, and the options of its calls, to be carried to another
// thread or a later time.
typedef struct tenon_autocast_snapshot tenon_autocast_snapshot;
TENON_API tenon_status tenon_autocast_snapshot_create(tenon_autocast_snapshot** snapshot);
TENON_API tenon_status tenon_autocast_snapshot_release(tenon_autocast_snapshot* snapshot);

// Opens a scope in which the state is exactly the snapshot's. tenon_autocast_pop() closes it.
TENON_API tenon_status tenon_autocast_push_snapshot(tenon_autocast_snapshot* snapshot);

// Applies the policy of `op` to a call. `*changed` says whether anything is to change. If so,
// `dtypes[i]` is what the tensors of argument i that are f16, bf16 or f32 are to be cast to, what a
// DTYPE argument that was left out is to become, or TENON_NO_DTYPE. `dtypes` has room for one entry
// per parameter of the schema.
TENON_API tenon_status tenon_autocast_resolve(tenon_op* op, tenon_stream* stream,
                                              const tenon_arg* args, uint32_t count,
                                              tenon_dtype* dtypes, uint32_t* changed);

#endif  // TENON_CORE_AUTOCAST_H_
