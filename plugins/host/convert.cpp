#include "convert.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "vector_loops.hpp"

namespace tenon::host {
namespace {

template <class Word>
void move_words(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(Word));
  auto* out = static_cast<std::byte*>(to);
  const auto* in = static_cast<const std::byte*>(from);
  if (to_stride == 1 && from_stride == 1) {
    std::memmove(out, in, count * kSize);
  } else if (to_stride == 1 && from_stride == 0) {
    Word word;
    std::memcpy(&word, in, kSize);
    for (int64_t i = 0; i < count; ++i) std::memcpy(out + i * kSize, &word, kSize);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      std::memmove(out + i * to_stride * kSize, in + i * from_stride * kSize, kSize);
    }
  }
}

// Null for other sizes than those of the standard dtypes.
Convert mover(int64_t element_size) {
  switch (element_size) {
    case 1: return move_words<uint8_t>;
    case 2: return move_words<uint16_t>;
    case 4: return move_words<uint32_t>;
    case 8: return move_words<uint64_t>;
    default: return nullptr;
  }
}

// The only code that is compiled for every pair of dtypes.
template <class To, class From>
void cast_dense(void* to, const void* from, int64_t count) {
  const auto half_loops = [] {
    constexpr bool kF16 = std::is_same_v<To, F16> || std::is_same_v<From, F16>;
    return kF16 ? vector_loops().f16 : vector_loops().bf16;
  };
  if constexpr (kIsHalf<From> && std::is_same_v<To, float>) {
    half_loops().widen(static_cast<float*>(to), static_cast<const uint16_t*>(from), count);
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, float>) {
    half_loops().narrow(static_cast<uint16_t*>(to), static_cast<const float*>(from), count);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<To*>(to)[i] = cast<To>(static_cast<const From*>(from)[i]);
    }
  }
}

struct Cast {
  void (*dense)(void* to, const void* from, int64_t count);
  int64_t to_size;
  int64_t from_size;
};

[[gnu::noinline]] void cast_strided(const Cast& cast, void* to, int64_t to_stride, const void* from,
                                    int64_t from_stride, int64_t count) {
  Tile before;
  Tile after;
  if (from_stride == 0) {
    mover(cast.from_size)(before.bytes, 0, from, 0, 1);
    cast.dense(after.bytes, before.bytes, 1);
    mover(cast.to_size)(to, to_stride, after.bytes, 0, count);
    return;
  }
  for (int64_t done = 0; done < count; done += kTile) {
    const int64_t step = std::min(kTile, count - done);
    const void* in = static_cast<const std::byte*>(from) + done * from_stride * cast.from_size;
    void* out = static_cast<std::byte*>(to) + done * to_stride * cast.to_size;
    if (from_stride != 1) mover(cast.from_size)(before.bytes, 1, in, from_stride, step);
    cast.dense(to_stride == 1 ? out : after.bytes, from_stride == 1 ? in : before.bytes, step);
    if (to_stride != 1) mover(cast.to_size)(out, to_stride, after.bytes, 1, step);
  }
}

template <class To, class From>
void convert(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  if (to_stride == 1 && from_stride == 1) return cast_dense<To, From>(to, from, count);
  cast_strided({cast_dense<To, From>, sizeof(To), sizeof(From)}, to, to_stride, from, from_stride,
               count);
}

}  // namespace

Convert converter(tenon_dtype to, tenon_dtype from) {
  return visit_dtype(to, [&]<class To>(To) {
    return visit_dtype(from, [&]<class From>(From) -> Convert {
      if constexpr (std::is_same_v<To, From>) {
        return mover(sizeof(To));
      } else {
        return convert<To, From>;
      }
    });
  });
}

void move_elements(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                   int64_t count, int64_t element_size) {
  if (const Convert move = mover(element_size)) {
    move(to, to_stride, from, from_stride, count);
  } else if (to_stride == 1 && from_stride == 1) {
    std::memmove(to, from, count * element_size);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      std::memmove(static_cast<std::byte*>(to) + i * to_stride * element_size,
                   static_cast<const std::byte*>(from) + i * from_stride * element_size,
                   element_size);
    }
  }
}

Reader::Reader(tenon_dtype from, tenon_dtype through, tenon_dtype to)
    : element_size_(element_bytes(from)) {
  if (through == from || through == to) {
    first_ = converter(to, from);
    unchanged_ = from == to;
  } else {
    first_ = converter(through, from);
    second_ = converter(to, through);
  }
}

void Reader::gather(const void* from, int64_t stride, int64_t count, Tile& tile) const {
  if (second_ == nullptr) {
    first_(tile.bytes, 1, from, stride, count);
    return;
  }
  Tile between;
  first_(between.bytes, 1, from, stride, stride == 0 ? 1 : count);
  second_(tile.bytes, 1, between.bytes, stride == 0 ? 0 : 1, count);
}

}  // namespace tenon::host
