#include "core/src/stream/stream.hpp"

#include <algorithm>
#include <utility>

#include "core/src/memory/allocator.hpp"
#include "loader/failure.hpp"

namespace tenon::core {

Stream::Stream(std::shared_ptr<Queue> queue, Role role, ForeignGraphs& foreign_graphs,
               OrphanedFaults& orphans)
    : device_(queue->device()),
      native_(queue->native()),
      role_(role),
      driver_may_capture_(role == Role::kGraph || queue->wrapped()),
      queue_(std::move(queue)),
      pool_(device_.part<Allocator>().attach(role == Role::kGraph ? nullptr : queue_)),
      faults_(device_),
      foreign_graphs_(foreign_graphs),
      orphans_(orphans),
      releasable_(role == Role::kUser) {}

Stream::~Stream() {
  if (role_ != Role::kUser && handle_ != nullptr) take_object(handle_, "stream");
  if (device_.abandoned()) return;
  const std::shared_ptr<Mark> end = Mark::on(queue_);
  pool_.detach(end);
  // A graph's faults are those of the streams that launch it.
  if (role_ != Role::kGraph) orphans_.adopt(faults_.snapshot(), end);
}

void* Stream::fault_word() {
  const bool captured = driver_is_capturing();
  void* word = faults_.board().word(captured);
  if (captured && queue_->wrapped()) retain(faults_.board().expect_replays());
  return word;
}

void* Stream::allocate(uint64_t bytes) {
  if (queue_->wrapped() && queue_->capturing()) [[unlikely]]
    return allocate_in_owners_graph(bytes);
  return device_.part<Allocator>().allocate(pool_, bytes);
}

void* Stream::allocate_in_owners_graph(uint64_t bytes) {
  Allocation allocation = allocate_from(pool_, bytes);
  retain(pool_.pin(number_of(allocation.get()), 0));
  return allocation.release();
}

void* Stream::allocate_scratch(uint64_t bytes) {
  // A graph of ours can keep only our own memory alive.
  if (!scratch_allocator || capturing_) return allocate(bytes);
  void* address = nullptr;
  const tenon_status status = scratch_allocator->allocate(scratch_allocator->self, bytes, &address);
  if (status != TENON_OK) loader::throw_failure(status, "the stream's scratch allocator failed");
  if (address == nullptr) fail(TENON_FAILED, "the stream's scratch allocator gave null");
  const std::lock_guard lock(mutex_);
  return lent_.emplace_back(address);
}

void Stream::free_scratch(void* address) {
  if (scratch_allocator) {
    std::unique_lock lock(mutex_);
    if (const auto lent = std::ranges::find(lent_, address); lent != lent_.end()) {
      lent_.erase(lent);
      lock.unlock();
      return scratch_allocator->free(scratch_allocator->self, address);
    }
  }
  free_memory(address);
}

bool Stream::use(Pool& pool, const void* address) const {
  // Another stream's pool counts even where they share a queue: it may change hands.
  const bool ordered = &pool == &pool_ || queue_->immediate() || role_ == Role::kGraph;
  return pool.add_user(number_of(address), ordered ? nullptr : queue_).address != 0;
}

void Stream::retain(std::shared_ptr<const void> object) {
  if (queue_->wrapped()) return foreign_graphs_.keep(*queue_, std::move(object));
  const std::lock_guard lock(mutex_);
  retained_.insert(std::move(object));
}

void Stream::suspend(const std::function<std::shared_ptr<Queue>()>& new_relief) {
  if (!queue_->wrapped()) refuse("stream", "a wrapped one", "one of Tenon's own");
  const OutsidePlugins outside;
  const std::lock_guard lock(suspension_mutex_);
  require_resumed();
  if (resumes_ == 1) {
    if (relief_ == nullptr) relief_ = new_relief();
    // What its owner captures does not run, so there is nothing new to wait for.
    if (!queue_->capturing()) Mark(queue_, false).make_wait(*relief_);
    queue_->suspend(relief_);
  }
  --resumes_;
}

void Stream::resume() {
  if (!queue_->wrapped()) refuse("stream", "a wrapped one", "one of Tenon's own");
  const OutsidePlugins outside;
  const std::lock_guard lock(suspension_mutex_);
  if (resumes_++ == 0) queue_->resume();
}

void Stream::refuse_suspended() {
  fail(TENON_INVALID_STATE, "`stream` is suspended: call tenon_stream_resume() first");
}

void Stream::refuse_if_recording(const char* what) const {
  if (capturing_) fail(TENON_INVALID_STATE, "cannot ", what, " a stream during its capture");
}

bool Stream::query() {
  refuse_if_recording("query");
  return queue_->idle();
}

void Stream::synchronize() {
  refuse_if_recording("synchronize");
  const FaultWatches watches = faults_.snapshot();
  wait_for(queue_);
  device_.backlog().poll();
  report_faults(watches);
}

std::shared_ptr<Capture> Stream::current_capture() const {
  const std::lock_guard lock(mutex_);
  return capture_;
}

bool Stream::enter(const std::shared_ptr<Capture>& capture, uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (capture_ != nullptr) return false;
  capture_ = capture;
  capturing_ = true;
  pool_.set_capture(id);
  return true;
}

void Stream::leave() {
  std::shared_ptr<Capture> left;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  left.swap(capture_);
  capturing_ = false;
  pool_.set_capture(0);
}

}  // namespace tenon::core
