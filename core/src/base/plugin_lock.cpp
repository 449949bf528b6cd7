#include "core/src/base/plugin_lock.hpp"

#include <utility>

namespace tenon::core {
namespace {

thread_local PluginLock* held_plugin_lock = nullptr;
thread_local const PluginLock* borrowed_plugin_lock = nullptr;

}  // namespace

const PluginLock* PluginLock::held() noexcept { return held_plugin_lock; }

[[gnu::noinline]] PluginLock* PluginLock::switch_to(PluginLock* lock) noexcept {
  PluginLock* const before = std::exchange(held_plugin_lock, lock);
  if (before != lock) {
    if (before != nullptr) before->mutex_.unlock();
    if (lock != nullptr) {
      lock->mutex_.lock();
      lock->wait_for_unfinished();
    }
  }
  return before;
}

PluginLock* PluginLock::enter() {
  if (borrowed_plugin_lock == this) return held_plugin_lock;
  PluginLock* const before = switch_to(this);
  wait_for_unfinished();
  return before;
}

void PluginLock::hand_over(std::shared_future<void> returned) {
  const std::lock_guard lock(unfinished_mutex_);
  unfinished_ = std::move(returned);
  has_unfinished_ = true;
}

bool PluginLock::handed_over() const {
  if (!has_unfinished_) return false;
  const std::lock_guard lock(unfinished_mutex_);
  return unfinished_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void PluginLock::wait_for_unfinished() {
  if (!has_unfinished_) return;
  unfinished_.wait();  // Only the holder replaces it.
  has_unfinished_ = false;
}

OnBehalfOfHolder::OnBehalfOfHolder(const PluginLock* lock) { borrowed_plugin_lock = lock; }
OnBehalfOfHolder::~OnBehalfOfHolder() { borrowed_plugin_lock = nullptr; }

}  // namespace tenon::core
