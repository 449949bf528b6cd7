// A call of `matmul` or `scaled_matmul` in the terms of a BLAS: column-major matrices with leading
// dimensions, and one strided batch.
#pragma once

#include <tenon/kernel.h>

#include <cstdint>
#include <optional>

namespace tenon::plugin {

// d = op(a) * op(b) + c. Row-major operands come out as the transposed product, so `a` may stand
// for either argument.
struct Gemm {
  struct Matrix {
    uint32_t arg = 0;  // Its place among the call's arguments.
    tenon_dtype dtype = TENON_NO_DTYPE;
    bool transposed = false;  // Whether op() transposes it. Never for `c` or `d`.
    int64_t rows = 0;         // As stored.
    int64_t columns = 0;
    int64_t leading = 0;       // In elements.
    int64_t batch_stride = 0;  // In elements.
    uint32_t alignment = 0;    // Of every column, in bytes, up to 16.
  };

  enum class Bias {
    kNone,
    kVector,  // `c` is one dense column, added to every column of every batch.
    kMatrix,
  };

  tenon_dtype sum_dtype() const {
    return d.dtype == TENON_F64 || d.dtype == TENON_I32 ? d.dtype : tenon_dtype{TENON_F32};
  }

  Matrix a, b, c, d;  // `c` has the dtype of `d`.
  // Each is one number, or a dense column: with a factor for each row of `d`, or for each column.
  std::optional<Matrix> a_scale, b_scale;
  Bias bias = Bias::kNone;
  int64_t batches = 1;
};

// These depend only on the call's signature. They throw TENON_DECLINED, with the reason, if no one
// BLAS call can do it.
Gemm describe_gemm(const tenon_call& call);
Gemm describe_scaled_gemm(const tenon_call& call);

inline void* address_of(const Gemm::Matrix& matrix, const tenon_call& call) {
  return call.args[matrix.arg].as.tensor->address;
}

}  // namespace tenon::plugin
