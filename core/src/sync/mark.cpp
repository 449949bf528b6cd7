#include "core/src/sync/mark.hpp"

#include "core/src/device/waiting.hpp"
#include "core/src/sync/event_pool.hpp"
#include "loader/failure.hpp"
#include "loader/interrupt.hpp"

namespace tenon::core {
namespace {

bool has_finished(void* event, const Queue& queue) noexcept {
  Device& device = queue.device();
  const loader::EventTable& table = device.tables().event;
  const Queue::Hold hold(queue);
  if (!table.native() || queue.drained()) return true;
  // Its owner may have destroyed a suspended stream, or be capturing on it.
  return device.finished(guard(loader::fail, [&]() -> tenon_status {
    if (hold.suspended()) return queue.idle() ? TENON_OK : TENON_NOT_READY;
    return queue.capturing() ? TENON_NOT_READY : table.query(event);
  }));
}

}  // namespace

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
  void* event = device.part<EventPool>().take(timed);
  try {
    record(event, *queue_);
  } catch (...) {
    device.part<EventPool>().put(event, timed);
    throw;
  }
  native_ = event;
}

void Mark::record(void* event, Queue& queue) {
  Device& device = queue.device();
  const bool captured = queue.wrapped() && queue.capturing();
  device.check(device.tables().event.record(event, queue.native()), "record an event");
  captured_ = captured;
  seen_complete_.store(false, std::memory_order_relaxed);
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
    device.part<EventPool>().put(native_, timed_);
    return;
  }
  auto& events = device.part<EventPool>();
  if (events.can_rerecord() && events.try_put(native_, timed_)) return;
  // It keeps the queue, which some drivers read through the event.
  events.put_when(native_, timed_,
                  [event = native_, queue = queue_, waiters = waiters_.marks()]() mutable {
                    return has_finished(event, *queue) && all_settled(waiters, false);
                  });
}

std::shared_ptr<Mark> Mark::on(const std::shared_ptr<Queue>& queue) {
  if (queue == nullptr || queue->immediate()) return nullptr;
  const Queue::Hold hold(*queue);
  if (hold.detached() || (queue->device().gone() && !exiting)) return nullptr;
  if (hold.suspended()) return on(hold.relief());
  try {
    if (!exiting && !hold.closing() && queue->device().may_clean_up() && !queue->capturing()) {
      return std::make_shared<Mark>(queue, false);
    }
  } catch (const Error& error) {
    log(TENON_LOG_DEBUG, error.what());
  }
  return std::shared_ptr<Mark>(new Mark(queue));
}

bool Mark::try_move(const std::shared_ptr<Queue>& queue) {
  Device& device = queue->device();
  if (!device.part<EventPool>().can_rerecord()) return false;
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

void Mark::make_wait(Queue& waiter) {
  if (queue_.get() == &waiter || queue_->passed(ticket_)) return;
  if (!captured_) {
    if (waiter.wrapped()) waiter.refuse_if_capturing("wait for an event from outside the graph");
    if (queue_->wrapped()) {
      if (known_complete()) return;
      refuse_if_locked("make a stream wait for an event");
    }
  } else if (!waiter.wrapped()) {
    refuse_if_captured("make one of Tenon's own streams wait for");
  }
  Device& producer = queue_->device().ready();
  Device& consumer = waiter.device();
  const loader::EventTable& table = consumer.tables().event;
  const bool reachable =
      &producer == &consumer ||
      (&producer.driver() == &consumer.driver() && producer.tables().event.native() &&
       (table.abi.flags & TENON_EVENT_TABLE_CROSS_DEVICE) != 0);
  if (!reachable || follows_queue()) return synchronize();
  if (!producer.part<EventPool>().can_rerecord()) add_waiter(waiter);
  consumer.check(table.wait(waiter.native(), native_), "wait for an event");
  queue_->pass(ticket_);  // An emulated wait blocks.
}

bool Mark::known_complete() const {
  return queue_->passed(ticket_) || queue_->drained() || seen_complete_;
}

void Mark::refuse_if_locked(const char* what) const {
  const uint32_t flags = queue_->device().tables().interop.abi.flags;
  if ((flags & TENON_INTEROP_TABLE_CAPTURE_LOCKS_EVENTS) != 0) queue_->refuse_if_capturing(what);
}

bool Mark::complete() const {
  refuse_if_captured("query");
  const Queue::Hold hold(*queue_);
  if (known_complete()) return true;
  if (follows_queue() || hold.suspended()) return queue_->idle();
  refuse_if_locked("query an event");
  Device& device = queue_->device();
  if (!device.check_ready(device.tables().event.query(native_), "query an event")) return false;
  note_complete();
  return true;
}

void Mark::synchronize() const {
  refuse_if_captured("wait for");
  if (known_complete()) return;
  Device& device = queue_->device();
  poll_if_interruptible(device, [&] { return complete(); });
  const Queue::Hold hold(*queue_);
  if (follows_queue() || hold.suspended()) return queue_->synchronize();
  if (queue_->drained()) return;
  refuse_if_locked("wait for an event");
  device.check(device.tables().event.synchronize(native_), "synchronize an event");
  note_complete();
}

void Mark::note_complete() const {
  queue_->pass(ticket_);
  seen_complete_ = true;
}

bool Mark::settle(bool block) const {
  // While the process exits the driver is left alone, so nothing is known to have finished.
  if (queue_->device().gone()) return !exiting;
  if (known_complete()) return true;
  if (!queue_->device().may_clean_up()) return false;
  try {
    if (queue_->capturing()) return false;
    if (!block) return complete();
    synchronize();
    return true;
  } catch (const Error& error) {
    if (error.status() == TENON_INTERRUPTED) throw;
    log(TENON_LOG_DEBUG, error.what());
    return false;
  }
}

void wait_for(const std::shared_ptr<Queue>& queue) {
  // A mark, since a queue that other threads keep busy is never idle.
  if (loader::interruptible() && !queue->immediate() && !queue->capturing() && !queue->idle()) {
    if (const auto mark = Mark::on(queue)) return mark->synchronize();
  }
  queue->synchronize();
}

bool all_settled(Marks& marks, bool block) {
  for (auto& mark : marks) {
    if (mark != nullptr && mark->settle(block)) mark = nullptr;
  }
  std::erase(marks, nullptr);
  return marks.empty();
}

void after(Backlog& backlog, Marks marks, std::function<void()> action) {
  backlog.add([marks = std::move(marks), action = std::move(action)](bool block) mutable {
    if (!all_settled(marks, block)) return false;
    action();
    return true;
  });
}

}  // namespace tenon::core
