// Test tensors. Each is a view of a host image of device memory, guard bytes and gaps included, so
// the reference reads exactly what the kernel will.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "numbers.hpp"

namespace tenon::optest {

using Ints = std::vector<int64_t>;
using Bytes = std::vector<uint8_t>;

enum class Layout {
  kDense,
  kTransposed,       // The last two axes are stored the other way round.
  kColumnMajor,      // All axes are.
  kPadded,           // Dense rows that each start at a multiple of 16 elements.
  kRagged,           // Dense rows with three elements between them.
  kGapped,           // A gap after every element.
  kReversed,         // Every stride is negative.
  kShifted,          // Dense, one element past an aligned address.
  kUnaligned,        // Dense, one byte past an aligned address.
  kRepeatedRows,     // The first stride is 0.
  kRepeatedColumns,  // The last stride is 0.
  kFar,              // The ends of the first axis are more than 2^31 elements apart.
  kHostScalar,       // Rank 0, in host memory.
};
using enum Layout;

// Those that an output may have, and those that an input may.
inline const std::vector<Layout> kOutputLayouts = {
    kDense, kTransposed, kColumnMajor, kPadded, kRagged, kGapped, kReversed, kShifted, kUnaligned};
inline const std::vector<Layout> kInputLayouts = {
    kDense,    kTransposed, kColumnMajor, kPadded,       kRagged,         kGapped,
    kReversed, kShifted,    kUnaligned,   kRepeatedRows, kRepeatedColumns};

// One allocation. The image is cut into equal `pieces`, which lie `pitch` bytes apart on the
// device, so that a tensor can span gigabytes that nobody touches.
struct Memory {
  Bytes image;
  int64_t pieces = 1;
  int64_t pitch = 0;
  std::shared_ptr<void> on_device;  // Made by the first Rig that needs it.
};

// Copies share their memory. Elements are always listed in row-major order.
struct Tensor {
  Dtype dtype = kNoDtype;
  Ints shape;
  Ints strides;        // In elements, within the image.
  int64_t offset = 0;  // In bytes.
  Layout layout = kDense;
  std::shared_ptr<Memory> memory;

  // Every byte is set, so that an element or a gap reads as NaN or as a negative integer.
  static Tensor blank(Dtype dtype, const Ints& shape, Layout layout = kDense);
  // Casts `values`, and repeats them if there are too few.
  static Tensor of(Dtype dtype, const Ints& shape, const Numbers& values, Layout layout = kDense);

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const;
  // Where each element starts in the image.
  Ints offsets() const;
  Numbers values() const;
  Bytes bits() const;

  // True is stored as several different bytes, as every kernel must accept.
  void assign(const Numbers& values) const;
  void assign_bits(const Bytes& bits) const;

  Tensor broadcast_to(const Ints& target) const;
  Tensor slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Tensor swap_axes(size_t a, size_t b) const;
};

Tensor host_scalar(Dtype dtype, Number value);

int64_t count_of(const Ints& shape);
Ints broadcast_shape(const Ints& a, const Ints& b);
// The index of the element at a row-major position.
Ints index_at(int64_t position, const Ints& shape);

std::string to_text(const Ints& list);
std::string to_text(const Tensor& tensor);

}  // namespace tenon::optest
