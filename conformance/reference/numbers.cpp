#include "numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>

namespace tenon::optest {
namespace {

static_assert(std::endian::native == std::endian::little);

// Normal values are 1.xxx * 2^e, with `digits` digits in all and e in [1 - top, top].
struct Format {
  int digits;
  int top;
};

Format format_of(Dtype dtype) {
  switch (dtype) {
    case kF16: return {11, 15};
    case kBf16: return {8, 127};
    case kF32: return {24, 127};
    default: return {53, 1023};
  }
}

size_t position_of(Dtype dtype) {
  return static_cast<size_t>(std::ranges::find(kAllDtypes, dtype) - kAllDtypes.begin());
}

// Every value of a half from 0 up, so that a value's position is its bits. The last is the power of
// two that stands for infinity.
std::vector<double> list_magnitudes(Dtype dtype) {
  const auto [digits, top] = format_of(dtype);
  const int per_binade = 1 << (digits - 1);
  std::vector<double> list = {0};
  for (int binade = 0; binade <= 2 * top; ++binade) {
    const double gap = std::ldexp(1.0, std::max(binade, 1) - top - digits + 1);
    for (int i = 0; i < per_binade; ++i) list.push_back(list.back() + gap);
  }
  return list;
}

const std::vector<double>& magnitudes(Dtype dtype) {
  static const std::vector<double> f16 = list_magnitudes(kF16);
  static const std::vector<double> bf16 = list_magnitudes(kBf16);
  return dtype == kF16 ? f16 : bf16;
}

// Rounds by the definition: the nearer of the two neighbours, and the even one in a tie.
uint16_t nearest_half(Number value, Dtype dtype) {
  if (std::isnan(value)) return 0x7fff;
  const std::vector<double>& list = magnitudes(dtype);
  const Number magnitude = std::abs(value);
  const auto key = static_cast<double>(magnitude);
  size_t bits = 0;
  for (size_t step = 0x4000; step > 0; step /= 2) {
    bits += bits + step < list.size() && list[bits + step] <= key ? step : 0;
  }
  if (bits + 1 < list.size()) {
    const Number middle = (list[bits] + list[bits + 1]) / 2;
    if (magnitude > middle || (magnitude == middle && bits % 2 == 1)) ++bits;
  }
  return static_cast<uint16_t>(std::signbit(value) ? bits + 0x8000 : bits);
}

Number half_value(uint16_t bits, Dtype dtype) {
  const std::vector<double>& list = magnitudes(dtype);
  const size_t position = bits & 0x7fffU;
  if (position >= list.size()) return kNan;
  const Number magnitude = position + 1 == list.size() ? kInf : list[position];
  return bits >= 0x8000 ? -magnitude : magnitude;
}

template <class T>
T load(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

template <class T>
void store(T value, uint8_t* bytes) {
  std::memcpy(bytes, &value, sizeof(value));
}

}  // namespace

std::string name_of(Dtype dtype) {
  static constexpr std::array kNames = {"bool", "u8",  "i8",   "i16", "i32",
                                        "i64",  "f16", "bf16", "f32", "f64"};
  if (position_of(dtype) < kNames.size()) return kNames[position_of(dtype)];
  return "code" + std::to_string(TENON_DTYPE_CODE(dtype)) + "_" +
         std::to_string(TENON_DTYPE_BITS(dtype));
}

Number epsilon(Dtype dtype) { return std::ldexp(1.0, 1 - format_of(dtype).digits); }
Number least_normal(Dtype dtype) { return std::ldexp(1.0, 1 - format_of(dtype).top); }
Number least_positive(Dtype dtype) { return least_normal(dtype) * epsilon(dtype); }

Number lowest(Dtype dtype) {
  if (dtype == kBool || dtype == kU8) return 0;
  return floating(dtype) ? -highest(dtype) : -highest(dtype) - 1;
}

Number highest(Dtype dtype) {
  if (floating(dtype)) return std::ldexp(2 - epsilon(dtype), format_of(dtype).top);
  if (dtype == kBool) return 1;
  if (dtype == kU8) return 255;
  return std::ldexp(1.0L, static_cast<int>(bytes_of(dtype)) * 8 - 1) - 1;
}

Dtype promoted(Dtype a, Dtype b) {
  static constexpr Dtype kTable[10][10] = {
      {kBool, kU8, kI8, kI16, kI32, kI64, kF16, kBf16, kF32, kF64},
      {kU8, kU8, kI16, kI16, kI32, kI64, kF16, kBf16, kF32, kF64},
      {kI8, kI16, kI8, kI16, kI32, kI64, kF16, kBf16, kF32, kF64},
      {kI16, kI16, kI16, kI16, kI32, kI64, kF16, kBf16, kF32, kF64},
      {kI32, kI32, kI32, kI32, kI32, kI64, kF16, kBf16, kF32, kF64},
      {kI64, kI64, kI64, kI64, kI64, kI64, kF16, kBf16, kF32, kF64},
      {kF16, kF16, kF16, kF16, kF16, kF16, kF16, kF32, kF32, kF64},
      {kBf16, kBf16, kBf16, kBf16, kBf16, kBf16, kF32, kBf16, kF32, kF64},
      {kF32, kF32, kF32, kF32, kF32, kF32, kF32, kF32, kF32, kF64},
      {kF64, kF64, kF64, kF64, kF64, kF64, kF64, kF64, kF64, kF64}};
  return kTable[position_of(a)][position_of(b)];
}

uint64_t modular(Number integer) {
  if (std::isnan(integer)) return 0;
  return static_cast<uint64_t>(static_cast<int64_t>(std::clamp(integer, -0x1p63L, 0x1p63L - 1)));
}

Number wrapped(uint64_t integer, Dtype to) {
  std::array<uint8_t, 8> bytes{};
  store(integer, bytes.data());
  return decode(bytes.data(), to);
}

Number convert(Number value, Dtype to) {
  std::array<uint8_t, 8> bytes{};
  encode(value, to, bytes.data());
  return decode(bytes.data(), to);
}

void encode(Number value, Dtype dtype, uint8_t* bytes) {
  switch (dtype) {
    case kBool: return store(static_cast<uint8_t>(value != 0), bytes);
    case kU8:
    case kI8: return store(static_cast<uint8_t>(modular(value)), bytes);
    case kI16: return store(static_cast<uint16_t>(modular(value)), bytes);
    case kI32: return store(static_cast<uint32_t>(modular(value)), bytes);
    case kI64: return store(modular(value), bytes);
    case kF32: return store(static_cast<float>(value), bytes);
    case kF64: return store(static_cast<double>(value), bytes);
    default: return store(nearest_half(value, dtype), bytes);
  }
}

Number decode(const uint8_t* bytes, Dtype dtype) {
  switch (dtype) {
    case kBool: return *bytes == 0 ? 0 : 1;
    case kU8: return *bytes;
    case kI8: return load<int8_t>(bytes);
    case kI16: return load<int16_t>(bytes);
    case kI32: return load<int32_t>(bytes);
    case kI64: return load<int64_t>(bytes);
    case kF32: return load<float>(bytes);
    case kF64: return load<double>(bytes);
    default: return half_value(load<uint16_t>(bytes), dtype);
  }
}

std::string to_text(Number value) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%.19Lg", value);
  return text.data();
}

}  // namespace tenon::optest
