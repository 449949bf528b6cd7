// Fusion: define a small graph once, then run it on any device and any sizes. It is part of
// libtenon_ops.so. tenon/fusion.hpp has a C++ builder, and docs/fusion.md the manual.
//
// A fusion means what version 1 of the operators in tenon/operators.h gives one by one, except that
// some intermediate roundings may be left out. Autocast does not apply: dtypes are fixed as it is
// defined. The rules in tenon/tenon.h hold, but a released fusion or plan is not recognized as one.
#ifndef TENON_FUSION_H_
#define TENON_FUSION_H_

#include <tenon/ops.h>

// Each call that defines an input, a size, a value or an output adds one node. A node past this
// many is refused, and so is one that takes the graph's shapes and axes past TENON_FUSION_MAX_AXES
// entries in all. Only calls with many arguments can pass TENON_MAX_LIST words before that.
#define TENON_FUSION_MAX_NODES 4096
#define TENON_FUSION_MAX_AXES 32768

typedef struct tenon_fusion tenon_fusion;

// A tensor in the graph. Its dtype and rank are fixed, and its sizes follow from each run's.
typedef int32_t tenon_fusion_value;
#define TENON_FUSION_NONE (-1)  // An optional operand that is left out.

// An entry of a shape: a number from 0, or a symbol from one of the two functions that make them.
typedef int64_t tenon_fusion_size;
#define TENON_FUSION_ANY (-1)  // Only for an input: whatever size it has.

TENON_API tenon_status tenon_fusion_create(uint32_t flags, tenon_fusion** fusion);

// Queued runs and captured graphs do not need the fusion. Null is allowed.
TENON_API tenon_status tenon_fusion_release(tenon_fusion* fusion);

// ---- Defining. No other thread may be using the fusion. A refused call changes nothing. ----
//
// Dtypes are the ten standard ones. A negative axis counts from the end. Where `full` or a
// pointwise operator makes an integer dtype of a constant or a host scalar, one that does not fit
// is refused.

// The next input. A run must give each entry of `shape` that is not TENON_FUSION_ANY, so a 1 marks
// an axis that is known to broadcast. A run may give an input of rank 0 on the device or as a host
// scalar. Either way it is promoted as a tensor on the device.
TENON_API tenon_status tenon_fusion_input(tenon_fusion* fusion, tenon_dtype dtype,
                                          const tenon_fusion_size* shape, uint32_t rank,
                                          tenon_fusion_value* value);

// The next input, as a number: it has rank 0, and is promoted as a host scalar wherever a run gives
// it. So it widens nothing of its own category.
TENON_API tenon_status tenon_fusion_scalar(tenon_fusion* fusion, tenon_dtype dtype,
                                           tenon_fusion_value* value);

// A symbol for the next entry of each run's `sizes`.
TENON_API tenon_status tenon_fusion_size_input(tenon_fusion* fusion, tenon_fusion_size* size);

// A symbol for the size of `in` along `axis`.
TENON_API tenon_status tenon_fusion_size_of(tenon_fusion* fusion, tenon_fusion_value in,
                                            int64_t axis, tenon_fusion_size* size);

// A value of rank 0, from the one element of `dtype` at `element`, which is read now. It is
// promoted as a host scalar.
TENON_API tenon_status tenon_fusion_constant(tenon_fusion* fusion, tenon_dtype dtype,
                                             const void* element, tenon_fusion_value* value);

// `fill`: every element is `scalar`, which has rank 0, cast to `dtype`.
TENON_API tenon_status tenon_fusion_full(tenon_fusion* fusion, tenon_fusion_value scalar,
                                         tenon_dtype dtype, const tenon_fusion_size* shape,
                                         uint32_t rank, tenon_fusion_value* value);

// `op` is "uniform" (low, high) or "normal" (mean, stddev). Random values draw from each run's
// `state` in the order that they were defined, whether or not an output needs them.
TENON_API tenon_status tenon_fusion_random(tenon_fusion* fusion, const char* op, double first,
                                           double second, tenon_dtype dtype,
                                           const tenon_fusion_size* shape, uint32_t rank,
                                           tenon_fusion_value* value);

// Broadcasts `in` to `shape`. Its axis i becomes axis `axes[i]`, and must have that size or 1.
// `axes` ascend. If null, they are the last ones, as when operators broadcast.
TENON_API tenon_status tenon_fusion_broadcast(tenon_fusion* fusion, tenon_fusion_value in,
                                              const tenon_fusion_size* shape, uint32_t rank,
                                              const int64_t* axes, uint32_t axis_count,
                                              tenon_fusion_value* value);

// Adds axes of size 1, which are `axes` of the result.
TENON_API tenon_status tenon_fusion_unsqueeze(tenon_fusion* fusion, tenon_fusion_value in,
                                              const int64_t* axes, uint32_t axis_count,
                                              tenon_fusion_value* value);

// Axis i of the result is axis `axes[i]` of `in`. Each axis is listed once.
TENON_API tenon_status tenon_fusion_transpose(tenon_fusion* fusion, tenon_fusion_value in,
                                              const int64_t* axes, uint32_t axis_count,
                                              tenon_fusion_value* value);

// The cast of `copy`. It is never skipped: `in` is rounded to its own dtype, and then to `dtype`.
TENON_API tenon_status tenon_fusion_cast(tenon_fusion* fusion, tenon_fusion_value in,
                                         tenon_dtype dtype, tenon_fusion_value* value);

// From ABI 1.1. The kind of an argument of tenon_fusion_call() that is a tensor. `as.integer` is a
// tenon_fusion_value, of which TENON_FUSION_NONE leaves the tensor out.
#define TENON_FUSION_ARG_VALUE 65536

// From ABI 1.1. A call of any standard operator that writes only `out`, whose dtype and shape
// follow from its inputs. Any other `op` is TENON_UNSUPPORTED. `args` are its arguments after
// `out`, and are read now. One that is optional, or an attribute with a default, may be
// TENON_ARG_NONE, or left off the end. The next three functions are short forms of this one.
TENON_API tenon_status tenon_fusion_call(tenon_fusion* fusion, const char* op,
                                         const tenon_arg* args, uint32_t count,
                                         tenon_fusion_value* value);

// `op` is a pointwise operator. `operands` are its arguments after `out`.
TENON_API tenon_status tenon_fusion_pointwise(tenon_fusion* fusion, const char* op,
                                              const tenon_fusion_value* operands, uint32_t count,
                                              tenon_fusion_value* value);

// `op` is "sum", "mean", "max", "min", or "argmax" with one axis. `dtype` is TENON_NO_DTYPE for the
// default, and only the first two take another.
TENON_API tenon_status tenon_fusion_reduce(tenon_fusion* fusion, const char* op,
                                           tenon_fusion_value in, const int64_t* axes,
                                           uint32_t axis_count, uint32_t keep_dims,
                                           tenon_dtype dtype, tenon_fusion_value* value);

// `bias` may be TENON_FUSION_NONE, and `dtype` TENON_NO_DTYPE.
TENON_API tenon_status tenon_fusion_matmul(tenon_fusion* fusion, tenon_fusion_value a,
                                           tenon_fusion_value b, tenon_fusion_value bias,
                                           tenon_dtype dtype, tenon_fusion_value* value);

// Makes any value the next output.
TENON_API tenon_status tenon_fusion_output(tenon_fusion* fusion, tenon_fusion_value value);

// ---- Using. Any number of threads may call. ----

TENON_API tenon_status tenon_fusion_describe(const tenon_fusion* fusion, tenon_fusion_value value,
                                             tenon_dtype* dtype, uint32_t* rank);

// What a run is given, in the order of definition. All of it is borrowed for the call.
typedef struct tenon_fusion_args {
  uint32_t size;
  uint32_t flags;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t size_count;
  uint32_t reserved;
  const tenon_tensor* inputs;
  const tenon_tensor* outputs;
  const int64_t* sizes;
  const tenon_tensor* state;  // i64[2], as for `uniform`. Given only if there are random values.
} tenon_fusion_args;

// Checks a run, and describes its `output_count` outputs: device, dtype, shape and dense strides.
// It reads neither `args->outputs` nor any address, and `state` may be null.
TENON_API tenon_status tenon_fusion_infer(const tenon_fusion* fusion, tenon_device* device,
                                          const tenon_fusion_args* args, tenon_tensor* outputs);

// Queues a run. It is one call of the internal operator "fusion", so all that tenon_op_call() says
// of strides, overlap, plans and the host fallback holds.
TENON_API tenon_status tenon_fusion_run(const tenon_fusion* fusion, tenon_stream* stream,
                                        const tenon_fusion_args* args);

// ---- Plans. How a graph is split, and the text here, may change with any release. ----

// An operand of the `matmul` that a segment calls: a[m, k], b[k, n] or out[m, n]. It never grows.
typedef struct tenon_fusion_matrix {
  const char* layout;  // "row-major", "column-major" or "strided".
  int64_t row_stride;  // In elements.
  int64_t column_stride;
  tenon_dtype dtype;
  uint32_t staged;  // 1 if the segment keeps it in scratch memory, and 0 if it is used where it is.
} tenon_fusion_matrix;

typedef struct tenon_fusion_segment {
  uint32_t size;
  uint32_t kernels;        // More than 1 for a matmul with work before or after the product.
  const char* kind;        // "pointwise", "reduction", "matmul", "random", "operator" or a new one.
  const char* operators;   // For people: "mul, add, relu".
  uint64_t scratch_bytes;  // What it writes that is no output, the host's tiles included.
  // The rest is for a matmul. Each size is the product of the axes that have that role.
  int64_t batch, m, n, k;
  tenon_fusion_matrix a, b, out;
} tenon_fusion_segment;

typedef struct tenon_fusion_plan {
  uint32_t size;
  uint32_t segment_count;
  const tenon_fusion_segment* const* segments;  // In the order that they end.
  uint64_t scratch_bytes;  // Of a whole run. Segments reuse what earlier ones no longer need.
  const char* fallback;    // Why the host would run it in the device's place, or null.
  const char* text;        // All of this, for people.
} tenon_fusion_plan;

// Says how a run would go, and builds none of its kernels. Addresses and `state` may be null. So
// may `args->outputs`, which are then taken to be dense.
TENON_API tenon_status tenon_fusion_plan_create(const tenon_fusion* fusion, tenon_device* device,
                                                const tenon_fusion_args* args,
                                                const tenon_fusion_plan** plan);

// Frees the plan and all that it points to. Null is allowed.
TENON_API tenon_status tenon_fusion_plan_release(const tenon_fusion_plan* plan);

#endif  // TENON_FUSION_H_
