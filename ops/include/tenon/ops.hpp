// A typed C++ call for each standard operator. tenon/operators.h says what they compute.
//
//   tenon::Stream stream(tenon::Device::current());
//   auto x = tenon::Tensor::from_host(stream, {2, 2}, {1.0F, 2.0F, 3.0F, 4.0F});
//   auto y = ops::mul(stream, ops::matmul(stream, x, x.transpose()), 0.5);
//   std::vector<float> values = y.to_host<float>(stream);
//
// NAME() returns a new dense tensor, and NAME_out() writes into `out`, which may be any view. Both
// only queue the work, under this thread's autocast state. A warm NAME_out() allocates nothing on
// the heap. A number that does not fit the integer dtype that it would become is refused.
#pragma once

#include <tenon/operators.h>

#include <optional>
#include <tenon/ops/call.hpp>
#include <tenon/tenon.hpp>

namespace tenon::ops::inline TENON_CPP_NAMESPACE {

// ---- Copying and creating. ----

// Broadcasts `in` and casts it.
inline void copy(const Stream& stream, const Tensor& out, const Operand& in) {
  require_fit("copy", in, out.dtype());
  call(standard<"copy">(), stream, {arg::tensor(out), in});
}

// A dense copy, even if nothing changes. By default it keeps the dtype.
inline Tensor clone(const Stream& stream, const Tensor& in, tenon_dtype dtype = TENON_NO_DTYPE) {
  Tensor out = Tensor::empty(stream, in.shape(), dtype == TENON_NO_DTYPE ? in.dtype() : dtype);
  copy(stream, out, in);
  return out;
}

// These two return `in` itself if it is already as asked.
inline Tensor contiguous(const Stream& stream, const Tensor& in) {
  return in.is_dense() ? in : clone(stream, in);
}
inline Tensor cast(const Stream& stream, const Tensor& in, tenon_dtype dtype) {
  return in.dtype() == dtype ? in : clone(stream, in, dtype);
}

// A dense copy of `in`, for work on `to`, which may be of another device or vendor. The copy comes
// after the work now queued on either stream, and before their later work, so `from` is free to
// overwrite or reuse `in` at once.
inline Tensor transfer(const Stream& from, const Tensor& in, const Stream& to) {
  const Tensor dense = contiguous(from, in);
  Tensor out = Tensor::empty(to, in.shape(), in.dtype());
  to.wait_for(from);
  to.copy(out.device(), out.address(), dense.device(), dense.address(), dense.bytes());
  from.wait_for(to);
  return out;
}

inline void fill(const Stream& stream, const Tensor& out, const Operand& value) {
  require_fit("fill", value, out.dtype());
  call(standard<"fill">(), stream, {arg::tensor(out), value});
}
inline Tensor full(const Stream& stream, Ints shape, tenon_dtype dtype, const Operand& value) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  fill(stream, out, value);
  return out;
}
inline Tensor zeros(const Stream& stream, Ints shape, tenon_dtype dtype) {
  return full(stream, shape, dtype, 0);
}

inline void arange_out(const Stream& stream, const Tensor& out, const Operand& start = 0,
                       const Operand& step = 1) {
  require_range_to_fit(out.get(), start, step);
  call(standard<"arange">(), stream, {arg::tensor(out), start, step});
}
inline Tensor arange(const Stream& stream, int64_t count, tenon_dtype dtype = TENON_I64,
                     const Operand& start = 0, const Operand& step = 1) {
  Tensor out = Tensor::empty(stream, {count}, dtype);
  arange_out(stream, out, start, step);
  return out;
}

// The state that uniform() and normal() advance. clone() saves it, and copy() restores it.
inline Tensor random_state(const Stream& stream, uint64_t seed, uint64_t counter = 0) {
  return Tensor::from_host(stream, {2},
                           {static_cast<int64_t>(seed), static_cast<int64_t>(counter)});
}

inline void uniform_out(const Stream& stream, const Tensor& out, const Tensor& state,
                        double low = 0, double high = 1) {
  call(standard<"uniform">(), stream,
       {arg::tensor(out), arg::tensor(state), arg::real(low), arg::real(high)});
}
inline Tensor uniform(const Stream& stream, Ints shape, tenon_dtype dtype, const Tensor& state,
                      double low = 0, double high = 1) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  uniform_out(stream, out, state, low, high);
  return out;
}

inline void normal_out(const Stream& stream, const Tensor& out, const Tensor& state,
                       double mean = 0, double stddev = 1) {
  call(standard<"normal">(), stream,
       {arg::tensor(out), arg::tensor(state), arg::real(mean), arg::real(stddev)});
}
inline Tensor normal(const Stream& stream, Ints shape, tenon_dtype dtype, const Tensor& state,
                     double mean = 0, double stddev = 1) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  normal_out(stream, out, state, mean, stddev);
  return out;
}

// Defines both forms of an operator from its parameters, and from the arguments that they become.
#define TENON_LIST(...) __VA_ARGS__
#define TENON_DEFINE(name, params, ...) TENON_DEFINE_CHECKED(name, , params, __VA_ARGS__)
#define TENON_DEFINE_CHECKED(name, checks, params, ...)                                \
  inline void name##_out(const Stream& stream, const Tensor& out, TENON_LIST params) { \
    checks;                                                                            \
    call(standard<#name>(), stream, {arg::tensor(out), __VA_ARGS__});                  \
  }                                                                                    \
  inline Tensor name(const Stream& stream, TENON_LIST params) {                        \
    checks;                                                                            \
    return call_new(standard<#name>(), stream, {__VA_ARGS__});                         \
  }

// ---- Pointwise: exp(stream, x), add(stream, a, b), add_out(stream, out, a, b) and so on. ----

#define TENON_PROMOTES(name, rule, ...) \
  require_fit(#name, PointwiseRule::rule, stream, {__VA_ARGS__})
#define TENON_DEFINE_UNARY(name, rule) TENON_DEFINE(name, (const Operand& x), x)
#define TENON_DEFINE_BINARY(name, rule)                        \
  TENON_DEFINE_CHECKED(name, TENON_PROMOTES(name, rule, a, b), \
                       (const Operand& a, const Operand& b), a, b)
TENON_UNARY_OPERATORS(TENON_DEFINE_UNARY)
TENON_BINARY_OPERATORS(TENON_DEFINE_BINARY)

TENON_DEFINE_CHECKED(where, TENON_PROMOTES(where, ANY, a, b),
                     (const Operand& condition, const Operand& a, const Operand& b), condition, a,
                     b)

// Either bound may be {}.
TENON_DEFINE_CHECKED(clamp, TENON_PROMOTES(clamp, NUMBER, x, low, high),
                     (const Operand& x, const Operand& low, const Operand& high = {}), x, low, high)

// ---- Reductions. ----

TENON_DEFINE(sum,
             (const Operand& in, Ints axes, bool keep_dims = false,
              tenon_dtype dtype = TENON_NO_DTYPE),
             in, arg::integers(axes), arg::boolean(keep_dims), arg::dtype(dtype))

TENON_DEFINE(mean,
             (const Operand& in, Ints axes, bool keep_dims = false,
              tenon_dtype dtype = TENON_NO_DTYPE),
             in, arg::integers(axes), arg::boolean(keep_dims), arg::dtype(dtype))

TENON_DEFINE(cumsum, (const Operand& in, int64_t axis, tenon_dtype dtype = TENON_NO_DTYPE), in,
             arg::integer(axis), arg::dtype(dtype))

TENON_DEFINE(max, (const Operand& in, Ints axes, bool keep_dims = false), in, arg::integers(axes),
             arg::boolean(keep_dims))

TENON_DEFINE(min, (const Operand& in, Ints axes, bool keep_dims = false), in, arg::integers(axes),
             arg::boolean(keep_dims))

TENON_DEFINE(argmax, (const Operand& in, int64_t axis = -1, bool keep_dims = false), in,
             arg::integer(axis), arg::boolean(keep_dims))

TENON_DEFINE(softmax, (const Operand& in, int64_t axis = -1, tenon_dtype dtype = TENON_NO_DTYPE),
             in, arg::integer(axis), arg::dtype(dtype))

TENON_DEFINE(log_softmax,
             (const Operand& in, int64_t axis = -1, tenon_dtype dtype = TENON_NO_DTYPE), in,
             arg::integer(axis), arg::dtype(dtype))

TENON_DEFINE(layer_norm,
             (const Operand& in, const Operand& weight = {}, const Operand& bias = {},
              double epsilon = 1e-5),
             in, weight, bias, arg::real(epsilon))

TENON_DEFINE(rms_norm, (const Operand& in, const Operand& weight = {}, double epsilon = 1e-5), in,
             weight, arg::real(epsilon))

// ---- Products. ----

TENON_DEFINE(matmul,
             (const Operand& a, const Operand& b, const Operand& bias = {},
              tenon_dtype dtype = TENON_NO_DTYPE),
             a, b, bias, arg::dtype(dtype))

// attention(stream, query, key, value, {.lengths = lengths, .causal = true})
struct AttentionOptions {
  Tensor mask;
  Tensor lengths;
  bool causal = false;
  std::optional<double> scale;
};

TENON_DEFINE(attention,
             (const Operand& query, const Operand& key, const Operand& value,
              const AttentionOptions& options = {}),
             query, key, value, arg::tensor(options.mask), arg::tensor(options.lengths),
             arg::boolean(options.causal), options.scale ? arg::real(*options.scale) : arg::none())

// ---- Rows. ----

// `range`, if given, is {start, length}.
TENON_DEFINE(gather_rows, (const Operand& table, const Operand& indices, Ints range = {}), table,
             indices, range.empty() ? arg::none() : arg::integers(range))

inline void scatter_rows(const Stream& stream, const Tensor& table, const Operand& rows,
                         const Operand& indices, const Operand& table2 = {},
                         const Operand& rows2 = {}) {
  call(standard<"scatter_rows">(), stream, {arg::tensor(table), rows, indices, table2, rows2});
}

#undef TENON_DEFINE_BINARY
#undef TENON_DEFINE_UNARY
#undef TENON_PROMOTES
#undef TENON_DEFINE_CHECKED
#undef TENON_DEFINE
#undef TENON_LIST

}  // namespace tenon::ops::inline TENON_CPP_NAMESPACE
