#include "core/src/queue.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// For clean-up: whether a query, or a wait, says that the work has finished.
bool finished(Device& device, tenon_status status) {
  return status != TENON_NOT_READY && device.tolerate(status, "wait for released work");
}

bool all_settled(Marks& marks, bool block) {
  std::erase_if(marks, [&](const auto& mark) { return mark == nullptr || mark->settle(block); });
  return marks.empty();
}

}  // namespace

Queue::~Queue() {
  if (!wrapped() && !detached_) destroy_when_idle();
}

void Queue::destroy_when_idle() {
  device_.backlog().add([&device = device_, native = native_, count = count_](bool block) {
    if (device.gone()) return true;
    const loader::StreamTable& table = device.tables().stream;
    if (!finished(device, block ? table.synchronize(native) : table.query(native))) return false;
    if (device.tolerate(table.destroy(native), "destroy a stream")) --*count;
    return true;
  });
}

bool Queue::capturing() const {
  if (!wrapped()) return building_graph;
  const auto& is_capturing = device_.tables().interop.is_capturing;
  const Hold hold(*this);
  if (!is_capturing || hold.detached()) return false;
  uint32_t answer = 0;
  device_.check(is_capturing(native_, &answer), "ask whether a stream is capturing");
  return answer != 0;
}

void Queue::refuse_if_capturing(const char* what) const {
  if (!capturing()) return;
  // UNSUPPORTED tells the graph that is being built to replay this part call by call.
  fail(wrapped() ? TENON_INVALID_STATE : TENON_UNSUPPORTED, "cannot ", what, " on ", device_.id(),
       " while the stream's owner is capturing a graph on it");
}

bool Queue::idle() const {
  const Hold hold(*this);
  if (hold.detached()) return true;
  refuse_if_capturing("query a stream");
  const uint64_t ticket = tickets_;
  if (!device_.check_ready(device_.tables().stream.query(native_), "query a stream")) return false;
  pass(ticket);
  return true;
}

void Queue::synchronize() const {
  const Hold hold(*this);
  if (hold.detached()) return;
  refuse_if_capturing("wait for a stream");
  const uint64_t ticket = tickets_;
  device_.check(device_.tables().stream.synchronize(native_), "synchronize a stream");
  pass(ticket);
}

void Queue::pass(uint64_t ticket) const {
  for (uint64_t known = passed_; known < ticket;) {
    if (passed_.compare_exchange_weak(known, ticket)) return;
  }
}

void Queue::wait(Mark& mark) {
  if (mark.queue_.get() == this || mark.queue_->passed(mark.ticket_)) return;
  if (!mark.captured_) {
    if (wrapped()) refuse_if_capturing("wait for an event from outside the graph");
  } else if (!wrapped()) {
    mark.refuse_if_captured("make one of Tenon's own streams wait for");
  }
  Device& producer = mark.queue_->device().ready();
  const loader::EventTable& table = device_.tables().event;
  const bool reachable =
      &producer == &device_ ||
      (&producer.driver() == &device_.driver() && producer.tables().event.native() &&
       (table.abi.flags & TENON_EVENT_TABLE_CROSS_DEVICE) != 0);
  if (!reachable || mark.follows_queue()) return mark.synchronize();
  if (!producer.events().can_rerecord()) mark.add_waiter(*this);
  device_.check(table.wait(native_, mark.native_), "wait for an event");
  mark.queue_->pass(mark.ticket_);  // An emulated wait blocks.
}

void Queue::detach() {
  if (!wrapped()) {
    detached_ = true;
    return destroy_when_idle();
  }
  if (device_.gone()) return;
  const auto announce = [&](std::atomic<bool>& flag) {
    flag = true;
    while (holds_ != 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
  };
  announce(closing_);
  const tenon_status status = guard(loader::fail, [&] {
    if (!capturing()) synchronize();
  });
  device_.tolerate(status, "finish a wrapped stream");
  announce(detached_);
  device_.tolerate(device_.tables().interop.unwrap(TENON_NATIVE_STREAM, native_),
                   "unwrap a stream");
}

void QueueRefs::add(const std::shared_ptr<Queue>& queue) {
  std::erase_if(queues_, [&](const auto& known) {
    return known.expired() || (!known.owner_before(queue) && !queue.owner_before(known));
  });
  queues_.push_back(queue);
}

Marks QueueRefs::marks(const Queue* except) const {
  Marks marks;
  for (const auto& known : queues_) {
    if (const auto queue = known.lock(); queue.get() != except) marks.push_back(Mark::on(queue));
  }
  return marks;
}

Mark::Mark(std::shared_ptr<Queue> queue, bool timed) : queue_(std::move(queue)), timed_(timed) {
  Device& device = queue_->device();
  void* event = device.events().take(timed);
  try {
    record(event, *queue_);
  } catch (...) {
    device.events().put(event, timed);
    throw;
  }
  native_ = event;
}

void Mark::record(void* event, Queue& queue) {
  Device& device = queue.device();
  const bool captured = queue.wrapped() && queue.capturing();
  device.check(device.tables().event.record(event, queue.native()), "record an event");
  captured_ = captured;
  if (!device.tables().event.native()) ticket_ = queue.take_ticket();
}

void Mark::refuse_if_captured(const char* what) const {
  if (!captured_) return;
  fail(TENON_INVALID_STATE, "cannot ", what,
       " an event that was recorded while the stream's owner was capturing a graph");
}

Mark::~Mark() {
  Device& device = queue_->device();
  if (native_ == nullptr || device.abandoned()) return;
  if (captured_ || device.gone()) {
    device.events().put(native_, timed_);
    return;
  }
  device.events().retire(native_, timed_, waiters_.marks());
}

std::shared_ptr<Mark> Mark::on(const std::shared_ptr<Queue>& queue) {
  if (queue == nullptr || queue->immediate()) return nullptr;
  const Queue::Hold hold(*queue);
  if (hold.detached() || (queue->device().gone() && !exiting)) return nullptr;
  try {
    if (!exiting && !hold.closing() && !queue->capturing()) {
      return std::make_shared<Mark>(queue, false);
    }
  } catch (const Error& error) {
    log(TENON_LOG_DEBUG, error.what());
  }
  return std::shared_ptr<Mark>(new Mark(queue));
}

bool Mark::try_move(const std::shared_ptr<Queue>& queue) {
  Device& device = queue->device();
  if (!device.events().can_rerecord()) return false;
  record(native_, *queue);
  if (queue_ != queue) queue_ = queue;
  return true;
}

bool Mark::follows_queue() const {
  return native_ == nullptr || (queue_->wrapped() && !queue_->device().tables().event.native());
}

void Mark::add_waiter(Queue& waiter) {
  const std::lock_guard lock(mutex_);
  waiters_.add(waiter.shared_from_this());
}

bool Mark::complete() const {
  refuse_if_captured("query");
  if (queue_->passed(ticket_)) return true;
  if (follows_queue()) return queue_->idle();
  Device& device = queue_->device();
  if (!device.check_ready(device.tables().event.query(native_), "query an event")) return false;
  queue_->pass(ticket_);
  return true;
}

void Mark::synchronize() const {
  refuse_if_captured("wait for");
  if (queue_->passed(ticket_)) return;
  if (follows_queue()) return queue_->synchronize();
  Device& device = queue_->device();
  device.check(device.tables().event.synchronize(native_), "synchronize an event");
  queue_->pass(ticket_);
}

bool Mark::settle(bool block) const noexcept {
  // While the process exits the driver is left alone, so nothing is known to have finished.
  if (queue_->device().gone()) return !exiting;
  try {
    if (!block) return complete();
    synchronize();
    return true;
  } catch (const std::exception& error) {
    log(TENON_LOG_DEBUG, error.what());
    return false;
  }
}

void after(Backlog& backlog, Marks marks, std::function<void()> action) {
  backlog.add([marks = std::move(marks), action = std::move(action)](bool block) mutable {
    if (!all_settled(marks, block)) return false;
    action();
    return true;
  });
}

void* EventPool::try_take(bool timed) {
  const std::lock_guard lock(mutex_);
  if (free_[timed].empty()) return nullptr;
  void* event = free_[timed].back();
  free_[timed].pop_back();
  return event;
}

void* EventPool::take(bool timed) {
  if (void* event = try_take(timed)) return event;
  pending_.poll();
  if (void* event = try_take(timed)) return event;
  void* event = nullptr;
  device_.check(device_.tables().event.create(timed ? TENON_EVENT_TIMED : 0, &event),
                "create an event");
  if (event == nullptr) fail(TENON_FAILED, device_.id(), " created a null event");
  return event;
}

bool EventPool::try_put(void* event, bool timed) {
  const std::lock_guard lock(mutex_);
  if (free_[timed].size() >= kMaxFree) return false;
  free_[timed].push_back(event);
  return true;
}

void EventPool::put(void* event, bool timed) {
  // A lost device takes nothing back, but an emulated event is the core's own.
  if (try_put(event, timed) || (device_.gone() && device_.tables().event.native())) return;
  device_.tolerate(device_.tables().event.destroy(event), "destroy an event");
}

void EventPool::retire(void* event, bool timed, Marks waiters) {
  if (can_rerecord() && try_put(event, timed)) return;
  pending_.add([this, event, timed, waiters = std::move(waiters)](bool) mutable {
    if (device_.gone()) return true;
    const loader::EventTable& table = device_.tables().event;
    if (table.native() && !finished(device_, table.query(event))) return false;
    if (!all_settled(waiters, false)) return false;
    put(event, timed);
    return true;
  });
}

}  // namespace tenon::core
