#include "samples.hpp"

#include <numeric>
#include <utility>

namespace tenon::optest {

Numbers edge_values(Dtype dtype) {
  if (dtype == kBool) return {0, 1, 1, 0, 1};
  Numbers magnitudes = {0, 1, 2, 3, 7, 63, 64, 100, highest(dtype)};
  Numbers values;
  if (floating(dtype)) {
    magnitudes.insert(magnitudes.end(), {kInf,
                                         least_positive(dtype),
                                         least_normal(dtype) - least_positive(dtype),
                                         least_normal(dtype),
                                         1e-20L,
                                         1e-4L,
                                         0.1L,
                                         0.5,
                                         1 - epsilon(dtype) / 2,
                                         1 + epsilon(dtype),
                                         1.5707963267948966L,
                                         2.5,
                                         3.141592653589793L,
                                         5.5,
                                         10,
                                         20,
                                         88.5,
                                         89,
                                         200,
                                         709.5,
                                         710,
                                         740,
                                         39000,
                                         1e6,
                                         1 / epsilon(dtype) + 1,
                                         3e9,
                                         1e22L});
    values = {kNan};
  } else {
    magnitudes.insert(magnitudes.end(), {128, 257, 2049, 65520, 0x1p24 + 1, 0x1p32, 0x1p53L + 1});
    values = {lowest(dtype), highest(dtype) - 1};
  }
  for (const Number magnitude : magnitudes) {
    values.push_back(convert(magnitude, dtype));
    values.push_back(convert(-magnitude, dtype));
  }
  return values;
}

// The top halves of two steps of a linear congruential generator.
uint64_t Samples::next() {
  uint64_t bits = 0;
  for (int i = 0; i < 2; ++i) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    bits = bits << 32 | state_ >> 32;
  }
  return bits;
}

Numbers Samples::ordinary(Dtype dtype, int64_t count) {
  if (floating(dtype)) return between(-2, 2, count);
  if (dtype == kBool) return whole(0, 1, count);
  Numbers values(count);
  for (Number& value : values) {
    const uint64_t dropped = 64 - 1 - next() % (bytes_of(dtype) * 8);
    value = wrapped(static_cast<int64_t>(next()) >> dropped, dtype);
  }
  return values;
}

Numbers Samples::between(Number low, Number high, int64_t count) {
  Numbers values(count);
  for (Number& value : values) value = low + (high - low) * (next() * 0x1p-64L);
  return values;
}

Numbers Samples::whole(int64_t low, int64_t high, int64_t count) {
  Numbers values(count);
  for (Number& value : values) value = low + static_cast<int64_t>(next() % (high - low + 1));
  return values;
}

Numbers Samples::distinct(int64_t limit, int64_t count) {
  Numbers values(limit);
  std::iota(values.begin(), values.end(), 0);
  for (int64_t i = 0; i < count; ++i) std::swap(values[i], values[i + next() % (limit - i)]);
  values.resize(count);
  return values;
}

Tensor Samples::random(Dtype dtype, const Ints& shape, Layout layout) {
  return Tensor::of(dtype, shape, ordinary(dtype, count_of(shape)), layout);
}

Tensor Samples::image(Dtype dtype, Ints shape, bool channels_last) {
  if (!channels_last) return random(dtype, shape);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Tensor stored = random(dtype, shape);
  for (size_t axis = shape.size() - 1; axis > 1; --axis) stored = stored.swap_axes(axis, axis - 1);
  return stored;
}

Tensor Samples::small(Dtype dtype, const Ints& shape, Layout layout) {
  return Tensor::of(dtype, shape, whole(-3, 4, count_of(shape)), layout);
}

Tensor Samples::noise(Dtype dtype, const Ints& shape, Layout layout) {
  Bytes bits(count_of(shape) * bytes_of(dtype));
  for (uint8_t& byte : bits) byte = static_cast<uint8_t>(next());
  Tensor tensor = Tensor::blank(dtype, shape, layout);
  tensor.assign_bits(bits);
  return tensor;
}

}  // namespace tenon::optest
