// What the life of the process means for the core: start-up, forks and exit.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::core {

// Counts the forks between the first process and this one. State stamped with another value belongs
// to an ancestor.
inline std::atomic<uint32_t> fork_depth{0};

// Set once drivers may have shut down. From then on nothing is given back to them.
inline std::atomic<bool> exiting{false};

// Call after a driver has started. Exit handlers run last first, so ours runs before the driver's.
void watch_exit();

// Guards the process-wide tables: handles, addresses and the registry. Nothing that takes another
// lock or calls a plugin runs under it, so fork() can hold it, and a child finds them whole.
std::mutex& table_mutex();

// Held while plugins are found, started or opened. A plugin that calls back into the core from
// there gets an error, and so does a child forked by another thread meanwhile.
class StartupLock {
 public:
  StartupLock();
  ~StartupLock();
  StartupLock(const StartupLock&) = delete;
  StartupLock& operator=(const StartupLock&) = delete;
};

}  // namespace tenon::core
