// The simulated machine, and the checks that every call into it passes.
#pragma once

#include <sys/types.h>
#include <tenon/helpers/address_map.h>

#include <atomic>
#include <tenon/helpers/guard.hpp>

#include "scheduler.hpp"

namespace tenon::sim {

extern const tenon_host* host;

struct Fault {
  std::string_view slot;  // Empty: any.
  uint64_t nth = 0;
  tenon_status status = TENON_FAILED;
};

// There is one. It is never destroyed, as its thread runs until the process ends.
struct Machine {
  explicit Machine(const Options& options);

  // Throws if TENON_SIM is bad.
  static Machine& get();

  Device* find_device(const void* handle);
  void note_breach(const std::string& text);

  const pid_t process;
  std::atomic<int> serial_callers = 0;  // Threads inside devices that are not thread-safe.

  std::mutex mutex;
  std::vector<Device> devices;
  Scheduler scheduler;
  // A handle is an index here, plus one. The one destroyed last is the next given out.
  std::vector<std::shared_ptr<Object>> objects;
  std::vector<uint64_t> free_handles;
  tenon_address_map addresses = TENON_ADDRESS_MAP_INIT;
  std::map<const std::byte*, uint64_t> pinned;  // Handles, by address.

  uint64_t captures = 0;

  Fault fault;
  uint64_t faults_injected = 0;
  uint64_t breach_count = 0;
  std::string breaches;
};

// The name as one that lives for ever. Throws TENON_NOT_FOUND if there is no such slot.
std::string_view find_slot(std::string_view name);

// One call from the core. It holds the machine's mutex.
class Call {
 public:
  Call(void* handle, std::string_view slot);

  // Counts the call, and throws if it is to fail.
  void admit();

  // Reports a breach of the contract, and fails the call.
  [[noreturn]] void breach(const std::string& what) const;
  void require(bool kept, const char* otherwise) const {
    if (!kept) breach(otherwise);
  }

  void* add(std::shared_ptr<Object> object, Kind kind);
  void destroy(const void* handle);
  std::shared_ptr<Object> find_any(const void* handle, Kind kind) const;

  // An object of this call's device.
  template <class T>
  std::shared_ptr<T> find(const void* handle) const {
    auto object = find_any(handle, T::kKind);
    require(object->device == &device, "the handle belongs to another device");
    return std::static_pointer_cast<T>(object);
  }

  // Queues or captures work on a stream.
  void submit(void* stream, Work work);
  // The same where a null stream means "finish before you return".
  void submit_or_run(void* stream, Work work);

  // `wait` throws if the device is lost meanwhile.
  tenon_status poll(const Point& point);
  void wait(const Point& point);

  Machine& machine;
  Device& device;

 private:
  // Counts a thread from before it waits for the mutex.
  struct Presence {
    explicit Presence(std::atomic<int>* counter);
    ~Presence();
    std::atomic<int>* callers;
    bool alone = true;
  };

  void check_not_lost() const;

  std::string_view slot_;
  Presence presence_;
  std::unique_lock<std::mutex> lock_;
};

// Runs the body of a slot.
template <class Body>
tenon_status enter(void* device, std::string_view slot, const Body& body) {
  return guard(host->fail, [&] {
    Call call(device, slot);
    call.admit();
    return body(call);
  });
}

// Where the simulator keeps `bytes` bytes at an address of `device`. `work` then uses the buffer.
std::byte* resolve(Call& call, const Device& device, const void* address, uint64_t bytes,
                   Work& work);

}  // namespace tenon::sim
