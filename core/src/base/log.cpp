#include "core/src/base/log.hpp"

#include <array>
#include <cstdio>

#include "plugin_api/text/printable.hpp"

namespace tenon::core {
namespace {

// Never freed, as another thread may be reading one that has been replaced.
struct LogHandler {
  tenon_log_fn write;
  void* context;
  const LogHandler* previous;  // So that a leak checker can reach it.
};
constinit std::atomic<const LogHandler*> log_handler{nullptr};

void write_line(tenon_log_level level, const char* line) {
  static constexpr std::array kNames = {"error", "warning", "info", "debug"};
  const LogHandler* handler = log_handler;
  if (handler != nullptr && handler->write != nullptr) {
    return handler->write(handler->context, level, line);
  }
  std::fprintf(stderr, "tenon: %s: %s\n", kNames[level - 1], line);
}

}  // namespace

void set_log_handler(tenon_log_fn handler, void* context) {
  auto* added = new LogHandler{handler, context, nullptr};
  added->previous = log_handler.exchange(added);
}

void log(tenon_log_level level, std::string_view message) noexcept {
  if (level < TENON_LOG_ERROR || level > log_level) return;
  try {
    write_line(level, text::printable(message).c_str());
  } catch (const std::bad_alloc&) {
    write_line(TENON_LOG_ERROR, "out of host memory");
  }
}

}  // namespace tenon::core
