#include "core/src/plugin_lock.hpp"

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

void PluginLock::wait_for_unfinished() {
  if (unfinished_.valid()) std::exchange(unfinished_, {}).wait();
}

OnBehalfOfHolder::OnBehalfOfHolder(const PluginLock* lock) { borrowed_plugin_lock = lock; }
OnBehalfOfHolder::~OnBehalfOfHolder() { borrowed_plugin_lock = nullptr; }

}  // namespace tenon::core
