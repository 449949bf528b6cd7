// What ops/families/strips.tn gives an item. Here a strip's elements lie side by side, in the
// tensor or else in a tile, so that a loop over them is compiled to vector instructions.
#pragma once

#include "convert.hpp"
#include "element_loops.hpp"
#include "items.hpp"

namespace tenon::host::dialect {

#define TENON_PRAGMA(text) _Pragma(#text)
#define IN_ANY_ORDER(clauses) TENON_PRAGMA(omp simd clauses)

template <class T>
class StripOf {
 public:
  // To be read.
  [[gnu::noinline]] StripOf(Tensor tensor, index_t pitch, index_t count, T absent) {
    if (!is_given(tensor) || (pitch == 0 && count != 0)) {
      std::fill_n(tile_, count, is_given(tensor) ? get_as<T>(tensor, 0) : absent);
    } else if (tensor.dtype == kDtypeOf<T> && pitch == 1) {
      values_ = reinterpret_cast<T*>(tensor.element(0));
    } else {
      converter(kDtypeOf<T>, tensor.type())(tile_, 1, tensor.element(0), pitch, count);
    }
  }

  // To be written.
  StripOf(Tensor tensor, index_t pitch, index_t count) {
    if (tensor.dtype == kDtypeOf<T> && pitch == 1) {
      values_ = reinterpret_cast<T*>(tensor.element(0));
    } else {
      owed_ = {tensor, pitch, count};
    }
  }

  // exp(x - first - second)
  [[gnu::noinline]] StripOf(const StripOf& x, index_t count, T first, T second) {
    static const ElementLoop exponentials = element_function("exp", kDtypeOf<T>).loop;
    for (index_t i = 0; i < count; ++i) tile_[i] = x.values_[i] - first - second;
    const void* exponents = tile_;
    exponentials(tile_, &exponents, count);
  }

  StripOf(const StripOf&) = delete;
  ~StripOf() {
    const auto [tensor, pitch, count] = owed_;
    if (count != 0)
      converter(tensor.type(), kDtypeOf<T>)(tensor.element(0), pitch, tile_, 1, count);
  }

  T* values() const { return values_; }

 private:
  alignas(64) T tile_[kTile];
  T* values_ = tile_;
  std::tuple<Tensor, index_t, index_t> owed_{};  // Where the tile is to be stored.
};

template <class T>
T nth(const StripOf<T>& strip, index_t i) {
  return strip.values()[i];
}

template <class T>
void set_nth(const StripOf<T>& strip, index_t i, std::type_identity_t<T> value) {
  strip.values()[i] = value;
}

// Each way to make one is a constructor.
#define STRIPS_OF(type)                         \
  using Strip = StripOf<type>;                  \
  using read_strip [[maybe_unused]] = Strip;    \
  using written_strip [[maybe_unused]] = Strip; \
  using exponentials_of [[maybe_unused]] = Strip;

}  // namespace tenon::host::dialect
