// The portable dialect, version 1: kernel source that builds on every device with a compiler.
//
// A plugin's prelude (tenon/plugin/compiler.h) defines the names below in the vendor's language.
// tenon/helpers/c_prelude.c is a whole one in plain C. plugins/common has CUDA's and OpenCL's.
//
//   TN_KERNEL(256) void scale(TN_GLOBAL tn_f32* x, tn_f32 factor, tn_u32 count) {
//     const tn_u32 i = tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
//     tn_dependency_wait();
//     if (i < count) x[i] *= factor;
//   }
//
// ---- The language ----
//
// It is what C99, CUDA C++, HIP and OpenCL C 1.2 have in common, with the preprocessor. There is no
// #include, recursion, function pointer, variable-length array, bit field or variable outside a
// function. A void pointer needs a cast. A 64-bit literal ends in L or UL. A floating literal ends
// in F unless it is under `#if TN_HAS_F64`. OpenCL's words are reserved: `half`, `local`, `global`,
// `constant`, `private` and `kernel`. So are the names of its built-in functions, such as `cross`
// and `step`, and names that begin with tn_ or TN_.
//
// Devices are little-endian, and an access must be aligned to its size. A kernel's parameters are
// TN_GLOBAL pointers, numbers, and structs of numbers, at most 1024 bytes in all. f32 and f64 are
// IEEE 754 with NaN and infinity. Their +, -, * and fma round to nearest even, but the compiler may
// contract a * b + c, and a device may flush f32 subnormals to zero.
//
// ---- What a prelude defines ----
//
// TN_DIALECT          The version, as a number for #if.
// TN_HAS_F64          1 if tn_f64 and the functions on it exist, and otherwise 0.
// TN_LANES            The device's `lane_width`.
//
// tn_i8 tn_i16 tn_i32 tn_i64 tn_u8 tn_u16 tn_u32 tn_u64 tn_f32 tn_f64
// tn_u32x4            16 bytes, so aligned and moved in one access. Its members are x, y, z and w.
//
// TN_KERNEL(threads)  Goes before `void name(...)`. A launch has at most `threads` per block.
// TN_DEVICE           Goes before any other function, which is then inlined.
// TN_GLOBAL           Qualifies what a pointer points to, if that is device memory.
// TN_SHARED           Declares memory that a block shares, in the outermost scope of a kernel and
//                     with no initializer: `TN_SHARED tn_f32 tile[64];`.
// TN_IN_SHARED        Qualifies what a pointer points to, if that is such memory. A pointer with
//                     neither qualifier points to a thread's own variable.
// TN_UNROLL           Goes before a loop with a constant count. A hint.
//
// tn_u32 tn_thread_id(axis)   The thread's place in its block. `axis` is the constant 0, 1 or 2.
// tn_u32 tn_block_size(axis)  In threads.
// tn_u32 tn_block_id(axis)    The block's place in the grid. Blocks run in any order, and none may
//                             wait for another.
// tn_u32 tn_grid_size(axis)   In blocks.
//
// void tn_barrier()
//   Waits for the whole block, and makes its writes to shared and device memory visible within it.
//   Every thread of the block must reach the same call.
// void tn_dependency_wait()
//   Waits until earlier work on the stream has ended and its writes are visible, and lets the next
//   launch begin early. See TENON_LAUNCH_DEPENDENT. Where launches never overlap it does nothing.
//
// tn_u32 tn_f32_to_bits(tn_f32)   tn_f32 tn_f32_from_bits(tn_u32)
// tn_u64 tn_f64_to_bits(tn_f64)   tn_f64 tn_f64_from_bits(tn_u64)
// tn_u16 tn_f32_to_f16(tn_f32)    tn_f32 tn_f32_from_f16(tn_u16)
// tn_u16 tn_f32_to_bf16(tn_f32)   tn_f32 tn_f32_from_bf16(tn_u16)
//   A half is held as its bits. Narrowing rounds to nearest even, and NaN stays NaN.
//
// fma fabs fmax fmin floor ceil fmod copysign sqrt rsqrt exp exp2 log pow sin cos tanh erf
//   C's functions, for arguments that are all f32 or all f64, and at least as exact as OpenCL
//   requires. CUDA, HIP and OpenCL have them built in.
//
// ---- Optional ----
//
// TN_HAS_SHUFFLE      1 if the next function exists, and otherwise 0.
// tn_u32 tn_shuffle_xor(tn_u32 value, tn_u32 mask)
//   The `value` of lane `own lane ^ mask`, where mask < TN_LANES. The lanes are TN_LANES threads in
//   a row, axis 0 first. All of them must exist, and must reach the same call. It orders no memory.
//
// TN_HAS_ATOMICS      1 if the next two functions exist, and otherwise 0 or undefined.
// tn_u32 tn_atomic_max(TN_GLOBAL tn_u32* at, tn_u32 value)
// tn_u32 tn_atomic_compare_exchange(TN_GLOBAL tn_u32* at, tn_u32 expected, tn_u32 value)
//   Each stores `value`, if `*at` is less or if it is `expected`, and returns what was there. That
//   is one step for all threads of a launch. They order no other memory.
//
// TN_HAS_MORE_MATH    1 if the next functions exist, and otherwise 0 or undefined.
// expm1 log2 log10 tan asin acos atan atan2 sinh cosh asinh acosh atanh erfc hypot
//   C's functions, on the same terms as those above. Without them, the standard operators of these
//   names are computed from the others, more slowly.
#ifndef TENON_DIALECT_H_
#define TENON_DIALECT_H_

#define TENON_DIALECT_VERSION 1  // In every 1.x: a later version gets a macro of its own.

#endif  // TENON_DIALECT_H_
