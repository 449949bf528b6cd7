// A typed C++ call for each standard operator, and those here that create and move tensors.
// tenon/operators.h says what they compute.
//
//   tenon::Stream stream(tenon::Device::current());
//   auto x = tenon::Tensor::from_host(stream, {2, 2}, {1.0F, 2.0F, 3.0F, 4.0F});
//   auto y = ops::mul(stream, ops::matmul(stream, x, x.transpose()), 0.5);
//   std::vector<float> values = y.to_host<float>(stream);
//
// NAME() returns a new dense tensor, and NAME_out() writes into `out`, which may be any view. Both
// only queue the work, under this thread's autocast state. A warm NAME_out() allocates nothing on
// the heap. A number that does not fit the integer dtype that it would become is refused. Pass {}
// for an optional argument that is left out.
#pragma once

#include <tenon/operators.h>

#include <tenon/ops/standard.hpp>
#include <tenon/tenon.hpp>

namespace tenon::ops::inline TENON_CPP_NAMESPACE {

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

inline Tensor full(const Stream& stream, Ints shape, tenon_dtype dtype, const Operand& value) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  fill(stream, out, value);
  return out;
}
inline Tensor zeros(const Stream& stream, Ints shape, tenon_dtype dtype) {
  return full(stream, shape, dtype, 0);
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

inline Tensor uniform(const Stream& stream, Ints shape, tenon_dtype dtype, const Tensor& state,
                      double low = 0, double high = 1) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  uniform_out(stream, out, state, low, high);
  return out;
}

inline Tensor normal(const Stream& stream, Ints shape, tenon_dtype dtype, const Tensor& state,
                     double mean = 0, double stddev = 1) {
  Tensor out = Tensor::empty(stream, shape, dtype);
  normal_out(stream, out, state, mean, stddev);
  return out;
}

}  // namespace tenon::ops::inline TENON_CPP_NAMESPACE
