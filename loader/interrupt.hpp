// Lets a thread give up a long wait: tenon_interrupt_set_check().
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace tenon::loader {

struct InterruptCheck {
  uint32_t (*function)(void* context) = nullptr;
  void* context = nullptr;
};

// How long a wait may go without asking.
inline constexpr std::chrono::milliseconds kInterruptPeriod{20};

// Sets this thread's check, and gives the one before.
InterruptCheck exchange_interrupt_check(InterruptCheck check) noexcept;

// Whether this thread has a check. Without one it may block in a driver.
bool interruptible() noexcept;

// Throws TENON_INTERRUPTED if the check says so. `what` completes "interrupted while waiting for".
void throw_if_interrupted(std::string_view what);

// For clean-up, whose waits must run to their end.
class Uninterrupted {
 public:
  Uninterrupted() noexcept : saved_(exchange_interrupt_check({})) {}
  ~Uninterrupted() { exchange_interrupt_check(saved_); }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  InterruptCheck saved_;
};

}  // namespace tenon::loader
