// What ops/codegen/kernels/items.tn gives the text of a pass, and the loop that calls its function.
#pragma once

#include <tenon/helpers/philox.h>
#include <tenon/helpers/dtype.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <tuple>

#include "convert.hpp"
#include "dialect.hpp"

namespace tenon::host::dialect {

using index_t = int64_t;

// Every parameter of an ITEM is made of words. A value_t takes one.
struct Tensor {
  std::byte* base;
  index_t at;
  int64_t dtype;

  tenon_dtype type() const { return static_cast<tenon_dtype>(dtype); }
  std::byte* element(index_t offset) const { return base + (at + offset) * element_bytes(type()); }
};

struct Lanes {
  index_t left, most, out_pitch, in_pitch;

  index_t count() const { return std::min(left, most); }
};
#define LANES 16
// Unrolled, each lane's offset would become a variable that every item must advance.
#define FOR_LANES(k, lanes) \
  _Pragma("GCC unroll 1") for (index_t k = 0, k##_end = (lanes).count(); (k) < k##_end; ++(k))
#define LANE_OFFSET(k, lanes, stride) ((k) * (stride))
// NOLINTNEXTLINE(bugprone-macro-parentheses): OpenMP wants a bare name.
#define ALL_LANES(k) _Pragma("omp simd") for (int k = 0; k < LANES; ++k)
#define GET_LANES get_lanes<value_t>
#define ADD_LANES add_lanes<value_t>
#define PUT_LANES put_lanes<value_t>

struct Fault {
  std::atomic<bool>* met;
};

inline bool is_given(Tensor tensor) { return tensor.dtype != TENON_NO_DTYPE; }
inline bool is_nan(auto x) { return std::isnan(x); }
inline void report(Fault fault) { fault.met->store(true, std::memory_order_relaxed); }

template <class T>
[[gnu::noinline]] T get_other(const std::byte* element, tenon_dtype dtype) {
  return load_as<T>(element, dtype);
}

template <class T>
[[gnu::noinline]] void put_other(std::byte* element, tenon_dtype dtype, T value) {
  visit_dtype(dtype, [&]<class To>(To) { *reinterpret_cast<To*>(element) = cast<To>(value); });
}

template <class T>
T get_as(Tensor tensor, index_t offset) {
  if (std::is_integral_v<T> && tensor.dtype == TENON_BOOL) {
    return tensor.base[tensor.at + offset] != std::byte{0};
  }
  if (tensor.dtype != kDtypeOf<T>) return get_other<T>(tensor.element(offset), tensor.type());
  return reinterpret_cast<const T*>(tensor.base)[tensor.at + offset];
}

template <class T>
void put_as(Tensor tensor, index_t offset, T value) {
  if constexpr (std::is_integral_v<T>) {
    if (tensor.dtype == TENON_U8) {
      tensor.base[tensor.at + offset] = static_cast<std::byte>(value);
      return;
    }
  }
  if (tensor.dtype != kDtypeOf<T>) return put_other(tensor.element(offset), tensor.type(), value);
  reinterpret_cast<T*>(tensor.base)[tensor.at + offset] = value;
}

// For a namespace that a text is included in.
#define HOLD_IN(type)                                                       \
  using value_t = type;                                                     \
  [[maybe_unused]] value_t get(Tensor tensor, index_t offset) {             \
    return get_as<value_t>(tensor, offset);                                 \
  }                                                                         \
  [[maybe_unused]] void put(Tensor tensor, index_t offset, value_t value) { \
    put_as(tensor, offset, value);                                          \
  }

inline int64_t get_integer(Tensor tensor, index_t offset) {
  return get_as<int64_t>(tensor, offset);
}
inline void put_integer(Tensor tensor, index_t offset, int64_t value) {
  put_as(tensor, offset, value);
}

inline void move_element(Tensor to, index_t to_offset, Tensor from, index_t from_offset) {
  const auto move = [&](int64_t bytes) {
    std::memcpy(to.base + (to.at + to_offset) * bytes, from.base + (from.at + from_offset) * bytes,
                bytes);
  };
  switch (element_bytes(to.type())) {
    case 1: return move(1);
    case 2: return move(2);
    case 4: return move(4);
    default: return move(8);
  }
}

// Lanes that are apart in memory come half as many to an item.
inline constexpr int kHalf = LANES / 2;

// Stores whole vectors, as a load of one would have to wait for several narrow stores.
template <class T>
void get_lanes(T* values, Tensor from, index_t offset, Lanes lanes) {
  const index_t count = lanes.count(), pitch = lanes.in_pitch;
  if (from.dtype != kDtypeOf<T> || count % kHalf != 0) {
    std::fill_n(values, LANES, 0);
    return converter(kDtypeOf<T>, from.type())(values, 1, from.element(offset), pitch, count);
  }
  using Half [[gnu::vector_size(kHalf * sizeof(T))]] = T;
  for (int first = 0; first < LANES; first += kHalf) {
    Half half = {};
    if (first < count) {
      const T* x = reinterpret_cast<const T*>(from.base) + from.at + offset + first * pitch;
      if (pitch == 1) {
        std::memcpy(&half, x, sizeof(half));
      } else {
        half = Half{x[0],         x[pitch],     x[2 * pitch], x[3 * pitch],
                    x[4 * pitch], x[5 * pitch], x[6 * pitch], x[7 * pitch]};
      }
    }
    std::memcpy(values + first, &half, sizeof(half));
  }
}

template <class T>
void add_lanes(T* totals, T weight, Tensor from, index_t offset, Lanes lanes) {
  T values[LANES];
  get_lanes(values, from, offset, lanes);
  ALL_LANES(k) totals[k] += weight * values[k];
}

template <size_t kBytes>
void move_lanes_of(std::byte* out, const std::byte* in, Lanes lanes) {
  const auto move = [&](index_t k) {
    std::memcpy(out + k * lanes.out_pitch * index_t{kBytes},
                in + k * lanes.in_pitch * index_t{kBytes}, kBytes);
  };
  if (lanes.count() == LANES && lanes.out_pitch == 1 && lanes.in_pitch == 1) {
    std::memcpy(out, in, LANES * kBytes);
  } else {
    FOR_LANES(k, lanes) move(k);
  }
}

template <class T>
void put_lanes(Tensor to, const T* values, Lanes lanes) {
  if (to.dtype != kDtypeOf<T>) {
    return converter(to.type(), kDtypeOf<T>)(to.element(0), lanes.out_pitch, values, 1,
                                             lanes.count());
  }
  lanes.in_pitch = 1;
  move_lanes_of<sizeof(T)>(to.base + to.at * index_t{sizeof(T)},
                           reinterpret_cast<const std::byte*>(values), lanes);
}

inline void move_lanes(Tensor to, Tensor from, index_t offset, Lanes lanes) {
  switch (element_bytes(to.type())) {
    case 1: return move_lanes_of<1>(to.element(0), from.element(offset), lanes);
    case 2: return move_lanes_of<2>(to.element(0), from.element(offset), lanes);
    case 4: return move_lanes_of<4>(to.element(0), from.element(offset), lanes);
    default: return move_lanes_of<8>(to.element(0), from.element(offset), lanes);
  }
}

struct ItemLoop {
  // Calls the function `count` times. Its arguments are `words`, plus `steps` for each call before.
  using Run = void (*)(const int64_t* words, const int64_t* steps, int64_t count);
  Run run;
  Run wide_run;  // For a CPU that has_wide_vectors().
  size_t words;
};

template <auto kFunction>
struct ItemLoopOf;

template <class... Parameter, void (*kFunction)(Parameter...)>
struct ItemLoopOf<kFunction> {
  static constexpr size_t kWords = (((sizeof(Parameter) + 7) / 8) + ...);
  using Words = std::array<int64_t, kWords>;

  template <class T>
  static T take(const Words& words, const Words& steps, int64_t item, size_t& next) {
    std::array<int64_t, (sizeof(T) + 7) / 8> own;
    for (size_t i = 0; i < own.size(); ++i, ++next) {
      // Of a Tensor only the place varies, and a float or a Fault never does.
      const bool varies = std::is_same_v<T, Tensor>
                              ? i == 1
                              : !std::is_floating_point_v<T> && !std::is_same_v<T, Fault>;
      own[i] = varies ? words[next] + item * steps[next] : words[next];
    }
    T value;
    std::memcpy(&value, own.data(), sizeof(T));
    return value;
  }

  [[gnu::flatten]] static void run(const int64_t* given, const int64_t* given_steps,
                                   int64_t count) {
    Words words, steps;
    std::copy_n(given, kWords, words.begin());
    std::copy_n(given_steps, kWords, steps.begin());
    for (int64_t item = 0; item < count; ++item) {
      size_t next = 0;
      std::apply(kFunction, std::tuple<Parameter...>{take<Parameter>(words, steps, item, next)...});
    }
  }

  TENON_WIDE_VECTORS [[gnu::flatten]] static void wide_run(const int64_t* words,
                                                           const int64_t* steps, int64_t count) {
    run(words, steps, count);
  }

  // Only f32 is worth the time that it takes to compile twice.
  template <class T>
  static constexpr ItemLoop loop() {
    if constexpr (std::is_same_v<T, float>) {
      return {run, wide_run, kWords};
    } else {
      return {run, run, kWords};
    }
  }
};

// The function of an ITEM, for the value_t that `holder` names. Throws if there is none.
ItemLoop item_loop(std::string_view function, tenon_dtype holder);

}  // namespace tenon::host::dialect
