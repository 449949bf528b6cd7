// Compiles the text that the portable kernels are made of, once for each compute type.
#include "element_loops.hpp"

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>

#include <cmath>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "vector_loops.hpp"

namespace tenon::host {
namespace dialect {
namespace {

// Each loop is also compiled for the vectors that most CPUs have. Both give the same bits.
#ifdef __x86_64__
#define TENON_WIDE_VECTORS [[gnu::target("avx2,fma")]]
bool has_wide_vectors() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#else
#define TENON_WIDE_VECTORS
bool has_wide_vectors() { return false; }
#endif

using flag_t = uint8_t;

template <class T>
constexpr tenon_dtype kTileDtype = std::is_same_v<T, flag_t> ? TENON_BOOL : kDtypeOf<T>;

template <auto kFunction>
struct LoopsOf;

template <class Result, class... Operand, Result (*kFunction)(Operand...)>
struct LoopsOf<kFunction> {
  template <size_t... kIndex>
  [[gnu::always_inline]] static void each(void* out, [[maybe_unused]] const void* const* inputs,
                                          int64_t count,
                                          std::index_sequence<kIndex...> /*indices*/) {
    [[maybe_unused]] const std::tuple from{static_cast<const Operand*>(inputs[kIndex])...};
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(out)[i] = kFunction(std::get<kIndex>(from)[i]...);
    }
  }

  static void loop(void* out, const void* const* inputs, int64_t count) {
    each(out, inputs, count, std::index_sequence_for<Operand...>());
  }

  TENON_WIDE_VECTORS static void wide_loop(void* out, const void* const* inputs, int64_t count) {
    each(out, inputs, count, std::index_sequence_for<Operand...>());
  }

  static void fold(void* total, void* running, const void* in, int64_t count) {
    Result value = *static_cast<Result*>(total);
    for (int64_t i = 0; i < count; ++i) {
      value = kFunction(value, static_cast<const Result*>(in)[i]);
      if (running != nullptr) static_cast<Result*>(running)[i] = value;
    }
    *static_cast<Result*>(total) = value;
  }

  static ElementFunction function() {
    ElementFunction made = {has_wide_vectors() ? wide_loop : loop,
                            nullptr,
                            kTileDtype<Result>,
                            {kTileDtype<Operand>...}};
    if constexpr (sizeof...(Operand) == 2 && sizeof(Result) == 8) made.fold = fold;
    return made;
  }
};

// Each function of the text adds itself to a list as the plugin loads.
struct Listed {
  Listed(std::string_view its_name, ElementFunction (*its_function)()) noexcept
      : name(its_name), function(its_function), next(std::exchange(first, this)) {}

  static inline const Listed* first = nullptr;
  std::string_view name;
  ElementFunction (*function)();
  const Listed* next;
};

// What the text takes from tenon/dialect.h and library.tn.
using std::ceil, std::copysign, std::cos, std::erf, std::exp, std::fabs, std::floor, std::fma,
    std::fmod, std::log, std::pow, std::sin, std::sqrt, std::tanh;

template <class T>
T rsqrt(T x) {
  return 1 / sqrt(x);
}

#define INFINITE HUGE_VALF
#define FUNCTION(type, name, params) LISTED_FUNCTION(type, name, params)
#define LISTED_FUNCTION(type, name, params)                   \
  inline type name params;                                    \
  const Listed name##_listed(#name, LoopsOf<name>::function); \
  inline type name params

#define real_t float
#define REAL(name) name##_f32
#define LITERAL(x) x##F
#include "ops/families/pointwise/float_math.tn"

#define real_t double
#define REAL(name) name##_f64
#define LITERAL(x) x
#include "ops/families/pointwise/float_math.tn"

#define integer_t int32_t
#define unsigned_t uint32_t
#define INTEGER(name) name##_i32
#include "ops/families/pointwise/integer_math.tn"

#define integer_t int64_t
#define unsigned_t uint64_t
#define INTEGER(name) name##_i64
#include "ops/families/pointwise/integer_math.tn"

#undef TENON_WIDE_VECTORS
#undef INFINITE
#undef FUNCTION
#undef LISTED_FUNCTION

}  // namespace
}  // namespace dialect

ElementFunction element_function(std::string_view name, tenon_dtype compute) {
  const std::string typed = std::string(name) + "_" + dtype_name(compute);
  for (const auto* listed = dialect::Listed::first; listed != nullptr; listed = listed->next) {
    if (listed->name != typed) continue;
    ElementFunction found = listed->function();
    if (compute != TENON_F32) return found;
    if (const ElementLoop tuned = vector_loops().f32_element_loop(name)) found.loop = tuned;
    return found;
  }
  throw Error(TENON_FAILED, "the kernels have no function " + typed);
}

}  // namespace tenon::host
