#include "plugins/level_zero/timer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <thread>

namespace tenon::level_zero {
namespace {

constexpr double kLooksPerTurn = 8;
constexpr double kClockDrift = 1e-3;

// It guards every Timer. Nothing that holds it waits for a device.
constinit std::mutex timers_mutex;
constinit bool exiting = false;

// Stops the threads from calling a driver that is being taken down.
struct ExitNotice {
  ~ExitNotice() {
    if (process != getpid()) return;  // A forked child has no such thread.
    const std::lock_guard lock(timers_mutex);
    exiting = true;
  }
  pid_t process = getpid();
};

double nanoseconds_in(Timer::Clock::duration time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

// Narrows the two times, and says whether the record has fired or never will.
bool poll_reading(Timer::Reading& reading) {
  const auto before = Timer::Clock::now();
  if (ze().zeEventQueryStatus(reading.signal->event) == ZE_RESULT_NOT_READY) {
    reading.earliest = before;
    return false;
  }
  reading.latest = Timer::Clock::now();
  return true;
}

}  // namespace

Timer::Timer(const ze_device_properties_t& properties) : bits_(properties.timestampValidBits) {
  const auto resolution = static_cast<double>(properties.timerResolution);
  if (resolution == 0) return;
  // Before version 1.2 a tick is rounded to whole nanoseconds.
  const bool per_second = properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  tick_ = per_second ? 1e9 / resolution : resolution;
  drift_ = kClockDrift + (per_second ? 0 : 1 / resolution);
}

double Timer::turn() const { return std::ldexp(tick_, static_cast<int>(bits_)); }

void Timer::follow(Reading& reading, SharedSignal signal, Clock::time_point before) {
  static const ExitNotice at_exit;
  const std::lock_guard lock(timers_mutex);
  reading = {.signal = std::move(signal), .earliest = before};
  if (!exists()) return;
  pending_.insert(&reading);
  if (watched_) return;
  std::thread([this] { watch(); }).detach();
  watched_ = true;
}

void Timer::forget(Reading& reading) {
  const std::lock_guard lock(timers_mutex);
  pending_.erase(&reading);
}

void Timer::watch() {
  const std::chrono::duration<double, std::nano> pause(
      std::clamp(turn() / kLooksPerTurn, 1e6, 1e10));
  while (true) {
    std::this_thread::sleep_for(pause);
    const std::lock_guard lock(timers_mutex);
    if (exiting) return;
    std::erase_if(pending_, [](Reading* reading) { return poll_reading(*reading); });
    watched_ = !pending_.empty();
    if (!watched_) return;
  }
}

int64_t Timer::nanoseconds_between(Reading& start, Reading& end) {
  if (!exists()) throw Error(TENON_UNSUPPORTED, "the driver describes no timer for this device");
  const std::lock_guard lock(timers_mutex);
  for (Reading* reading : {&start, &end}) {
    if (pending_.erase(reading) != 0) reading->latest = Clock::now();
  }
  const double least = nanoseconds_in(end.earliest - start.latest);
  const double most = nanoseconds_in(end.latest - start.earliest);
  const double doubt = most - least + 2 * drift_ * std::max(most, -least);
  if (doubt >= turn()) {
    throw Error(TENON_UNSUPPORTED, "the device's timer wraps every " +
                                       std::to_string(turn() / 1e9) +
                                       " s, and how often it did between the events is not known");
  }
  const uint64_t difference = *end.signal->timestamp - *start.signal->timestamp;
  const int64_t ticks = static_cast<int64_t>(difference << (64 - bits_)) >> (64 - bits_);
  const double within_a_turn = static_cast<double>(ticks) * tick_;
  const double turns = std::round(((least + most) / 2 - within_a_turn) / turn());
  return std::llround(within_a_turn + turns * turn());
}

}  // namespace tenon::level_zero
