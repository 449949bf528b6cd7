#include "scheduler.hpp"

#include <algorithm>

namespace tenon::sim {

Scheduler::Scheduler(std::mutex& mutex, const Options& options)
    : mutex_(mutex), lazy_(options.lazy), delay_us_(options.delay_us), random_(options.seed + 1) {}

void Scheduler::enqueue(const std::shared_ptr<Stream>& stream, Work work) {
  if (!serving_) {
    std::thread([this] { serve(); }).detach();
    serving_ = true;
  }
  for (const auto& object : work.uses) ++object->pending;
  if (stream->queue.empty()) busy_.push_back(stream);
  stream->queue.push_back(std::move(work));
  if (can_run(*stream)) wake();
}

bool Scheduler::poll(const Point& point, bool waiting) {
  want(point, waiting);
  return point.reached();
}

void Scheduler::wait(const Point& point, std::unique_lock<std::mutex>& lock) {
  want(point, true);
  ++blocked_threads_;
  progress_.wait(lock, [&] { return point.reached(); });
  --blocked_threads_;
}

uint64_t Scheduler::pending_work(const Device& device) const {
  uint64_t count = 0;
  for (const auto& stream : busy_) count += stream->device == &device ? stream->queue.size() : 0;
  return count;
}

// Marks all the work that must run before `point` is reached.
void Scheduler::want(const Point& point, bool blocking) {
  if (point.reached()) return;
  std::map<const Stream*, uint64_t> visited;
  for (std::vector<Point> open{point}; !open.empty();) {
    const Point next = std::move(open.back());
    open.pop_back();
    if (next.reached()) continue;
    Stream& stream = *next.stream;
    // What was wanted before has been followed already, unless there are stalls to end.
    const uint64_t start = blocking ? stream.finished : std::max(stream.finished, stream.wanted);
    stream.wanted = std::max(stream.wanted, next.ticket);
    for (tenon_sim_stall* stall : {&stream.stall, &stream.device->stall}) {
      if (!blocking || *stall != TENON_SIM_STALL_UNTIL_WAITED) continue;
      *stall = TENON_SIM_RUNNING;
      ++stalls_broken_;
    }
    uint64_t& ticket = visited.try_emplace(&stream, start).first->second;
    for (; ticket < next.ticket; ++ticket) {
      const Point& after = stream.queue[ticket - stream.finished].after;
      if (!after.reached()) open.push_back(after);
    }
  }
  wake();
}

bool Scheduler::can_run(const Stream& stream) const {
  if (stream.device->lost) return true;
  return stream.stall == TENON_SIM_RUNNING && stream.device->stall == TENON_SIM_RUNNING &&
         stream.queue.front().after.reached() && (!lazy_ || stream.wanted > stream.finished);
}

// Any one of the highest priority that can run, or null.
std::shared_ptr<Stream> Scheduler::pick() {
  std::shared_ptr<Stream> picked;
  uint64_t equals = 0;
  for (const auto& stream : busy_) {
    if (!can_run(*stream) || (picked && stream->priority < picked->priority)) continue;
    if (picked && stream->priority > picked->priority) equals = 0;
    if (random_() % ++equals == 0) picked = stream;
  }
  return picked;
}

void Scheduler::run_next(const std::shared_ptr<Stream>& stream) {
  const Work& work = stream->queue.front();
  if (work.run && !stream->device->lost) work.run();
  for (const auto& object : work.uses) --object->pending;
  stream->queue.pop_front();
  ++stream->finished;
  if (stream->queue.empty()) std::erase(busy_, stream);
  progress_.notify_all();
}

void Scheduler::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    runnable_.wait(lock, [&] { return pick() != nullptr; });
    const std::chrono::microseconds delay(delay_us_ == 0 ? 0 : random_() % (delay_us_ + 1));
    lock.unlock();  // With no delay too, so that callers get their turn.
    std::this_thread::sleep_for(delay);
    lock.lock();
    if (const auto stream = pick()) run_next(stream);
  }
}

}  // namespace tenon::sim
