// Per-thread objects that can be used until the very end of a thread, and while the process exits.
#pragma once

#include <pthread.h>

#include <memory>

namespace tenon::core {

// This thread's T. A `thread_local T` could be destroyed before a user's own thread-local or global
// object calls into Tenon. Thread keys are destroyed after those, and the main thread's never.
template <class T>
class PerThread {
 public:
  static T& get() { return instance_ != nullptr ? *instance_ : create(); }

  // Null if this thread has not needed one.
  static T* peek() noexcept { return instance_; }

 private:
  [[gnu::noinline]] static T& create() {
    static const pthread_key_t key = [] {
      pthread_key_t created{};
      pthread_key_create(&created, [](void* object) {
        instance_ = nullptr;
        delete static_cast<T*>(object);
      });
      return created;
    }();
    instance_ = new T();
    pthread_setspecific(key, instance_);
    return *instance_;
  }

  static inline thread_local T* instance_ = nullptr;
};

// Above zero while this thread is in a schema or a kernel.
inline thread_local int call_depth = 0;

class CallScope {
 public:
  // Finding a thread-local variable costs a call, which is saved by one who has kept its address.
  explicit CallScope(int& depth = call_depth) : depth_(depth) { ++depth_; }
  ~CallScope() { --depth_; }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  int& depth_;
};

}  // namespace tenon::core
