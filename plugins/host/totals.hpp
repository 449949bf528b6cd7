// What reductions and products share: tiles are read as f32, f64 or i64, and their totals are kept
// in f64 or i64, so that a long sum loses nothing to the order of its terms.
#pragma once

#include <tenon/tensor.h>
#include <tenon/helpers/dtype.hpp>

#include <cstdint>
#include <type_traits>

namespace tenon::host {

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

inline float plus(float a, float b) { return a + b; }
inline double plus(double a, double b) { return a + b; }
inline int64_t plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

// Calls `body` with a zero of the type that tiles of `dtype` are read as.
template <class Body>
void visit_tile_type(tenon_dtype dtype, const Body& body) {
  if (!is_float(dtype)) {
    body(int64_t{});
  } else if (dtype == TENON_F64) {
    body(double{});
  } else {
    body(float{});
  }
}

}  // namespace tenon::host
