// The options of a thread's calls, which are TENON_CALL_* flags.
#pragma once

#include <tenon/cpp/check.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Those that are on.
inline uint32_t call_options() { return detail::fetch<uint32_t>(tenon_call_options_get); }

// Turns some on and others off until it is destroyed. The rest stay as they are.
class [[nodiscard]] CallOptionsScope {
 public:
  explicit CallOptionsScope(uint32_t on, uint32_t off = 0) {
    check(tenon_call_options_push(on, off));
  }

  ~CallOptionsScope() { tenon_autocast_pop(); }
  CallOptionsScope(const CallOptionsScope&) = delete;
  CallOptionsScope& operator=(const CallOptionsScope&) = delete;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
