// The reference plugin's hardware: memory that the host cannot address, and queues on threads.
#pragma once

#include <tenon/plugin.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace tenon::reference {

// Past what 32 bits can count. Only pages that are touched cost memory.
inline constexpr uint64_t kCapacity = uint64_t{16} << 30;

using Work = std::function<void()>;
using Graph = std::vector<Work>;

// Becomes the time at which a piece of work finished.
using Fence = std::shared_future<std::chrono::steady_clock::time_point>;
bool reached(const Fence& fence);

// Runs work in order, on a thread of its own.
class Queue {
 public:
  Queue();
  ~Queue();

  Fence submit(Work work);
  // That of the latest work.
  Fence tail();

  // While it has a value, work is added to it and does not run.
  std::optional<Graph> captured;
  uint64_t capture_id = 0;

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<std::chrono::steady_clock::time_point()>> waiting_;
  Fence tail_;
  bool closing_ = false;
  std::thread thread_;
};

// Queues the work, or with no queue does it now.
void perform(Queue* queue, Work work);

class Event {
 public:
  void set(Fence fence);
  Fence get();

 private:
  std::mutex mutex_;
  Fence fence_;
};

struct Device {
  std::atomic<uint64_t> used = 0;
  Queue default_queue;
};

// Gives a device address, aligned to a page.
void* allocate(Device& device, uint64_t bytes);
void release(Device& device, void* address);

struct Place {
  std::byte* storage;  // Where the host finds the address.
  uint64_t offset;     // From the start of its allocation.
};
// Throws unless all the bytes lie in one allocation.
Place locate(const void* address, uint64_t bytes = 1);

Work copy_work(void* to, const void* from, uint64_t bytes, tenon_copy_kind kind);

}  // namespace tenon::reference
