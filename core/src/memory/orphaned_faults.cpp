#include "core/src/memory/orphaned_faults.hpp"

#include <algorithm>

#include "loader/failure.hpp"

namespace tenon::core {
namespace {

constexpr int kMaxOrphanedFaults = 16;

}  // namespace

void OrphanedFaults::adopt(const FaultWatches& watches, const std::shared_ptr<Mark>& end) {
  if (watches.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    merge_watches(orphans_, watches);
  }
  // Most hold no fault, and their words can then serve another stream.
  after(device_.backlog(), {end}, [this, watches] {
    const tenon_status status = guard(loader::fail, [&] {
      for (const auto& [board, tick] : watches) {
        if (board->device().may_clean_up()) board->read(tick);
      }
    });
    device_.check_or_log(status, "look for a released stream's faults");
    const std::lock_guard lock(mutex_);
    merge_watches(orphans_, {});
    // One fault is all that a wait reports, so a program that never waits need not keep the rest.
    const auto faulted = [](const FaultWatch& watch) { return watch.board->faulted(watch.tick); };
    if (std::ranges::count_if(orphans_, faulted) > kMaxOrphanedFaults) {
      orphans_.erase(std::ranges::find_if(orphans_, faulted));
    }
  });
}

FaultWatches OrphanedFaults::snapshot() {
  const std::lock_guard lock(mutex_);
  merge_watches(orphans_, {});
  return orphans_;
}

}  // namespace tenon::core
