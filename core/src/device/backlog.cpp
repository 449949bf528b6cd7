#include "core/src/device/backlog.hpp"

namespace tenon::core {

void Backlog::add(Task task) {
  if (!task(false)) defer(std::move(task));
}

void Backlog::defer(Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  size_ = tasks_.size();
}

void Backlog::run(bool block, size_t patience) {
  size_t misses = 0;
  for (size_t left = size_; left > 0 && misses < patience; --left) {
    Task task;
    size_t others = 0;
    {
      const std::lock_guard lock(mutex_);
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
      size_ = others = tasks_.size();
    }
    bool done = false;
    try {
      done = task(block);
    } catch (...) {
      defer(std::move(task));
      throw;
    }
    if (done) {
      task = nullptr;
      // What it owned may have added tasks, which get their turn too.
      if (const size_t now = size_; now > others) left += now - others;
    } else {
      defer(std::move(task));
      ++misses;
    }
  }
}

}  // namespace tenon::core
