// Statuses as exceptions, and what the wrappers share.
#pragma once

#include <tenon/tenon.h>

#include <algorithm>
#include <memory>
#include <string>
#include <tenon/helpers/guard.hpp>
#include <vector>

namespace tenon::inline TENON_CPP_NAMESPACE {

namespace detail {

[[noreturn, gnu::cold]] inline void throw_last_error(tenon_status status) {
  throw Error(status, tenon_last_error());
}

[[noreturn, gnu::cold]] inline void throw_invalid(const std::string& message) {
  throw Error(TENON_INVALID_ARGUMENT, message);
}

}  // namespace detail

// Throws the cause of a C call's failure.
inline void check(tenon_status status) {
  if (status != TENON_OK) [[unlikely]] {
    detail::throw_last_error(status);
  }
}

// For queries: false for TENON_NOT_READY, and otherwise as check().
inline bool check_ready(tenon_status status) {
  if (status == TENON_NOT_READY) return false;
  check(status);
  return true;
}

namespace detail {

template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle* handle) const noexcept {
    Release(handle);
  }
};

template <class Handle, auto Release>
using Owned = std::unique_ptr<Handle, Releaser<Release>>;

// A zeroed struct with its size stamped. Unlike a list that names only some fields, it draws no
// warning from g++ -Wextra in the code that includes this.
template <class Struct>
Struct sized() {
  Struct value{};
  value.size = sizeof(Struct);
  return value;
}

// Calls a C function whose last parameter receives its result.
template <class Result, class Function, class... Args>
Result fetch(Function function, Args... args) {
  Result result{};
  check(function(args..., &result));
  return result;
}

// Reads a list that another thread may be adding to.
template <class Wrapper, class Handle>
std::vector<Wrapper> fetch_list(tenon_status (*list)(Handle**, uint32_t, uint32_t*)) {
  uint32_t count = 0;
  check(list(nullptr, 0, &count));
  std::vector<Handle*> handles(count);
  check(list(handles.data(), count, &count));
  handles.resize(std::min<size_t>(count, handles.size()));
  return std::vector<Wrapper>(handles.begin(), handles.end());
}

}  // namespace detail

}  // namespace tenon::inline TENON_CPP_NAMESPACE
