#include "core/src/base/process.hpp"

#include <pthread.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/src/base/checks.hpp"
#include "loader/interrupt.hpp"

namespace tenon::core {
namespace {

constinit std::mutex tables_mutex;

constinit std::mutex startup;
thread_local bool holds_startup = false;
bool startup_is_orphaned = false;  // The thread that holds it stayed behind in a fork.

void enter_child() {
  tables_mutex.unlock();
  ++fork_depth;
  // Only the mutex itself can tell: a flag beside it would be set a moment late.
  if (!holds_startup) startup_is_orphaned = !std::unique_lock(startup, std::try_to_lock);
}

// At load, so that the handlers of the library's users run outside these, and may call it.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { tables_mutex.lock(); }, [] { tables_mutex.unlock(); }, enter_child);
}

}  // namespace

void watch_exit() {
  std::atexit([] { exiting = true; });
}

std::mutex& table_mutex() { return tables_mutex; }

StartupLock::StartupLock() {
  if (holds_startup) {
    fail(TENON_INVALID_STATE, "a plugin called back into Tenon for a device during start-up");
  }
  if (startup_is_orphaned) {
    fail(TENON_INVALID_STATE, "this process was forked while another thread was starting Tenon");
  }
  if (loader::interruptible()) {
    // Its holder may be waiting for a probe.
    while (!startup.try_lock()) {
      loader::throw_if_interrupted("another thread to start a plugin");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  } else {
    startup.lock();
  }
  holds_startup = true;
}

StartupLock::~StartupLock() {
  holds_startup = false;
  startup.unlock();
}

}  // namespace tenon::core
