// Exceptions inside, statuses at the boundary.
#pragma once

#if __cplusplus < 202002L
#error "Tenon's .hpp headers need C++20: compile with -std=c++20"
#endif

#include <tenon/base.h>

#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace tenon::inline TENON_CPP_NAMESPACE {

// A status other than TENON_OK, with its cause.
class Error : public std::runtime_error {
 public:
  Error(tenon_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  tenon_status status() const noexcept { return status_; }

 private:
  tenon_status status_;
};

// `host->fail` in a plugin, and `tenon_fail` in code that links the core.
using FailFn = tenon_status (*)(tenon_status, const char*);

// Runs the body of a C function, which returns a status or nothing, and lets no exception out.
template <class Body>
tenon_status guard(FailFn fail, const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return TENON_OK;
    } else {
      return body();
    }
  } catch (const Error& error) {
    return fail(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return fail(TENON_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return fail(TENON_FAILED, error.what());
  } catch (...) {
    return fail(TENON_FAILED, "an unknown exception");
  }
}

// Throws TENON_UNSUPPORTED if `flags`, those of `what`, have a required bit that is not in `known`.
inline void refuse_unknown_flags(uint32_t flags, uint32_t known, const char* what) {
  if ((flags & TENON_REQUIRED_FLAGS & ~known) != 0) [[unlikely]] {
    throw Error(TENON_UNSUPPORTED, std::string(what) + " has flags of a later version of Tenon");
  }
}

// A tenon_write_fn whose context is a std::string.
inline void append_to_string(void* context, const void* data, uint64_t bytes) {
  static_cast<std::string*>(context)->append(static_cast<const char*>(data), bytes);
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
