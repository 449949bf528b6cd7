#include "core/src/sync/queue.hpp"

#include <chrono>
#include <thread>

#include "loader/failure.hpp"

namespace tenon::core {

Queue::~Queue() {
  if (!wrapped() && !detached_) destroy_when_idle();
}

void Queue::destroy_when_idle() {
  device_.backlog().add([&device = device_, native = native_, count = count_](bool block) {
    if (device.gone()) return true;
    if (!device.may_clean_up()) return false;
    const loader::StreamTable& table = device.tables().stream;
    if (!device.finished(block ? table.synchronize(native) : table.query(native))) return false;
    if (device.check_or_log(table.destroy(native), "destroy a stream")) --*count;
    return true;
  });
}

bool Queue::capturing() const {
  if (!wrapped()) return building_graph;
  const auto& is_capturing = device_.tables().interop.is_capturing;
  const Hold hold(*this);
  if (!is_capturing || hold.detached() || suspended_) return false;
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
  if (!device_.check_ready(device_.tables().stream.query(hold.native()), "query a stream")) {
    return false;
  }
  pass(ticket);
  return true;
}

void Queue::synchronize() const {
  const Hold hold(*this);
  if (hold.detached()) return;
  refuse_if_capturing("wait for a stream");
  const uint64_t ticket = tickets_;
  device_.check(device_.tables().stream.synchronize(hold.native()), "synchronize a stream");
  pass(ticket);
}

void Queue::pass(uint64_t ticket) const {
  for (uint64_t known = passed_; known < ticket;) {
    if (passed_.compare_exchange_weak(known, ticket)) return;
  }
}

void Queue::announce(std::atomic<bool>& flag) {
  flag = true;
  if (holds_ == 0) return;
  const OutsidePlugins outside;  // A holder may be waiting for the plugin that this thread is in.
  while (holds_ != 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void Queue::suspend(const std::shared_ptr<Queue>& relief) {
  if (relief_ == nullptr) relief_ = relief;
  announce(suspended_);
}

void Queue::detach() {
  if (!wrapped()) {
    detached_ = true;
    return destroy_when_idle();
  }
  if (device_.gone()) return;
  announce(closing_);
  const tenon_status status = guard(loader::fail, [&] {
    if (capturing()) return;
    synchronize();
    drained_ = true;
  });
  device_.check_or_log(status, "finish a wrapped stream");
  announce(detached_);
  device_.check_or_log(device_.tables().interop.unwrap(TENON_NATIVE_STREAM, native_),
                       "unwrap a stream");
}

}  // namespace tenon::core
