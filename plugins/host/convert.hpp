// Moving runs of elements between tensors, of any dtype and stride, and dense tiles.
#pragma once

#include <tenon/tensor.h>
#include <tenon/helpers/dtype.hpp>

#include <cstddef>
#include <cstdint>

namespace tenon::host {

// The elements that a kernel works on at a time. A few such tiles fit the first-level cache.
inline constexpr int64_t kTile = 1024;

// Holds kTile elements of any standard dtype.
struct alignas(64) Tile {
  std::byte bytes[kTile * 8];
};

// Casts as the `copy` operator does. Strides count elements. A `from` whose stride is 0 may have
// any alignment, as a host scalar does.
using Convert = void (*)(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                         int64_t count);

// Between two standard dtypes. If they are equal, the bits are kept.
Convert converter(tenon_dtype to, tenon_dtype from);

// The same for elements of any whole number of bytes, at any alignment.
void move_elements(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                   int64_t count, int64_t element_size);

// Calls `body` with an unsigned integer of that size, which is a standard dtype's.
template <class Body>
void visit_word(int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

// The address of the element that lies `offset` elements from `start`.
inline std::byte* element_at(void* start, int64_t offset, tenon_dtype dtype) {
  return static_cast<std::byte*>(start) + offset * element_bytes(dtype);
}
inline const std::byte* element_at(const void* start, int64_t offset, tenon_dtype dtype) {
  return static_cast<const std::byte*>(start) + offset * element_bytes(dtype);
}

// Reads runs of a tensor as the compute type `to`.
class Reader {
 public:
  Reader() = default;
  // Elements are first cast to `through`, which `to` must hold exactly.
  Reader(tenon_dtype from, tenon_dtype through, tenon_dtype to);
  Reader(tenon_dtype from, tenon_dtype to) : Reader(from, to, to) {}

  bool unchanged() const { return unchanged_; }

  // Gives `count` elements, kTile at most, side by side: in place if they are so already, and else
  // in `tile`.
  const void* read(const void* start, int64_t offset, int64_t stride, int64_t count,
                   Tile& tile) const {
    const void* from = static_cast<const std::byte*>(start) + offset * element_size_;
    if (unchanged_ && stride == 1) return from;
    gather(from, stride, count, tile);
    return tile.bytes;
  }

 private:
  void gather(const void* from, int64_t stride, int64_t count, Tile& tile) const;

  Convert first_ = nullptr;
  Convert second_ = nullptr;  // Null if one cast does it.
  int64_t element_size_ = 0;
  bool unchanged_ = false;
};

// Writes runs of the compute type `from` to a tensor.
class Writer {
 public:
  Writer() = default;
  Writer(tenon_dtype to, tenon_dtype from)
      : convert_(converter(to, from)), element_size_(element_bytes(to)), unchanged_(to == from) {}

  void write(void* start, int64_t offset, int64_t stride, int64_t count, const void* from) const {
    convert_(static_cast<std::byte*>(start) + offset * element_size_, stride, from, 1, count);
  }

  // Has `make(void*)` put `count` elements side by side: in place if it can, and else in `tile`.
  template <class Make>
  void produce(void* start, int64_t offset, int64_t stride, int64_t count, Tile& tile,
               const Make& make) const {
    const bool in_place = unchanged_ && stride == 1;
    make(in_place ? static_cast<std::byte*>(start) + offset * element_size_ : tile.bytes);
    if (!in_place) write(start, offset, stride, count, tile.bytes);
  }

 private:
  Convert convert_ = nullptr;
  int64_t element_size_ = 0;
  bool unchanged_ = false;
};

}  // namespace tenon::host
