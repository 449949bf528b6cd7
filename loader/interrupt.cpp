#include "loader/interrupt.hpp"

#include <string>
#include <tenon/helpers/guard.hpp>
#include <utility>

namespace tenon::loader {
namespace {

thread_local InterruptCheck interrupt_check;

}  // namespace

InterruptCheck exchange_interrupt_check(InterruptCheck check) noexcept {
  return std::exchange(interrupt_check, check);
}

bool interruptible() noexcept { return interrupt_check.function != nullptr; }

void throw_if_interrupted(std::string_view what) {
  if (interruptible() && interrupt_check.function(interrupt_check.context) != 0) {
    throw Error(TENON_INTERRUPTED, "interrupted while waiting for " + std::string(what));
  }
}

}  // namespace tenon::loader
