// The test driver's objects. One lock guards them all.
#pragma once

#include <level_zero/ze_api.h>
#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "plugins/level_zero/tests/driver/control.hpp"

namespace tenon::test_driver {

// One of those in control.hpp.
uint64_t option(const std::string& name);
bool has_in_order_lists();

[[noreturn]] void object(const std::string& rule);

inline void insist(bool holds, const char* rule) {
  if (!holds) object(rule);
}

// Answers a call whose last two parameters are a count and an array.
template <class T>
ze_result_t give_all(std::initializer_list<T> all, uint32_t* count, T* out) {
  const bool counting = *count == 0 || out == nullptr;
  *count = counting ? all.size() : std::min<size_t>(*count, all.size());
  if (!counting) std::copy_n(all.begin(), *count, out);
  return ZE_RESULT_SUCCESS;
}

struct Chip {
  uint32_t pci_id;
  bool has_f64;
  const char* name;
  uint64_t resident_bytes = option("others") << 20;
};

struct Object {
  virtual ~Object() = default;
  size_t uses = 0;      // By commands that have not finished.
  size_t children = 0;  // Objects made from it.
};

struct Context : Object {};

struct Allocation : Object {
  ~Allocation() override;
  Context* context = nullptr;
  Chip* chip = nullptr;  // Null for host memory.
  char* base = nullptr;
  size_t bytes = 0;
  bool resident = false;
};

struct EventPool : Object {
  Context* context = nullptr;
  ze_event_pool_desc_t desc{};
  std::set<uint32_t> taken;
};

struct List;

struct Event : Object {
  EventPool* pool = nullptr;
  uint32_t index = 0;
  bool signalled = false;
  List* signaller = nullptr;  // The list with a pending command that signals it.
};

struct Command {
  std::function<void()> work;  // Runs without the lock. May be empty.
  std::vector<Object*> uses;
  bool follows_all = false;  // It starts after all earlier commands of its list.
  bool holds_later = false;  // Later ones start after it.
  std::vector<Event*> waits;
  Event* signal = nullptr;
  uint64_t number = 0;  // Its place in its list.
  bool running = false;
};

struct List : Object, std::enable_shared_from_this<List> {
  Context* context = nullptr;
  Chip* chip = nullptr;
  bool immediate = false;
  bool in_order = false;
  bool computes = false;

  std::deque<std::unique_ptr<Command>> pending;
  uint64_t appended = 0;
  bool has_worker = false;
  bool hurried = false;  // Something waits for it, so it dawdles no longer.
  std::mt19937_64 random;
};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  std::array<Chip, 2> chips = {
      Chip{static_cast<uint32_t>(option("device_id")), true, "Test driver as pvc"},
      Chip{0x56a0, false, "Test driver as dg2"}};
  std::map<const void*, std::shared_ptr<Object>> objects;  // By handle.
  std::map<const char*, Allocation> allocations;           // By base.
  std::set<const void*> entered;                           // See Exclusive.
  std::map<std::string, uint64_t> counts;
  bool lost = false;
};

// Never destroyed, as workers may outlive main().
State& state();

using Lock = std::unique_lock<std::mutex>;
inline Lock lock_state() { return Lock(state().mutex); }

// Holds the lock for a call that only one thread at a time may make on `handle`.
class Exclusive {
 public:
  Exclusive(const void* handle, const char* rule);
  ~Exclusive() { state().entered.erase(handle_); }

 private:
  Lock lock_ = lock_state();
  const void* handle_;
};

// The rest need the lock.

template <class T, class Handle>
T& create(Handle* handle) {
  const auto made = std::make_shared<T>();
  *handle = reinterpret_cast<Handle>(made.get());
  state().objects[*handle] = made;
  return *made;
}

template <class T>
T& live(const void* handle) {
  const auto found = state().objects.find(handle);
  T* known = found != state().objects.end() ? dynamic_cast<T*>(found->second.get()) : nullptr;
  insist(known != nullptr, "a handle is used that is destroyed, or was never made");
  return *known;
}

// `what` is for the objection: "an event".
ze_result_t destroy(const void* handle, const char* what);

Chip& chip_of(ze_device_handle_t handle);
inline ze_device_handle_t handle_of(Chip* chip) {
  return reinterpret_cast<ze_device_handle_t>(chip);
}

// Null if `address` is in none.
Allocation* allocation_around(const void* address);

// The allocation that holds a range, which the list's device must be able to reach.
Allocation& reachable(const List& list, const void* address, size_t bytes);

// False if its device has no room for it.
bool make_resident(Allocation& allocation);

uint64_t free_bytes(const Chip& chip);
uint64_t allocation_limit();
uint64_t read_timer();

// Makes a launch with the arguments that the kernel has now.
Command launch_of(ze_kernel_handle_t kernel, const List& list, ze_group_count_t groups);

// The scheduler.
void submit(List& list, Command command);
// Hurries `list`, which may be null, and waits for `done` as long as `timeout` allows.
ze_result_t await(Lock& lock, List* list, uint64_t timeout, const std::function<bool()>& done);

}  // namespace tenon::test_driver
