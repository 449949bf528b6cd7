// Lets one thread at a time into a plugin that is not thread-safe.
//
// A thread holds at most one of these locks, so they have no order and cannot deadlock each other.
// One that enters a second plugin lets go of the first meanwhile. Any other lock of the core under
// which a plugin is called is taken after that plugin's, or waited for in an OutsidePlugins.
#pragma once

#include <atomic>
#include <future>
#include <mutex>

namespace tenon::core {

class PluginLock {
 public:
  // The one that this thread holds, or null.
  static const PluginLock* held() noexcept;

  // For its holder, who has given up waiting for a call that another thread makes on its behalf.
  // Nobody enters the plugin until that call has `returned`.
  void hand_over(std::shared_future<void> returned);
  // Whether such a call is still running.
  bool handed_over() const;

 private:
  friend class InsidePlugin;
  friend class OutsidePlugins;

  // Makes `lock`, which may be null, the one that this thread holds. Gives the one before.
  static PluginLock* switch_to(PluginLock* lock) noexcept;
  // The same, for one who is about to call the plugin.
  [[gnu::noinline]] PluginLock* enter();
  void wait_for_unfinished();

  std::mutex mutex_;
  std::atomic<bool> has_unfinished_{false};
  mutable std::mutex unfinished_mutex_;  // Nothing is waited for under it.
  std::shared_future<void> unfinished_;
};

// Holds a plugin's lock for a scope, also one that the thread holds already. With null, for a
// thread-safe device, it does nothing.
class InsidePlugin {
 public:
  explicit InsidePlugin(PluginLock* lock) : locked_(lock != nullptr) {
    if (locked_) outer_ = lock->enter();
  }
  ~InsidePlugin() {
    if (locked_) PluginLock::switch_to(outer_);
  }
  InsidePlugin(const InsidePlugin&) = delete;
  InsidePlugin& operator=(const InsidePlugin&) = delete;

 private:
  const bool locked_;
  PluginLock* outer_ = nullptr;
};

// Holds no plugin's lock for a scope.
class OutsidePlugins {
 public:
  OutsidePlugins() : outer_(PluginLock::switch_to(nullptr)) {}
  ~OutsidePlugins() { PluginLock::switch_to(outer_); }
  OutsidePlugins(const OutsidePlugins&) = delete;
  OutsidePlugins& operator=(const OutsidePlugins&) = delete;

 private:
  PluginLock* const outer_;
};

// For a thread that makes one call while the holder of `lock`, which may be null, waits for it.
class OnBehalfOfHolder {
 public:
  explicit OnBehalfOfHolder(const PluginLock* lock);
  ~OnBehalfOfHolder();
  OnBehalfOfHolder(const OnBehalfOfHolder&) = delete;
  OnBehalfOfHolder& operator=(const OnBehalfOfHolder&) = delete;
};

}  // namespace tenon::core
