#include "core/src/process.hpp"

#include <absl/strings/escaping.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/src/checks.hpp"

namespace tenon::core {
namespace {

constinit std::mutex tables;

constinit std::mutex startup;
thread_local bool holds_startup = false;
bool startup_is_orphaned = false;  // The thread that holds it stayed behind in a fork.

void enter_child() {
  tables.unlock();
  ++fork_depth;
  // Only the mutex itself can tell: a flag beside it would be set a moment late.
  if (!holds_startup) startup_is_orphaned = !std::unique_lock(startup, std::try_to_lock);
}

// At load, so that the handlers of the library's users run outside these, and may call it.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { tables.lock(); }, [] { tables.unlock(); }, enter_child);
}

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

void watch_exit() {
  std::atexit([] { exiting = true; });
}

std::mutex& table_mutex() { return tables; }

StartupLock::StartupLock() {
  if (holds_startup) {
    fail(TENON_INVALID_STATE, "a plugin called back into Tenon for a device during start-up");
  }
  if (startup_is_orphaned) {
    fail(TENON_INVALID_STATE, "this process was forked while another thread was starting Tenon");
  }
  startup.lock();
  holds_startup = true;
}

StartupLock::~StartupLock() {
  holds_startup = false;
  startup.unlock();
}

void set_log_handler(tenon_log_fn handler, void* context) {
  auto* added = new LogHandler{handler, context, nullptr};
  added->previous = log_handler.exchange(added);
}

void log(tenon_log_level level, std::string_view message) noexcept {
  if (level < TENON_LOG_ERROR || level > log_level) return;
  try {
    const std::string text = absl::CHexEscape({message.data(), message.size()});
    std::string line;
    // Quotes are harmless, and read better bare.
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '\\') {
        ++at;
        if (text[at] != '"' && text[at] != '\'') line += '\\';
      }
      line += text[at];
    }
    write_line(level, line.c_str());
  } catch (const std::bad_alloc&) {
    write_line(TENON_LOG_ERROR, "out of host memory");
  }
}

}  // namespace tenon::core
