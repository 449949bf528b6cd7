// Products of 8-bit integers, of fp8, and with weights of 4 or 8 bits.
#include "quantized.hpp"

#include <ATen/BlasBackend.h>
#include <ATen/ops/stack.h>
#include <tenon/helpers/dtype.hpp>

#include <cmath>

#include "call.hpp"
#include "call_options.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

bool has_fp8(const Tensor& tensor) { return is_fp8(dtype_of(tensor.scalar_type())); }

// Those that Tenon casts to and from fp8 directly.
bool has_narrow_floats(const Tensor& tensor) {
  return at::isReducedFloatingType(tensor.scalar_type()) ? !has_fp8(tensor)
                                                         : tensor.scalar_type() == at::kFloat;
}

Tensor integer_product(Call& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  require(a.dim() == 2 && b.dim() == 2);
  Tensor out = call.result({a.size(0), b.size(1)}, at::kInt);
  run(op<"scaled_matmul">(), {output(out), a, b});
  return out;
}

// Only a result in fp8 is scaled once more. It saturates, as on CUDA.
Tensor scaled_product(Call& call, const Tensor& a_scale, const Tensor& b_scale, const IValue& bias,
                      const Tensor& result_scale, const IValue& dtype) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  require(a.dim() == 2 && b.dim() == 2);
  const ScalarType type = dtype.toOptional<ScalarType>().value_or(
      (call.destination() != nullptr ? *call.destination() : a).scalar_type());
  Tensor out = call.result({a.size(0), b.size(1)}, type);
  const Tensor wide = has_fp8(out) ? new_tensor(out.sizes(), at::kFloat) : out;
  const auto scale = [](const Tensor& given) {
    return given.numel() == 1 ? given.reshape({}) : given;
  };
  const OptionsScope precision(coarse_sums_option());
  run(op<"scaled_matmul">(),
      {output(wide), a, b, scale(a_scale), scale(b_scale), bias, wide.scalar_type()});
  if (has_fp8(out)) {
    run(op<"cast_fp8">(),
        {output(out), result_scale.defined() ? wide.mul_(scale(result_scale)) : wide, type, true});
  }
  return out;
}

Tensor scaled_by_shapes(Call& call) {
  enum { kAScale = 2, kBScale, kBias, kResultScale, kDtype };
  return scaled_product(call, call.tensor(kAScale), call.tensor(kBScale), call[kBias],
                        optional_tensor(call[kResultScale]), call[kDtype]);
}

Tensor scaled_by_recipes(Call& call) {
  enum { kAScale = 2, kBScale = 5, kBias = 8, kDtype, kContraction };
  // A list of recipes follows each list of scales.
  const auto scale = [&](size_t list) {
    const c10::DimVector recipes = call[list + 1].toDimVector();
    require(call[list].toListRef().size() == 1 && recipes.size() == 1 &&
                recipes[0] <= static_cast<int64_t>(at::blas::ScalingType::RowWise),
            "its scales are by blocks");
    return call[list].toListRef()[0].toTensor();
  };
  require(call[kContraction].toListRef().empty());
  return scaled_product(call, scale(kAScale), scale(kBScale), call[kBias], {}, call[kDtype]);
}

Tensor product_with_bytes(Call& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& codes = call.tensor(1);
  require(a.dim() == 2 && codes.dim() == 2 && a.size(1) == codes.size(1) &&
          codes.scalar_type() == at::kChar && call.tensor(2).dim() == 1);
  Tensor out = call.result({a.size(0), codes.size(0)}, a.scalar_type());
  run(op<"quantized_matmul">(), {output(out), a, codes, call.tensor(2).unsqueeze(1)});
  return out;
}

// The CPU has neither of the next two, so they word their own errors. The packed weights are the
// tiles of quantized_matmul, and so have the bits that they have on an NVIDIA GPU.
Tensor pack_nibbles(Call& call) {
  const Tensor& pairs = call.tensor(0);
  const int64_t tiles = call[1].toInt();
  TORCH_CHECK(pairs.dim() == 2 && pairs.scalar_type() == at::kByte,
              "_convert_weight_to_int4pack: expected a matrix of uint8, given ", pairs.dtype(),
              pairs.sizes());
  TORCH_CHECK(tiles == 2 || tiles == 4 || tiles == 8,
              "_convert_weight_to_int4pack: expected 2, 4 or 8 inner tiles, given ", tiles);
  const int64_t down = (pairs.size(0) + 7) / 8;
  const int64_t across = (pairs.size(1) + 8 * tiles - 1) / (8 * tiles);
  const Tensor rows = new_tensor({8 * down, across * 8 * tiles}, at::kByte).zero_();
  rows.narrow(0, 0, pairs.size(0)).narrow(1, 0, pairs.size(1)).copy_(pairs);
  // Within a row, the axes are: tile, word, byte of a half, nibble, lane, half of the word.
  const Tensor codes = at::stack({rows.floor_divide(16), rows.remainder(16)}, -1)
                           .view({down, 8, across, tiles / 2, 2, 2, 4, 2});
  const Tensor bytes = codes.select(5, 0).add(codes.select(5, 1), 16);
  return bytes.permute({0, 2, 1, 5, 3, 6, 4}).reshape({down, across, 32, 2 * tiles}).view(at::kInt);
}

Tensor product_with_nibbles(Call& call) {
  enum { kInput, kPacked, kGroup, kScalesAndShifts };
  const Tensor& a = call.tensor(kInput);
  const Tensor& packed = call.tensor(kPacked);
  const Tensor& both = call.tensor(kScalesAndShifts);
  TORCH_CHECK(a.dim() == 2 && packed.dim() == 4 && packed.scalar_type() == at::kInt &&
                  both.dim() == 3 && both.size(2) == 2 && (both.size(1) + 7) / 8 == packed.size(0),
              "_weight_int4pack_mm: expected a matrix, int32 weights [n / 8, ...] of 4 dimensions "
              "and scales [groups, n, 2], given ",
              a.sizes(), ", ", packed.dtype(), packed.sizes(), " and ", both.sizes());
  Tensor out = call.result({a.size(0), both.size(1)}, a.scalar_type());
  run(op<"quantized_matmul">(), {output(out),
                                 a,
                                 packed,
                                 both.select(2, 0).t(),
                                 {},
                                 both.select(2, 1).t(),
                                 {},
                                 int64_t{4},
                                 call[kGroup].toInt()});
  return out;
}

constexpr Mapping kQuantizedRows[] = {
    {"_int_mm", integer_product},
    {"_scaled_mm", scaled_by_shapes},
    {"_scaled_mm_v2", scaled_by_recipes},
    {"_weight_int8pack_mm", product_with_bytes},
    {"_convert_weight_to_int4pack", pack_nibbles},
    {"_weight_int4pack_mm", product_with_nibbles},
};

const Table quantized_table(kQuantizedRows);

}  // namespace

bool casts_fp8(const Tensor& to, const Tensor& from) {
  const auto suits = [](const Tensor& t) {
    return has_fp8(t) || is_standard(dtype_of(t.scalar_type()));
  };
  return to.dtype() != from.dtype() && (has_fp8(to) || has_fp8(from)) && suits(to) && suits(from);
}

// As in PyTorch, other dtypes go through float32.
void cast_fp8(const Tensor& to, const Tensor& from) {
  if (!has_narrow_floats(to) && !has_narrow_floats(from)) {
    to.copy_(from.to(at::kFloat));
    return;
  }
  // Releases of PyTorch differ in this.
  const bool saturates =
      to.scalar_type() == at::kFloat8_e4m3fn && !c10::Float8_e4m3fn(HUGE_VALF).isnan();
  run(op<"cast_fp8">(), {output(to), from, to.scalar_type(), saturates});
}

}  // namespace tenon::bridge
