// Functions of one vector. Highway's own are right only on ordinary inputs: these add the edges.
// vector_loops.cpp includes this file once for each target.
#if defined(TENON_HOST_VECTOR_MATH_INL_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_HOST_VECTOR_MATH_INL_
#undef TENON_HOST_VECTOR_MATH_INL_
#else
#define TENON_HOST_VECTOR_MATH_INL_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>
#include <tenon/helpers/dtype.hpp>

#include <cmath>
#include <limits>
#include <numbers>

#include "vector_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::host::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's own f16 conversions are right only where they are one instruction.
inline constexpr bool kHasF16Instructions = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX2;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Loads elements of type `Stored`, as the lanes of `d`.
template <class Stored, class D>
HWY_INLINE hn::Vec<D> load(D d, const void* from) {
  const hn::Rebind<uint16_t, D> d16;
  const hn::Rebind<uint32_t, D> d32;
  if constexpr (!kIsHalf<Stored>) {
    return hn::LoadU(d, static_cast<const Stored*>(from));
  } else {
    const auto narrow = hn::LoadU(d16, static_cast<const uint16_t*>(from));
    if constexpr (std::is_same_v<Stored, BF16>) {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(d32, narrow)));
    } else if constexpr (kHasF16Instructions) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), narrow));
    } else {
      const hn::RebindToSigned<D> di;
      const auto wide = hn::PromoteTo(di, narrow);
      const auto magnitude = wide & hn::Set(di, 0x7fff);
      const auto shifted = hn::ShiftLeft<13>(magnitude);
      const auto subnormal = hn::BitCast(di, hn::ConvertTo(d, magnitude) * hn::Set(d, 0x1p-24F));
      auto bits = shifted + hn::Set(di, (127 - 15) << 23);
      bits = hn::IfThenElse(magnitude < hn::Set(di, 0x400), subnormal, bits);
      bits = hn::IfThenElse(magnitude > hn::Set(di, 0x7bff), bits | hn::Set(di, 0xff << 23), bits);
      return hn::BitCast(d, bits | hn::ShiftLeft<31>(hn::ShiftRight<15>(wide)));
    }
  }
}

// Drops the low `Bits` bits of values that are not negative, to nearest even.
template <int Bits, class D>
HWY_INLINE hn::Vec<D> round_away(D d, hn::Vec<D> bits) {
  const auto odd = hn::ShiftRight<Bits>(bits) & hn::Set(d, 1);
  return hn::ShiftRight<Bits>(bits + odd + hn::Set(d, (1 << (Bits - 1)) - 1));
}

template <class Half, class D>
HWY_INLINE void store_half(D d, hn::Vec<D> x, uint16_t* to) {
  const hn::Rebind<uint16_t, D> d16;
  if constexpr (std::is_same_v<Half, F16> && kHasF16Instructions) {
    hn::StoreU(hn::BitCast(d16, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x)), d16, to);
  } else {
    const hn::RebindToSigned<D> di;
    const auto magnitude = hn::BitCast(di, hn::Abs(x));
    const auto infinity = hn::Set(di, 0xff << 23);
    auto bits = hn::Min(magnitude, infinity);
    if constexpr (std::is_same_v<Half, BF16>) {
      bits = round_away<16>(di, bits);
    } else {
      // The floats just above 0.5 are as far apart as f16's subnormals, so this addition rounds.
      const auto one_half = hn::Set(d, 0.5F);
      const auto subnormal = hn::BitCast(di, hn::Abs(x) + one_half) - hn::BitCast(di, one_half);
      const auto normal = round_away<13>(di, bits) - hn::Set(di, (127 - 15) << 10);
      bits = hn::IfThenElse(magnitude < hn::Set(di, (127 - 14) << 23), subnormal,
                            hn::Min(normal, hn::Set(di, F16::kInfinity)));
    }
    bits = bits | (hn::ShiftRight<16>(hn::BitCast(di, x)) & hn::Set(di, 0x8000));
    bits = hn::IfThenElse(magnitude > infinity, hn::Set(di, 0x7fff), bits);
    hn::StoreU(hn::DemoteTo(d16, bits), d16, to);
  }
}

// The coefficients start from the highest power.
template <class D, size_t Count>
HWY_INLINE hn::Vec<D> polynomial(D d, hn::Vec<D> x, const float (&coefficients)[Count]) {
  auto result = hn::Set(d, coefficients[0]);
  for (size_t i = 1; i < Count; ++i) result = hn::MulAdd(result, x, hn::Set(d, coefficients[i]));
  return result;
}

// `result` in the lanes that are `ordinary`, and libm's `function` of the operands in the others.
template <class D, class Function, class... Second>
HWY_INLINE hn::Vec<D> or_libm(D d, hn::Mask<D> ordinary, hn::Vec<D> result, Function function,
                              hn::Vec<D> first, Second... second) {
  if (hn::AllTrue(d, ordinary)) return result;
  float lanes[hn::MaxLanes(D())];
  [[maybe_unused]] float others[hn::MaxLanes(D())];
  hn::StoreU(first, d, lanes);
  (hn::StoreU(second, d, others), ...);
  for (size_t i = 0; i < std::size(lanes); ++i) {
    if constexpr (sizeof...(second) == 0) {
      lanes[i] = function(lanes[i]);
    } else {
      lanes[i] = function(lanes[i], others[i]);
    }
  }
  return hn::IfThenElse(ordinary, result, hn::LoadU(d, lanes));
}

// Cubes are in gelu as models write it out, and squares and first powers in gradients.
template <class D>
HWY_INLINE hn::Vec<D> pow(D d, hn::Vec<D> x, hn::Vec<D> y) {
  const auto one = hn::Set(d, 1);
  const auto is_cube = y == hn::Set(d, 3), has_square = hn::Or(is_cube, y == hn::Set(d, 2));
  const auto product = x * hn::IfThenElse(has_square, x, one) * hn::IfThenElse(is_cube, x, one);
  return or_libm(d, hn::Or(has_square, y == one), product, powf, x, y);
}

// For f64, only up to x = 706.
template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  constexpr hn::TFromD<D> kLimit = sizeof(hn::TFromD<D>) == 4 ? 104 : 1000;
  const auto nan = hn::IsNaN(x);
  const auto bounded = hn::Clamp(hn::IfThenZeroElse(nan, x), hn::Set(d, -kLimit - 1),  //
                                 hn::Set(d, kLimit));
  return hn::IfThenElse(nan, x, hn::Exp(d, bounded));
}

template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  const auto ordinary = hn::And(x > hn::Zero(d), x < hn::Set(d, kInfinity));
  auto edge = hn::IfThenElse(x < hn::Zero(d), hn::NaN(d), x);
  edge = hn::IfThenElse(x == hn::Zero(d), hn::Set(d, -kInfinity), edge);
  return hn::IfThenElse(ordinary, hn::Log(d, hn::IfThenElse(ordinary, x, hn::Set(d, 1))), edge);
}

template <class D>
HWY_INLINE hn::Vec<D> log1p(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  const auto sum = one + x;
  const auto ordinary = hn::And(sum > hn::Zero(d), sum < hn::Set(d, kInfinity));
  return hn::IfThenElse(sum == one, x,
                        log(d, sum) - hn::IfThenElseZero(ordinary, (sum - one - x) / sum));
}

template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  const auto nan = hn::IsNaN(x);
  return hn::IfThenElse(nan, x, hn::Tanh(d, hn::IfThenZeroElse(nan, x)));
}

template <bool kCosine, class D>
HWY_INLINE hn::Vec<D> sine_or_cosine(D d, hn::Vec<D> x) {
  constexpr float kLimit = 39000;  // Of Highway's range reduction. Past it, libm takes over.
  const auto ordinary = hn::Abs(x) < hn::Set(d, kLimit);
  const auto angle = hn::IfThenElseZero(ordinary, x);
  const auto result =  // Highway's Sin loses the sign of -0.
      kCosine ? hn::Cos(d, angle) : hn::IfThenElse(x == hn::Zero(d), x, hn::Sin(d, angle));
  return or_libm(d, ordinary, result, kCosine ? cosf : sinf, x);
}

template <class D>
HWY_INLINE hn::Vec<D> exp2(D d, hn::Vec<D> x) {
  const hn::RebindToSigned<D> di;
  const auto ordinary = hn::Abs(x) < hn::Set(d, 125);
  const auto exponent = hn::IfThenElseZero(ordinary, x);
  const auto whole = hn::Round(exponent);
  const auto power = hn::BitCast(d, hn::ShiftLeft<23>(hn::ConvertTo(di, whole) + hn::Set(di, 127)));
  const auto rest = hn::Exp(d, (exponent - whole) * hn::Set(d, std::numbers::ln2_v<float>));
  return or_libm(d, ordinary, power * rest, exp2f, x);
}

template <class D>
HWY_INLINE hn::Vec<D> expm1(D d, hn::Vec<D> x) {
  const auto nan = hn::IsNaN(x);
  const auto bounded = hn::Clamp(hn::IfThenZeroElse(nan, x), hn::Set(d, -100), hn::Set(d, 100));
  return hn::IfThenElse(nan, x, hn::CopySign(hn::Expm1(d, bounded), x));
}

// libm takes what is near a power of the base, as that must give a whole number.
template <class D>
HWY_INLINE hn::Vec<D> log_to_base(D d, hn::Vec<D> x, float log_of_e, float (*exact)(float)) {
  const auto result = log(d, x) * hn::Set(d, log_of_e);
  return or_libm(d, hn::Abs(result - hn::Round(result)) > hn::Set(d, 1e-4F), result, exact, x);
}

template <class D>
HWY_INLINE hn::Vec<D> hypot(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const auto squares = hn::MulAdd(a, a, b * b);
  const auto ordinary = hn::And(squares > hn::Set(d, 1e-30F), squares < hn::Set(d, kInfinity));
  return or_libm(d, ordinary, hn::Sqrt(squares), hypotf, a, b);
}

// A fused product leaves the rest exact, so the quotient was right if the rest is in its range.
template <class D>
HWY_INLINE hn::Vec<D> fmod(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const auto divisor = hn::Abs(b);
  const auto rest = hn::NegMulAdd(hn::Floor(hn::Abs(a) / divisor), divisor, hn::Abs(a));
  const auto in_range = hn::And(rest >= hn::Zero(d), rest < divisor);
  return or_libm(d, HWY_NATIVE_FMA ? in_range : hn::FirstN(d, 0), hn::CopySign(rest, a), fmodf, a,
                 b);
}

template <class D>
HWY_INLINE hn::Vec<D> atan2(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const auto angle = hn::Atan(d, a / hn::Abs(b));
  const auto mirrored = hn::CopySign(hn::Set(d, std::numbers::pi_v<float>), a) - angle;
  return or_libm(d, hn::Not(hn::IsNaN(angle)), hn::IfThenElse(b < hn::Zero(d), mirrored, angle),
                 atan2f, a, b);
}

template <class D>
HWY_INLINE hn::Vec<D> sinh(D d, hn::Vec<D> x) {
  const auto ordinary = hn::Abs(x) < hn::Set(d, 88);
  return or_libm(d, ordinary, hn::Sinh(d, hn::IfThenElseZero(ordinary, x)), sinhf, x);
}

template <class D>
HWY_INLINE hn::Vec<D> cosh(D d, hn::Vec<D> x) {
  const auto half = hn::Set(d, 0.5F);
  const auto power = exp(d, hn::Abs(x));
  return or_libm(d, hn::Abs(x) < hn::Set(d, 88), hn::MulAdd(half, power, half / power), coshf, x);
}

template <class D>
HWY_INLINE hn::Vec<D> asinh(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::IsFinite(x), hn::Asinh(d, x), x);
}

template <class D>
HWY_INLINE hn::Vec<D> acosh(D d, hn::Vec<D> x) {
  return hn::IfThenElse(x < hn::Set(d, 1), hn::NaN(d),
                        hn::IfThenElse(hn::IsFinite(x), hn::Acosh(d, x), x));
}

template <class D>
HWY_INLINE hn::Vec<D> atanh(D d, hn::Vec<D> x) {
  const auto size = hn::Abs(x);
  return hn::CopySign(log1p(d, (size + size) / (hn::Set(d, 1) - size)) * hn::Set(d, 0.5F), x);
}

// x * sigmoid(gate)
template <class D>
HWY_INLINE hn::Vec<D> gated(D d, hn::Vec<D> x, hn::Vec<D> gate) {
  return x / (hn::Set(d, 1) + exp(d, hn::Neg(gate)));
}

// erfc(z) for z >= 0, given z^2 too. With t = 2 / (2 + z), the polynomial is a least-squares fit of
// erfc(z) * exp(z^2) / t, within a relative 3e-8 up to z = 10.1, where erfc leaves f32.
template <class D>
HWY_INLINE hn::Vec<D> erfc(D d, hn::Vec<D> z, hn::Vec<D> square) {
  constexpr float kFit[] = {0.0132312181F, -0.127993547F, 0.439076603F, -0.682184964F,
                            0.430225711F,  -0.102494094F, 0.226771442F, 0.238425527F,
                            0.282878459F,  0.282063628F};
  const auto t = hn::Set(d, 2) / (hn::Set(d, 2) + z);
  return exp(d, hn::Neg(square)) * (t * polynomial(d, t, kFit));
}

template <class D>
HWY_INLINE hn::Vec<D> erf(D d, hn::Vec<D> x) {
  // erf(x) / x in x^2, within a relative 2e-9 up to 1. There 1 - erfc(x) would cancel.
  constexpr float kFit[] = {7.84725912e-05F, -0.000800818932F, 0.00518809889F, -0.0268536911F,
                            0.112835822F,    -0.376126256F,    1.12837917F};
  const auto one = hn::Set(d, 1);
  const auto square = x * x;
  return hn::IfThenElse(square < one, x * polynomial(d, square, kFit),
                        hn::CopySign(one - erfc(d, hn::Abs(x), square), x));
}

// The square is taken in two parts, of which the greater is exact.
template <class D>
HWY_INLINE hn::Vec<D> erfc(D d, hn::Vec<D> x) {
  const auto z = hn::IfThenElse(hn::Abs(x) > hn::Set(d, 11), hn::Set(d, 11), hn::Abs(x));
  const auto head = hn::And(z, hn::BitCast(d, hn::Set(hn::RebindToSigned<D>(), -4096)));
  const auto tail = erfc(d, z, head * head) * exp(d, (head - z) * (head + z));
  const auto result = hn::IfThenElse(x < hn::Zero(d), hn::Set(d, 2) - tail, tail);
  return hn::IfThenElse(z < hn::Set(d, 0x1p-26F), hn::Set(d, 1), result);
}

// With w = -log(1 - x^2), the polynomials are least-squares fits of erfinv(x) / x within a relative
// 3e-8: in w - 2 up to w = 4, and in sqrt(w) - 3 up to w = 16, beyond which f32 has only 1.
template <class D>
HWY_INLINE hn::Vec<D> erfinv(D d, hn::Vec<D> x) {
  constexpr float kMiddle[] = {6.89969633e-08F, 2.16152275e-07F, -4.88942237e-06F,
                               7.86828874e-06F, 0.000215989593F, -0.0016924572F,
                               -0.00196819116F, 0.249768159F,    1.37721522F};
  constexpr float kTail[] = {0.000124649737F, -0.000321545309F, -6.23114576e-05F, 0.00149682896F,
                             -0.00359848853F, 0.00568390418F,   -0.00763636655F,  0.00944544474F,
                             1.00167488F,     2.8329768F};
  const auto one = hn::Set(d, 1);
  const auto w = hn::Neg(log(d, (one - x) * (one + x)));
  const auto is_tail = w > hn::Set(d, 4);
  auto ratio = polynomial(d, w - hn::Set(d, 2), kMiddle);
  if (!hn::AllFalse(d, is_tail)) {
    ratio = hn::IfThenElse(is_tail, polynomial(d, hn::Sqrt(w) - hn::Set(d, 3), kTail), ratio);
  }
  return x * ratio;
}

// Twice the share of a normal distribution that lies below x.
template <class D>
HWY_INLINE hn::Vec<D> twice_normal_share(D d, hn::Vec<D> x) {
  const auto half = x * hn::Set(d, 0.5F);
  const auto tail = erfc(d, hn::Abs(half) * hn::Set(d, std::numbers::sqrt2_v<float>), half * x);
  return hn::IfThenElse(x < hn::Zero(d), tail, hn::Set(d, 2) - tail);
}

template <class D>
HWY_INLINE hn::Vec<D> gelu(D d, hn::Vec<D> x) {
  return x * hn::Set(d, 0.5F) * twice_normal_share(d, x);
}

template <class D>
HWY_INLINE hn::Vec<D> gelu_slope(D d, hn::Vec<D> x) {
  const auto half = hn::Set(d, 0.5F);
  const auto density = exp(d, hn::Neg(x * half * x)) * hn::Set(d, 0.39894228F);
  return hn::MulAdd(x, density, half * twice_normal_share(d, x));
}

inline constexpr double kGeluScale = 1.5957691216057308;  // 2 * sqrt(2 / pi)
inline constexpr double kGeluCubic = kGeluScale * 0.044715;
inline constexpr float kGeluGate[] = {static_cast<float>(kGeluCubic),
                                      static_cast<float>(kGeluScale)};

template <class D>
HWY_INLINE hn::Vec<D> gelu_tanh(D d, hn::Vec<D> x) {
  return gated(d, x, x * polynomial(d, x * x, kGeluGate));
}

// The slope of x * sigmoid(u), where `growth` is x times the slope of u.
template <class D>
HWY_INLINE hn::Vec<D> gated_slope(D d, hn::Vec<D> u, hn::Vec<D> growth) {
  const auto one = hn::Set(d, 1);
  const auto gate = gated(d, one, u);
  return gate * hn::MulAdd(growth, one - gate, one);
}

template <class D>
HWY_INLINE hn::Vec<D> gelu_tanh_slope(D d, hn::Vec<D> given) {
  constexpr float kGrowth[] = {static_cast<float>(3 * kGeluCubic), kGeluGate[1]};
  const auto settled = hn::Set(d, 40);  // Beyond that, x^3 may overflow.
  const auto x = hn::IfThenElse(hn::Abs(given) > settled, hn::CopySign(settled, given), given);
  return gated_slope(d, x * polynomial(d, x * x, kGeluGate), x * polynomial(d, x * x, kGrowth));
}

}  // namespace tenon::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
