// Values to test with.
#pragma once

#include "tensor.hpp"

namespace tenon::optest {

// The values of a dtype at which kernels go wrong: the ends of its range, zeros, subnormals,
// infinities, NaN, and the places where functions overflow or change method.
Numbers edge_values(Dtype dtype);

// Seeded values that are the same on every machine.
class Samples {
 public:
  explicit Samples(uint64_t seed = 1) : state_(seed) {}

  // Floats in (-2, 2), or integers of any magnitude.
  Numbers ordinary(Dtype dtype, int64_t count);
  Numbers between(Number low, Number high, int64_t count);
  // Whole numbers in [low, high].
  Numbers whole(int64_t low, int64_t high, int64_t count);
  // `count` different whole numbers in [0, limit).
  Numbers distinct(int64_t limit, int64_t count);

  // A tensor of ordinary values.
  Tensor random(Dtype dtype, const Ints& shape, Layout layout = kDense);
  // The same, [n, c, ...], with its channels first in memory or last.
  Tensor image(Dtype dtype, Ints shape, bool channels_last);
  // A tensor of whole numbers so small that their sums are exact.
  Tensor small(Dtype dtype, const Ints& shape, Layout layout = kDense);
  // A tensor of any bits, and of any dtype of whole bytes.
  Tensor noise(Dtype dtype, const Ints& shape, Layout layout = kDense);

 private:
  uint64_t next();

  uint64_t state_;
};

}  // namespace tenon::optest
