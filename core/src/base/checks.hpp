// Refusing bad input. Inside the core a failure is an Error, which api() turns into a status.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::core {

// By value, so that literals of every length share one instance and numbers stay in registers.
// NOLINTBEGIN(performance-unnecessary-value-param)

// Out of line, so that a check costs its caller one branch.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(tenon_status status, Parts... parts) {
  throw Error(status, absl::StrCat(parts...));
}

template <class Expected, class Given>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const std::string& argument, Expected expected,
                                                   Given given) {
  fail(TENON_INVALID_ARGUMENT, "`", argument, "`: expected ", expected, ", given ", given);
}

// NOLINTEND(performance-unnecessary-value-param)

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_null(const char* argument) {
  refuse(argument, "a pointer", "null");
}

template <class T>
T* non_null(T* pointer, const char* argument) {
  if (pointer == nullptr) [[unlikely]]
    refuse_null(argument);
  return pointer;
}

inline std::string hex(const void* address) {
  return address == nullptr ? "null" : absl::StrCat("0x", absl::Hex(address));
}

inline uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// Device addresses are numbers: no C++ object need lie behind them.
inline void* offset_by(const void* address, int64_t bytes) {
  return reinterpret_cast<void*>(number_of(address) + static_cast<uintptr_t>(bytes));
}

}  // namespace tenon::core
