// The per-thread cause of failure, and the way between it and exceptions.
#pragma once

#include <absl/strings/str_cat.h>
#include <tenon/base.h>

#include <string>
#include <string_view>
#include <tenon/helpers/guard.hpp>

namespace tenon::loader {

// tenon_host::fail.
tenon_status fail(tenon_status status, const char* message) noexcept;

const char* last_error() noexcept;
const char* status_name(tenon_status status) noexcept;

// The cause of a status that a plugin has just returned. One that gave none does not inherit an
// older message.
std::string take_cause(tenon_status status);

// Keeps the message for last_error(), and out of the next take_cause().
void forget_cause() noexcept;

// A status that is no failure, or none of ours, becomes TENON_FAILED.
tenon_status as_failure(tenon_status status) noexcept;

// Throws TENON_INVALID_ARGUMENT with the parts as its message, unless the condition `holds`.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) throw Error(TENON_INVALID_ARGUMENT, absl::StrCat(parts...));
}

// Throws Error("WHAT: the cause") for a status that a plugin has just returned.
[[noreturn]] void throw_failure(tenon_status status, std::string_view what);

}  // namespace tenon::loader
