// The hot loops, compiled by Highway once for each instruction set. No address needs the alignment
// of a vector, and no loop touches memory past its `count`.
#pragma once

#include <tenon/helpers/philox.h>
#include <tenon/tensor.h>

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "element_loops.hpp"
#include "panel_loops.hpp"
#include "tap_loops.hpp"

namespace tenon::host {

// The pieces of reductions, softmax and the norms. Some sums are kept in T, so callers pass a tile
// at a time and add up the results in double. `out` may be `in`.
template <class T>
struct RowLoops {
  // On f32 it never overflows, and is exact if the elements are equal.
  double (*sum)(const T* in, int64_t count);
  T (*sum_squares)(const T* in, int64_t count);
  // NaN if any element is.
  T (*max)(const T* in, int64_t count);
  T (*min)(const T* in, int64_t count);
  // out = exp(in - shift), where no element exceeds `shift`. Returns the sum of `out`.
  T (*exp_and_sum)(T* out, const T* in, T shift, int64_t count);
  // out = (in - center) * scale + offset
  void (*rescale)(T* out, const T* in, T center, T scale, T offset, int64_t count);
  // Each takes element i into totals[i], as a reduction down columns does. A NaN stays.
  using Across = void (*)(double* totals, const T* in, int64_t count);
  Across sum_across, max_across, min_across;
};

// A vector times a matrix, which is read once and in its own dtype. The matrix is `lines` runs of
// `length` elements, `stride` elements apart. `x` and `y` are f64 if the matrix is, and else f32.
struct ProductLoops {
  using Loop = void (*)(void* y, const void* x, const void* matrix, int64_t stride, int64_t lines,
                        int64_t length);
  Loop add_dots;   // y[i] += dot(x, line i)
  Loop add_lines;  // y += x[i] * line i
};

struct HalfLoops {
  void (*widen)(float* out, const uint16_t* in, int64_t count);
  void (*narrow)(uint16_t* out, const float* in, int64_t count);  // To nearest even.
};

// Weights of a byte each, of which each `group` share a zero, a scale and a shift.
struct Codes {
  const uint8_t* bytes;
  bool are_signed;
  int64_t group;
  const float *zeros, *scales, *shifts;
};

// c[i, j] += dot(row i of `a`, row j of `b`), and wraps. `a` is dense, and holds bytes too. The
// rows of `b` are `pitch` apart. `depth` is at most 2^15.
struct ByteDots {
  uint32_t* c;
  const int16_t* a;
  const void* b;
  bool is_signed;  // Whether `b` is.
  int64_t pitch, rows, columns, depth;
};

struct Distribution {
  bool normal;
  double mean, stddev;
  tenon_range_f32 f32;  // These two are for `uniform`.
  tenon_range_f64 f64;
  uint64_t low, choices;  // For integers. No choices stand for 2^64.
};

// Gives the elements of whole Philox blocks, from block `counter` on.
template <class T>
using RandomLoop = void (*)(T* out, const Distribution& distribution, uint64_t seed,
                            uint64_t counter, int64_t blocks);

struct VectorLoops {
  const char* target;  // "AVX2"
  // Null where a plain loop does as well.
  ElementLoop (*f32_element_loop)(std::string_view function);
  // The same on inputs and a result that are stored as bf16. Most functions have none.
  ElementLoop (*bf16_element_loop)(std::string_view function);
  HalfLoops f16;
  HalfLoops bf16;
  RowLoops<float> f32_rows;
  RowLoops<double> f64_rows;
  RandomLoop<float> f32_random;
  RandomLoop<double> f64_random;
  RandomLoop<int64_t> i64_random;                                 // One from each block.
  ProductLoops (*products)(tenon_dtype matrix);                   // Of any float dtype.
  void (*decode)(float* out, const Codes& codes, int64_t count);  // (code - zero) * scale + shift
  // Gives a byte to each of `count` codes in a row of quantized_matmul's tiles, and to the rest of
  // their last 32. `first` starts a tile.
  void (*unpack_tiles)(uint8_t* out, const tenon_tensor& tiles, int64_t row, int64_t first,
                       int64_t count);
  void (*add_byte_dots)(const ByteDots& dots);
  PanelLoops panels;
  TapLoops taps;

  template <class T>
  const RowLoops<T>& rows() const {
    if constexpr (std::is_same_v<T, float>) {
      return f32_rows;
    } else {
      return f64_rows;
    }
  }
};

// For the best instruction set that Highway finds.
const VectorLoops& vector_loops();

// For each one that is compiled in and that this CPU can run, the best first.
std::vector<const VectorLoops*> runnable_vector_loops();

}  // namespace tenon::host
