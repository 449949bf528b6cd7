#include "core/src/device/waiting.hpp"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>
#include <vector>

#include "loader/failure.hpp"
#include "loader/interrupt.hpp"

namespace tenon::core {
namespace {

// A nap is never shorter than about 60 us, so it is taken only once that is a small part of the
// wait. A device that runs on the CPU needs the core sooner.
constexpr std::chrono::microseconds kSpinOnAccelerator{5000};
constexpr std::chrono::microseconds kSpinOnCpu{200};
constexpr int kWaitPerNap = 200;  // So a long wait ends at most 0.5% late.

// A compiler that is still running would crash when its library's destructors run.
void finish_before_exit(const std::shared_future<void>& returned) {
  static auto& unfinished = *new std::vector<std::pair<uint32_t, std::shared_future<void>>>;
  const std::lock_guard lock(table_mutex());
  unfinished.emplace_back(fork_depth, returned);
  std::atexit([] {
    std::unique_lock relock(table_mutex());
    const auto [depth, call] = std::move(unfinished.back());
    unfinished.pop_back();
    relock.unlock();
    if (depth == fork_depth) call.wait();
  });
}

}  // namespace

void poll_if_interruptible(const Device& device, absl::FunctionRef<bool()> done) {
  if (!loader::interruptible() || done()) return;
  using Clock = std::chrono::steady_clock;
  const auto spin = (device.info().flags & TENON_DEVICE_CPU) != 0 ? kSpinOnCpu : kSpinOnAccelerator;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point asked = start; !done();) {
    const Clock::time_point now = Clock::now();
    if (now - asked >= loader::kInterruptPeriod) {
      loader::throw_if_interrupted("work on " + device.id());
      asked = now;
    }
    if (now - start < spin) continue;
    std::this_thread::sleep_for(
        std::min<Clock::duration>((now - start) / kWaitPerNap, loader::kInterruptPeriod));
  }
}

void call_interruptibly(Device& device, const char* what, std::function<tenon_status()> call) {
  if (!loader::interruptible()) return device.check(call(), what);
  // Our own lock stays held, as what called us may be in the middle of a kernel.
  const auto inside = device.serialize();
  // Copied, since ThreadSanitizer cannot see how two threads share an exception.
  const auto failure = std::make_shared<std::pair<tenon_status, std::string>>(TENON_OK, "");
  std::packaged_task<void()> task([&device, what, failure, call = std::move(call)] {
    const OnBehalfOfHolder borrowed(device.plugin_lock());
    try {
      device.check(call(), what);
    } catch (const Error& error) {
      *failure = {error.status(), error.what()};
    }
  });
  const std::shared_future<void> returned = task.get_future().share();
  std::thread(std::move(task)).detach();
  try {
    while (returned.wait_for(loader::kInterruptPeriod) != std::future_status::ready) {
      loader::throw_if_interrupted(absl::StrCat(device.id(), " to ", what));
    }
  } catch (...) {
    if (PluginLock* lock = device.plugin_lock()) lock->hand_over(returned);
    finish_before_exit(returned);
    throw;
  }
  returned.get();
  if (failure->first != TENON_OK) throw Error(failure->first, failure->second);
}

}  // namespace tenon::core
