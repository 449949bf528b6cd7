// The log that TENON_LOG controls.
#pragma once

#include <tenon/core/runtime.h>

#include <atomic>
#include <string_view>

namespace tenon::core {

// Messages above this level are dropped. 0 drops all.
inline std::atomic<tenon_log_level> log_level{TENON_LOG_WARN};

// Null stands for standard error.
void set_log_handler(tenon_log_fn handler, void* context);

// Writes one line to the handler, with control characters escaped.
void log(tenon_log_level level, std::string_view message) noexcept;

}  // namespace tenon::core
