// A stream as the user knows it: a queue, its memory, its faults, and the capture that it is in.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/src/memory/faults.hpp"
#include "core/src/memory/orphaned_faults.hpp"
#include "core/src/stream/foreign_graphs.hpp"
#include "core/src/sync/mark.hpp"

namespace tenon::core {

class Capture;
class Pool;

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum class Role {
    kUser,
    kFallback,  // Runs host kernels for other devices. Their streams report its faults.
    kGraph,     // Only ever captured. What its work needs stays with it.
  };

  Stream(std::shared_ptr<Queue> queue, Role role, ForeignGraphs& foreign_graphs,
         OrphanedFaults& orphans);
  ~Stream();

  tenon_stream* handle() const { return handle_; }
  Device& device() const { return device_; }
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  void* native() const { return native_; }
  Faults& faults() { return faults_; }
  // For a kernel that is about to be queued.
  void* fault_word();

  // `bytes` is not 0.
  void* allocate(uint64_t bytes);
  void* allocate_scratch(uint64_t bytes);
  void free_scratch(void* address);
  // Says that this stream has work on a block of `pool`. False if no live block is there.
  bool use(Pool& pool, const void* address) const;

  // False for the default stream, and for those that the core only lends to kernels.
  bool releasable() const { return releasable_; }

  // tenon_stream_suspend() and tenon_stream_resume(). The first suspension asks for a queue to
  // stand in for this one.
  void suspend(const std::function<std::shared_ptr<Queue>()>& new_relief);
  void resume();
  // Throws if it is suspended.
  void require_resumed() const {
    if (resumes_.load(std::memory_order_relaxed) == 0) [[unlikely]]
      refuse_suspended();
  }

  // These two refuse a capturing stream.
  bool query();
  void synchronize();

  // Null unless calls on this stream are being recorded.
  std::shared_ptr<Capture> capture() const {
    return capturing_.load(std::memory_order_acquire) ? current_capture() : nullptr;
  }
  // Whether work goes straight to the device: nothing observes it, records it or keeps it alive.
  bool is_plain() const {
    return role_ != Role::kGraph && !capturing_.load(std::memory_order_acquire) &&
           !device_.tables().observer.begin;
  }
  // Plain, and no other framework queues on it.
  bool is_plain_and_ours() const { return !driver_may_capture_ && is_plain(); }
  // False if it is in a capture already.
  bool enter(const std::shared_ptr<Capture>& capture, uint64_t id);
  void leave();

  // Queue::capturing(), at no cost on a stream that only Tenon queues on.
  bool driver_is_capturing() const { return driver_may_capture_ && queue_->capturing(); }
  // Keeps an object for as long as the graph that the driver is capturing lives.
  void retain(std::shared_ptr<const void> object);

  // Set once, before a wrapped stream is handed out.
  std::optional<tenon_scratch_allocator> scratch_allocator;

 private:
  friend class StreamSet;

  [[gnu::noinline]] std::shared_ptr<Capture> current_capture() const;
  [[gnu::noinline]] void* allocate_in_owners_graph(uint64_t bytes);
  void refuse_if_recording(const char* what) const;
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_suspended();

  Device& device_;
  void* const native_;
  const Role role_;
  const bool driver_may_capture_;
  std::atomic<bool> capturing_{false};
  std::atomic<uint32_t> resumes_{1};
  tenon_stream* handle_ = nullptr;
  const std::shared_ptr<Queue> queue_;
  Pool& pool_;
  Faults faults_;
  ForeignGraphs& foreign_graphs_;
  OrphanedFaults& orphans_;
  bool releasable_;

  mutable std::mutex mutex_;  // No plugin is called under it.
  std::shared_ptr<Capture> capture_;
  std::vector<void*> lent_;  // By the scratch allocator.
  Retained retained_;

  std::mutex suspension_mutex_;
  std::shared_ptr<Queue> relief_;  // Answers for a wrapped stream while that is suspended.
};

// The stream behind a handle, ready for work.
inline Stream& stream_of(const tenon_stream* handle) {
  Stream& stream = object_of(handle, "stream");
  stream.device().ready();
  stream.require_resumed();
  return stream;
}

// Refuses a stream that is not on the device of `whose`, such as "the event's".
inline void require_device(const Stream& stream, const Device& device, const char* whose) {
  if (&stream.device() != &device) [[unlikely]] {
    fail(TENON_INVALID_ARGUMENT, "`stream`: expected one on ", whose, " device, ",
         device.id().c_str(), ", given one on ", stream.device().id().c_str());
  }
}

}  // namespace tenon::core
