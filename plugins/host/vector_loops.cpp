#include "vector_loops.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

// Highway compiles the rest of this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::host::HWY_NAMESPACE {
namespace {

template <class T>
using Full = hn::ScalableTag<T>;
template <class T>
using Single = hn::CappedTag<T, 1>;
template <class T>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Full<T>()));

// Calls `step(d, i)` for whole vectors, and then for single lanes.
template <class T, class Step>
HWY_INLINE void each(int64_t count, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(Full<T>(), i);
  for (; i < count; ++i) step(Single<T>(), i);
}

// The sum of `term(d, i)`. Two chains hide the latency of an addition.
template <class T, class Term>
HWY_INLINE T add_up(int64_t count, const Term& term) {
  const Full<T> d;
  auto even = hn::Zero(d);
  auto odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
    even = even + term(d, i);
    odd = odd + term(d, i + kLanes<T>);
  }
  T rest = 0;
  for (; i < count; ++i) rest += hn::GetLane(term(Single<T>(), i));
  return hn::GetLane(hn::SumOfLanes(d, even + odd)) + rest;
}

// ---- The pointwise functions that gain by vector code of their own. ----

template <class Stored, int kInputs, class Function>
void apply(void* out, const void* const* inputs, int64_t count) {
  using Word = std::conditional_t<sizeof(Stored) == 2, uint16_t, float>;
  const auto* x = static_cast<const Word*>(inputs[0]);
  const auto* y = static_cast<const Word*>(inputs[kInputs - 1]);
  auto* to = static_cast<Word*>(out);
  each<float>(count, [=](auto d, int64_t i) HWY_ATTR {
    if constexpr (sizeof(Stored) == 2) {
      store_half<Stored>(d, Function()(d, load<Stored>(d, x + i), load<Stored>(d, y + i)), to + i);
    } else {
      hn::StoreU(Function()(d, hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, to + i);
    }
  });
}

template <class Stored, int kInputs, class Function>
constexpr ElementLoop loop_of(Function /*function*/) {
  return apply<Stored, kInputs, Function>;
}

using NamedLoop = std::pair<std::string_view, ElementLoop>;

ElementLoop loop_named(std::span<const NamedLoop> loops, std::string_view function) {
  const auto found = std::ranges::find(loops, function, &NamedLoop::first);
  return found == loops.end() ? nullptr : found->second;
}

// `result` is of the vector `x`, and of `y` if there are two inputs.
#define LOOP(inputs, result)                                                           \
  loop_of<Stored, inputs>([]([[maybe_unused]] auto d, auto x, [[maybe_unused]] auto y) \
                              __attribute__((always_inline)) HWY_ATTR { return result; })

// Those that models spend the most on.
template <class Stored>
ElementLoop common_element_loop(std::string_view function) {
  static constexpr NamedLoop kLoops[] = {{"add", LOOP(2, x + y)},
                                         {"sub", LOOP(2, x - y)},
                                         {"mul", LOOP(2, (x * y))},
                                         {"silu", LOOP(1, gated(d, x, x))}};
  return loop_named(kLoops, function);
}

ElementLoop f32_element_loop(std::string_view function) {
  using Stored = float;
  static constexpr NamedLoop kLoops[] = {
      {"div", LOOP(2, x / y)},
      {"sqrt", LOOP(1, hn::Sqrt(x))},
      {"rsqrt", LOOP(1, hn::Set(d, 1) / hn::Sqrt(x))},
      {"hypot", LOOP(2, hypot(d, x, y))},
      {"fmod", LOOP(2, fmod(d, x, y))},
      {"pow", LOOP(2, pow(d, x, y))},
      {"exp", LOOP(1, exp(d, x))},
      {"exp2", LOOP(1, exp2(d, x))},
      {"expm1", LOOP(1, expm1(d, x))},
      {"log", LOOP(1, log(d, x))},
      {"log1p", LOOP(1, log1p(d, x))},
      {"log2", LOOP(1, log_to_base(d, x, std::numbers::log2e_v<float>, log2f))},
      {"log10", LOOP(1, log_to_base(d, x, std::numbers::log10e_v<float>, log10f))},
      {"sin", LOOP(1, sine_or_cosine<false>(d, x))},
      {"cos", LOOP(1, sine_or_cosine<true>(d, x))},
      {"tan", LOOP(1, sine_or_cosine<false>(d, x) / sine_or_cosine<true>(d, x))},
      {"asin", LOOP(1, hn::Asin(d, x))},
      {"acos", LOOP(1, hn::Acos(d, x))},
      {"atan", LOOP(1, hn::Atan(d, x))},
      {"atan2", LOOP(2, atan2(d, x, y))},
      {"sinh", LOOP(1, sinh(d, x))},
      {"cosh", LOOP(1, cosh(d, x))},
      {"tanh", LOOP(1, tanh(d, x))},
      {"asinh", LOOP(1, asinh(d, x))},
      {"acosh", LOOP(1, acosh(d, x))},
      {"atanh", LOOP(1, atanh(d, x))},
      {"erf", LOOP(1, erf(d, x))},
      {"erfc", LOOP(1, erfc(d, x))},
      {"erfinv", LOOP(1, erfinv(d, x))},
      {"sigmoid", LOOP(1, gated(d, hn::Set(d, 1), x))},
      {"gelu", LOOP(1, gelu(d, x))},
      {"gelu_tanh", LOOP(1, gelu_tanh(d, x))},
      {"silu_gradient", LOOP(2, (x * gated_slope(d, y, y)))},
      {"gelu_gradient", LOOP(2, (x * gelu_slope(d, y)))},
      {"gelu_tanh_gradient", LOOP(2, (x * gelu_tanh_slope(d, y)))}};
#undef LOOP
  const ElementLoop common = common_element_loop<float>(function);
  return common != nullptr ? common : loop_named(kLoops, function);
}

template <class Half>
void widen(float* out, const uint16_t* in, int64_t count) {
  each<float>(count,
              [=](auto d, int64_t i) HWY_ATTR { hn::StoreU(load<Half>(d, in + i), d, out + i); });
}

template <class Half>
void narrow(uint16_t* out, const float* in, int64_t count) {
  each<float>(count, [=](auto d, int64_t i)
                         HWY_ATTR { store_half<Half>(d, hn::LoadU(d, in + i), out + i); });
}

// ---- Rows. ----

template <class T>
T quick_sum(const T* in, int64_t count) {
  return add_up<T>(count, [=](auto d, int64_t i) HWY_ATTR { return hn::LoadU(d, in + i); });
}

// The lanes of so many vectors, added in pairs.
template <int64_t kVectors>
HWY_INLINE hn::Vec<Full<float>> add_pairs(const float* in) {
  if constexpr (kVectors == 1) {
    return hn::LoadU(Full<float>(), in);
  } else {
    return add_pairs<kVectors / 2>(in) + add_pairs<kVectors / 2>(in + kVectors / 2 * kLanes<float>);
  }
}

double sum_as_doubles(const float* in, int64_t count) {
  return add_up<double>(count, [=](auto d, int64_t i) HWY_ATTR {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, decltype(d)>(), in + i));
  });
}

// Widening is slow, so floats are first added in small trees.
template <class T>
double sum(const T* in, int64_t count) {
  if constexpr (std::is_same_v<T, double>) {
    return quick_sum(in, count);
  } else {
    constexpr int64_t kTree = 8;
    const Full<double> d;
    auto lanes = hn::Zero(d);
    int64_t i = 0;
    for (; i + kTree * kLanes<float> <= count; i += kTree * kLanes<float>) {
      float parts[kLanes<float>];
      hn::StoreU(add_pairs<kTree>(in + i), Full<float>(), parts);
      for (int64_t lane = 0; lane < kLanes<float>; lane += kLanes<double>) {
        lanes =
            lanes + hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, Full<double>>(), parts + lane));
      }
    }
    const double total = hn::GetLane(hn::SumOfLanes(d, lanes)) + sum_as_doubles(in + i, count - i);
    return std::isfinite(total) ? total : sum_as_doubles(in, count);
  }
}

template <class T>
T sum_squares(const T* in, int64_t count) {
  return add_up<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    const auto x = hn::LoadU(d, in + i);
    return x * x;
  });
}

// The largest of kSign * in, times kSign.
template <class T, int kSign>
T extreme(const T* in, int64_t count) {
  const Full<T> d;
  auto best = hn::Set(d, -std::numeric_limits<T>::infinity());
  auto nan = hn::FirstN(d, 0);
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const auto x = hn::LoadU(d, in + i);
    nan = hn::Or(nan, hn::IsNaN(x));
    best = hn::Max(best, kSign < 0 ? hn::Neg(x) : x);
  }
  if (!hn::AllFalse(d, nan)) return std::numeric_limits<T>::quiet_NaN();
  T result = hn::GetLane(hn::MaxOfLanes(d, best));
  for (; i < count; ++i) {
    if (std::isnan(in[i])) return in[i];
    result = std::max(result, kSign * in[i]);
  }
  return kSign * result;
}

template <class T>
T exp_and_sum(T* out, const T* in, T shift, int64_t count) {
  each<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(exp(d, hn::LoadU(d, in + i) - hn::Set(d, shift)), d, out + i);
  });
  return quick_sum(out, count);
}

template <class T>
void rescale(T* out, const T* in, T center, T scale, T offset, int64_t count) {
  each<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    const auto distance = hn::LoadU(d, in + i) - hn::Set(d, center);
    hn::StoreU(hn::MulAdd(distance, hn::Set(d, scale), hn::Set(d, offset)), d, out + i);
  });
}

void decode(float* out, const Codes& codes, int64_t count) {
  // A signed byte whose sign is flipped is an unsigned one that is 128 more.
  const int32_t flip = codes.are_signed ? 128 : 0;
  for (int64_t g = 0, first = 0; first < count; ++g, first += codes.group) {
    const float zero = codes.zeros[g], scale = codes.scales[g], shift = codes.shifts[g];
    const uint8_t* bytes = codes.bytes + first;
    each<float>(std::min(codes.group, count - first), [=](auto d, int64_t i) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> whole;
      const auto code =
          hn::PromoteTo(whole, hn::LoadU(hn::Rebind<uint8_t, decltype(d)>(), bytes + i));
      const auto value =
          hn::ConvertTo(d, hn::Xor(code, hn::Set(whole, flip)) - hn::Set(whole, flip));
      hn::StoreU(hn::MulAdd(value - hn::Set(d, zero), hn::Set(d, scale), hn::Set(d, shift)), d,
                 out + first + i);
    });
  }
}

void unpack_tiles(uint8_t* out, const tenon_tensor& tiles, int64_t row, int64_t first,
                  int64_t count) {
  using Bytes [[gnu::vector_size(16)]] = uint8_t;
  using Words [[gnu::vector_size(16)]] = uint32_t;
  using Eights [[gnu::vector_size(16)]] = uint64_t;
  const int64_t words = tiles.shape[3];
  const int64_t tile_pitch = tiles.strides[1], lane = tiles.strides[2],
                word_pitch = tiles.strides[3];
  const auto* tile = static_cast<const uint32_t*>(tiles.address) + row / 8 * tiles.strides[0] +
                     first / (32 * words) * tile_pitch + row % 8 * 4 * lane;
  for (const uint8_t* end = out + count; out < end; tile += tile_pitch) {
    for (int64_t word = 0; word < words && out < end; ++word, out += 32) {
      const uint32_t* at = tile + word * word_pitch;
      const auto bytes = Bytes(Words{at[0], at[lane], at[2 * lane], at[3 * lane]});
      // The even bytes have the first 16 codes, of which the low nibbles are the first 8.
      const auto sorted = Eights(__builtin_shufflevector(bytes, bytes, 0, 2, 4, 6, 8, 10, 12, 14, 1,
                                                         3, 5, 7, 9, 11, 13, 15));
      const Bytes codes[] = {Bytes(__builtin_shufflevector(sorted, sorted >> 4, 0, 2)) & 15,
                             Bytes(__builtin_shufflevector(sorted, sorted >> 4, 1, 3)) & 15};
      std::memcpy(out, &codes[0], 16);
      std::memcpy(out + 16, &codes[1], 16);
    }
  }
}

// Plain code, which the compiler turns into products of pairs.
template <int64_t kRows, int64_t kColumns, class Byte>
void add_block_of_dots(const ByteDots& dots, int64_t row, int64_t column) {
  const int16_t* a = dots.a + row * dots.depth;
  const Byte* b = static_cast<const Byte*>(dots.b) + column * dots.pitch;
  int32_t sums[kRows * kColumns] = {};
  for (int64_t k = 0; k < dots.depth; ++k) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      sums[i] += a[i / kColumns * dots.depth + k] * int16_t{b[i % kColumns * dots.pitch + k]};
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    dots.c[(row + i / kColumns) * dots.columns + column + i % kColumns] += sums[i];
  }
}

template <class Byte>
void add_dots_of(const ByteDots& dots) {
  const auto add_columns = [&]<int64_t kColumns>(int64_t column) HWY_ATTR {
    int64_t row = 0;
    for (; row + 4 <= dots.rows; row += 4) add_block_of_dots<4, kColumns, Byte>(dots, row, column);
    for (; row < dots.rows; ++row) add_block_of_dots<1, kColumns, Byte>(dots, row, column);
  };
  int64_t column = 0;
  for (; column + 4 <= dots.columns; column += 4) add_columns.template operator()<4>(column);
  for (; column < dots.columns; ++column) add_columns.template operator()<1>(column);
}

void add_byte_dots(const ByteDots& dots) {
  dots.is_signed ? add_dots_of<int8_t>(dots) : add_dots_of<uint8_t>(dots);
}

// These two are plain code, which the compiler vectorizes for each target.
template <class T>
void sum_across(double* totals, const T* in, int64_t count) {
  for (int64_t i = 0; i < count; ++i) totals[i] += in[i];
}

template <class T, int kSign>
void extreme_across(double* totals, const T* in, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const double value = in[i];
    const double best = (kSign > 0 ? value > totals[i] : value < totals[i]) ? value : totals[i];
    totals[i] = std::isnan(value) ? value : best;
  }
}

template <class T>
constexpr RowLoops<T> kRowLoops = {sum<T>,         sum_squares<T>,       extreme<T, 1>,
                                   extreme<T, -1>, exp_and_sum<T>,       rescale<T>,
                                   sum_across<T>,  extreme_across<T, 1>, extreme_across<T, -1>};

// ---- Random numbers. ----

// tenon_philox() for whole vectors of counters. Each word has a lane of 64 bits, whose upper half
// is ignored, and so no product needs a shuffle.
HWY_NOINLINE void philox(tenon_philox_block* out, uint64_t seed, uint64_t counter, int64_t count) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < count; ++i) out[i] = tenon_philox(seed, counter + i);
#else
  const Full<uint64_t> d;
  const hn::Repartition<uint32_t, Full<uint64_t>> words;
  const auto times = [&](auto x, uint32_t factor) HWY_ATTR {
    return hn::MulEven(hn::BitCast(words, x), hn::Set(words, factor));
  };
  const auto joined = [&](auto low, auto high) HWY_ATTR {
    return (low & hn::Set(d, UINT32_MAX)) | hn::ShiftLeft<32>(high);
  };
  for (int64_t i = 0; i < count; i += kLanes<uint64_t>) {
    auto x0 = hn::Iota(d, 0) + hn::Set(d, counter + i);
    auto x1 = hn::ShiftRight<32>(x0), x2 = hn::Zero(d), x3 = x2;
#pragma GCC unroll 10
    for (uint64_t step = 0; step < 10; ++step) {
      const auto first = times(x0, 0xd2511f53U), second = times(x2, 0xcd9e8d57U);
      x0 = hn::ShiftRight<32>(second) ^ (x1 ^ hn::Set(d, seed + step * 0x9e3779b9U));
      x2 = hn::ShiftRight<32>(first) ^ (x3 ^ hn::Set(d, (seed >> 32) + step * 0xbb67ae85U));
      x1 = second;
      x3 = first;
    }
    uint64_t halves[2 * kLanes<uint64_t>];
    hn::StoreInterleaved2(joined(x0, x1), joined(x2, x3), d, halves);
    std::memcpy(out + i, halves, sizeof(halves));
  }
#endif
}

// low + floor(choices * the block as a fraction)
HWY_INLINE int64_t choose(tenon_philox_block block, uint64_t low, uint64_t choices) {
  const auto [lower, upper] = std::bit_cast<std::array<uint64_t, 2>>(block);
  uint64_t whole = 0, carried = 0;
  const uint64_t rest = hwy::Mul128(upper, choices, &whole);
  hwy::Mul128(lower, choices, &carried);
  return static_cast<int64_t>(low + (choices == 0 ? upper : whole + (rest > ~carried ? 1 : 0)));
}

// Plain code. Inlined here, each fma is an instruction and not a call.
template <class T>
[[gnu::flatten]] void random(T* out, const Distribution& distribution, uint64_t seed,
                             uint64_t counter, int64_t blocks) {
  const auto fill = [=](const auto& draw) HWY_ATTR {
    constexpr int64_t kAtOnce = 128;
    tenon_philox_block made[kAtOnce];
    T* next = out;
    for (int64_t done = 0; done < blocks; done += kAtOnce) {
      const int64_t count = std::min(kAtOnce, blocks - done);
      philox(made, seed, counter + done, count);
      for (int64_t i = 0; i < count; ++i) {
        const auto values = draw(made[i]);
        for (int64_t j = 0; j < std::ssize(values.at); ++j) *next++ = values.at[j];
      }
    }
  };
  using Block = tenon_philox_block;
  [[maybe_unused]] const auto mean = static_cast<T>(distribution.mean);
  [[maybe_unused]] const auto stddev = static_cast<T>(distribution.stddev);
  if constexpr (std::is_integral_v<T>) {
    struct One {
      int64_t at[1];
    };
    fill([low = distribution.low, choices = distribution.choices](Block b)
             HWY_ATTR { return One{choose(b, low, choices)}; });
  } else if constexpr (std::is_same_v<T, float>) {
    if (distribution.normal) {
      fill([=](Block block) HWY_ATTR { return tenon_normal_f32(block, mean, stddev); });
    } else {
      fill([range = distribution.f32](Block b) HWY_ATTR { return tenon_uniform_f32(b, range); });
    }
  } else if (distribution.normal) {
    fill([=](Block block) HWY_ATTR { return tenon_normal_f64(block, mean, stddev); });
  } else {
    fill([range = distribution.f64](Block b) HWY_ATTR { return tenon_uniform_f64(b, range); });
  }
}

// ---- A vector times a matrix. ----

// Several lines at once keep more loads in flight, which is what fills the memory bus. They are
// `gap` lines apart, so that each goes on where the last left off: the prefetcher loses track of
// short lines that share a page.
constexpr int64_t kLinesAtOnce = 8;

template <int64_t kLines, class T, class Stored>
HWY_INLINE void add_some_dots(T* y, const T* x, const Stored* matrix, int64_t stride,
                              int64_t length, int64_t gap) {
  const Full<T> d;
  hn::Vec<Full<T>> sums[kLines];
  for (auto& lanes : sums) lanes = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes<T> <= length; i += kLanes<T>) {
    const auto factor = hn::LoadU(d, x + i);
#pragma GCC unroll 8
    for (int64_t line = 0; line < kLines; ++line) {
      sums[line] =
          hn::MulAdd(factor, load<Stored>(d, matrix + line * gap * stride + i), sums[line]);
    }
  }
#pragma GCC unroll 8
  for (int64_t line = 0; line < kLines; ++line) {
    y[line * gap] += hn::GetLane(hn::SumOfLanes(d, sums[line]));
  }
  for (; i < length; ++i) {
    for (int64_t line = 0; line < kLines; ++line) {
      y[line * gap] +=
          x[i] * hn::GetLane(load<Stored>(Single<T>(), matrix + line * gap * stride + i));
    }
  }
}

template <class T, class Stored>
void add_dots(void* y, const void* x, const void* matrix, int64_t stride, int64_t lines,
              int64_t length) {
  auto* to = static_cast<T*>(y);
  const auto* factors = static_cast<const T*>(x);
  const auto* first = static_cast<const Stored*>(matrix);
  const int64_t gap = lines / kLinesAtOnce;
  for (int64_t i = 0; i < gap; ++i) {
    add_some_dots<kLinesAtOnce>(to + i, factors, first + i * stride, stride, length, gap);
  }
  for (int64_t i = gap * kLinesAtOnce; i < lines; ++i) {
    add_some_dots<1>(to + i, factors, first + i * stride, stride, length, gap);
  }
}

template <int64_t kLines, class T, class Stored>
HWY_INLINE void add_some_lines(T* y, const T* x, const Stored* matrix, int64_t stride,
                               int64_t length, int64_t gap) {
  T factors[kLines];  // A copy, which the stores to `y` cannot change, stays in registers.
  for (int64_t line = 0; line < kLines; ++line) factors[line] = x[line * gap];
  each<T>(length, [&](auto d, int64_t i) HWY_ATTR {
    auto total = hn::Zero(d);
#pragma GCC unroll 8
    for (int64_t line = 0; line < kLines; ++line) {
      total = hn::MulAdd(hn::Set(d, factors[line]),
                         load<Stored>(d, matrix + line * gap * stride + i), total);
    }
    hn::StoreU(total + hn::LoadU(d, y + i), d, y + i);
  });
}

template <class T, class Stored>
void add_lines(void* y, const void* x, const void* matrix, int64_t stride, int64_t lines,
               int64_t length) {
  auto* to = static_cast<T*>(y);
  const auto* factors = static_cast<const T*>(x);
  const auto* first = static_cast<const Stored*>(matrix);
  const int64_t gap = lines / kLinesAtOnce;
  for (int64_t i = 0; i < gap; ++i) {
    add_some_lines<kLinesAtOnce>(to, factors + i, first + i * stride, stride, length, gap);
  }
  for (int64_t i = gap * kLinesAtOnce; i < lines; ++i) {
    add_some_lines<1>(to, factors + i, first + i * stride, stride, length, gap);
  }
}

ProductLoops products(tenon_dtype matrix) {
  switch (matrix) {
    case TENON_F16: return {add_dots<float, F16>, add_lines<float, F16>};
    case TENON_BF16: return {add_dots<float, BF16>, add_lines<float, BF16>};
    case TENON_F32: return {add_dots<float, float>, add_lines<float, float>};
    default: return {add_dots<double, double>, add_lines<double, double>};
  }
}

}  // namespace

PanelLoops panel_loops();  // In panel_loops.cpp.
TapLoops tap_loops();      // In tap_loops.cpp.

const VectorLoops* all_loops() {
  static const VectorLoops loops = {
      .target = hwy::TargetName(HWY_TARGET),
      .f32_element_loop = f32_element_loop,
      .bf16_element_loop = common_element_loop<BF16>,
      .f16 = {widen<F16>, narrow<F16>},
      .bf16 = {widen<BF16>, narrow<BF16>},
      .f32_rows = kRowLoops<float>,
      .f64_rows = kRowLoops<double>,
      .f32_random = random<float>,
      .f64_random = random<double>,
      .i64_random = random<int64_t>,
      .products = products,
      .decode = decode,
      .unpack_tiles = unpack_tiles,
      .add_byte_dots = add_byte_dots,
      .panels = panel_loops(),
      .taps = tap_loops(),
  };
  return &loops;
}

}  // namespace tenon::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::host {
namespace {

// Highway's library answers this too, but times the clock for some 5 ms when it is loaded. On x86
// nothing else needs it, so it is not linked.
int64_t supported_targets() {
#if HWY_ARCH_X86_64
  int64_t targets = HWY_STATIC_TARGET;
  if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul")) return targets;
  if (__builtin_cpu_supports("x86-64-v2")) targets |= HWY_SSE4;
  if (__builtin_cpu_supports("x86-64-v3")) targets |= HWY_AVX2;
  if (__builtin_cpu_supports("x86-64-v4")) targets |= HWY_AVX3;
  return targets;
#else
  return hwy::SupportedTargets();
#endif
}

// For the best of `targets`.
const VectorLoops* loops_for(int64_t targets) {
  static constexpr decltype(&HWY_STATIC_DISPATCH(all_loops)) kByTarget[] = {
      nullptr, HWY_CHOOSE_TARGET_LIST(all_loops), HWY_CHOOSE_FALLBACK(all_loops)};
  hwy::ChosenTarget chosen;
  chosen.Update(targets);
  return kByTarget[chosen.GetIndex()]();
}

}  // namespace

std::vector<const VectorLoops*> runnable_vector_loops() {
  std::vector<const VectorLoops*> all;
  // The best target has the lowest bit.
  for (int64_t left = supported_targets() & HWY_TARGETS; left != 0; left &= left - 1) {
    all.push_back(loops_for(left));
  }
  return all;
}

const VectorLoops& vector_loops() {
  static const VectorLoops* const best = loops_for(supported_targets());
  return *best;
}

}  // namespace tenon::host
#endif
