#include "plugins/common/gemm.hpp"

#include <array>
#include <limits>
#include <optional>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::plugin {
namespace {

enum Arg : uint32_t { kOut, kA, kB, kBias, kTensorArgs };

constexpr int64_t kMostSize = std::numeric_limits<int32_t>::max();
constexpr int64_t kMostBatches = 65535;  // Libraries put the batch on a short axis of the grid.
constexpr int64_t kMostAlignment = 16;   // All that a signature tells.
// Kernels find a column within a tile by 32-bit arithmetic. So in a matrix of 2 GiB or more, the
// columns may be only so many bytes apart.
constexpr int64_t kMostPitchOfLarge = int64_t{1} << 22;

using Tensors = std::array<const tenon_tensor*, kTensorArgs>;
using Axis = Loops<kTensorArgs>::Axis;

// The loops of a product, with each tensor's stride along them.
struct Product {
  Axis batch, m, n, k;
};

[[noreturn]] void decline(const char* reason) { throw Error(TENON_DECLINED, reason); }

// One of the axes of `out`, which the bias and those of `a` and `b` that have it follow.
Axis output_axis(const Tensors& tensors, uint32_t axis) {
  const uint32_t rank = tensors[kOut]->rank;
  Axis result{tensors[kOut]->shape[axis]};
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) result.strides[i] = broadcast_stride(*tensors[i], rank, axis);
  }
  if (axis == rank - 1) result.strides[kA] = 0;
  if (axis == rank - 2) result.strides[kB] = 0;
  return result;
}

// With `fold`, batches that share `b` become further rows, as in a linear layer.
std::optional<Product> find_loops(const Tensors& tensors, bool fold) {
  const uint32_t rank = tensors[kOut]->rank;
  const tenon_tensor& a = *tensors[kA];
  const tenon_tensor& b = *tensors[kB];
  Product product{
      .m = output_axis(tensors, rank - 2),
      .n = output_axis(tensors, rank - 1),
      .k = {a.shape[a.rank - 1], {0, a.strides[a.rank - 1], b.strides[b.rank - 2], 0}},
  };
  Loops<kTensorArgs> loops;
  for (uint32_t axis = 0; axis + 2 < rank; ++axis) loops.add(output_axis(tensors, axis));
  loops.sort();
  if (fold) {
    loops.add(product.m);
    product.m = loops.merge().pop();
    if (product.m.strides[kB] != 0) return std::nullopt;
  }
  product.batch = loops.merge().pop();
  if (loops.rank != 0) return std::nullopt;
  return product;
}

uint32_t alignment_of(const tenon_tensor& tensor, int64_t leading, int64_t batch_stride) {
  const auto steps = static_cast<uint64_t>((leading | batch_stride) * element_bytes(tensor.dtype));
  const uint64_t bits = reinterpret_cast<uintptr_t>(tensor.address) | steps | kMostAlignment;
  return static_cast<uint32_t>(bits & (~bits + 1));
}

// The matrix of `arg` whose columns run along `inner`, if they are dense and apart.
std::optional<Gemm::Matrix> stored_as(const Tensors& tensors, Arg arg, const Axis& inner,
                                      const Axis& outer, const Axis& batch) {
  if (inner.size > 1 && inner.strides[arg] != 1) return std::nullopt;
  // A single column may claim any leading dimension, and the fast kernels want an aligned one.
  const int64_t padded = (inner.size + kMostAlignment - 1) / kMostAlignment * kMostAlignment;
  const int64_t leading = outer.size == 1 ? padded : outer.strides[arg];
  if (leading < inner.size || leading > kMostSize || outer.size > kMostSize) return std::nullopt;
  const int64_t pitch = leading * element_bytes(tensors[arg]->dtype);
  if (pitch > kMostPitchOfLarge && outer.size > kMostSize / pitch) return std::nullopt;
  if (batch.strides[arg] < 0 || batch.size > kMostBatches) return std::nullopt;
  return Gemm::Matrix{
      .arg = arg,
      .dtype = tensors[arg]->dtype,
      .rows = inner.size,
      .columns = outer.size,
      .leading = leading,
      .batch_stride = batch.strides[arg],
      .alignment = alignment_of(*tensors[arg], leading, batch.strides[arg]),
  };
}

// Where both layouts fit, as for a vector, the one with long columns is faster.
std::optional<Gemm::Matrix> factor(const Tensors& tensors, Arg arg, const Axis& rows,
                                   const Axis& columns, const Axis& batch) {
  const auto plain = stored_as(tensors, arg, rows, columns, batch);
  auto transposed = stored_as(tensors, arg, columns, rows, batch);
  if (!transposed || (plain && rows.size >= columns.size)) return plain;
  transposed->transposed = true;
  return transposed;
}

// With `swap`, the product is transposed: the columns of `d` are the rows of `out`.
std::optional<Gemm> arrange(const Tensors& tensors, const Product& product, bool swap) {
  const Axis& rows = swap ? product.n : product.m;
  const Axis& columns = swap ? product.m : product.n;
  const auto d = stored_as(tensors, kOut, rows, columns, product.batch);
  const auto a = factor(tensors, swap ? kB : kA, rows, product.k, product.batch);
  const auto b = factor(tensors, swap ? kA : kB, product.k, columns, product.batch);
  if (!d || !a || !b) return std::nullopt;
  Gemm gemm{.a = *a, .b = *b, .d = *d, .batches = product.batch.size};
  if (tensors[kBias] == nullptr) return gemm;

  const bool vector = columns.strides[kBias] == 0 && product.batch.strides[kBias] == 0;
  const auto c = stored_as(tensors, kBias, rows, vector ? Axis{} : columns, product.batch);
  if (!c) return std::nullopt;
  gemm.c = *c;
  gemm.bias = vector ? Gemm::Bias::kVector : Gemm::Bias::kMatrix;
  return gemm;
}

const tenon_tensor* tensor_at(const tenon_call& call, uint32_t arg) {
  return call.args[arg].kind == TENON_ARG_TENSOR ? call.args[arg].as.tensor : nullptr;
}

Gemm describe_product(const tenon_call& call, uint32_t bias) {
  const Tensors tensors = {tensor_at(call, kOut), tensor_at(call, kA), tensor_at(call, kB),
                           tensor_at(call, bias)};
  const tenon_tensor& a = *tensors[kA];
  if (a.shape[a.rank - 1] == 0) decline("k is 0");
  if (tensors[kBias] != nullptr && tensors[kBias]->dtype != tensors[kOut]->dtype) {
    decline("the bias has another dtype than the result");
  }
  for (const bool fold : {true, false}) {
    const std::optional<Product> product = find_loops(tensors, fold);
    if (!product) continue;
    const bool swap_first = product->n.size > 1;
    for (const bool swap : {swap_first, !swap_first}) {
      std::optional<Gemm> gemm = arrange(tensors, *product, swap);
      if (!gemm) continue;
      gemm->c.arg = bias;
      return *gemm;
    }
  }
  decline(
      "the strides are not those of one batch of up to 65535 row-major or column-major matrices");
}

// That of scaled_matmul's argument `factor`, which runs along the same axis of `out`.
std::optional<Gemm::Matrix> scale_of(const tenon_call& call, uint32_t factor) {
  const uint32_t arg = factor + 2;
  const tenon_tensor* scale = tensor_at(call, arg);
  if (scale == nullptr) return std::nullopt;
  const uint32_t axis = factor - kA;
  const int64_t stride = broadcast_stride(*scale, 2, axis);
  if (stride != 0 && stride != 1) decline("a scale is not dense");
  return Gemm::Matrix{.arg = arg,
                      .dtype = scale->dtype,
                      .rows = stride == 0 ? 1 : tensor_at(call, kOut)->shape[axis],
                      .columns = 1,
                      .alignment = alignment_of(*scale, 0, 0)};
}

}  // namespace

Gemm describe_gemm(const tenon_call& call) {
  if (!is_float(tensor_at(call, kA)->dtype)) decline("the operands are not floats");
  return describe_product(call, kBias);
}

Gemm describe_scaled_gemm(const tenon_call& call) {
  constexpr uint32_t kBiasAfterScales = 5;
  Gemm gemm = describe_product(call, kBiasAfterScales);
  gemm.a_scale = scale_of(call, gemm.a.arg);
  gemm.b_scale = scale_of(call, gemm.b.arg);
  return gemm;
}

}  // namespace tenon::plugin
