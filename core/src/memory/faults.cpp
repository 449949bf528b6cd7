#include "core/src/memory/faults.hpp"

#include <algorithm>

namespace tenon::core {
namespace {

std::string describe_fault(uint32_t code) {
  const std::lock_guard lock(table_mutex());
  const auto found = fault_meanings().find(code);
  if (found != fault_meanings().end()) return found->second;
  return absl::StrCat("a kernel reported the unknown fault ", code);
}

}  // namespace

std::map<uint32_t, std::string>& fault_meanings() {
  static auto& meanings = *new std::map<uint32_t, std::string>;
  return meanings;
}

void merge_watches(FaultWatches& watches, const FaultWatches& more) {
  for (const FaultWatch& watch : more) {
    auto* known = std::ranges::find(watches, watch.board, &FaultWatch::board);
    if (known == watches.end()) {
      watches.push_back(watch);
    } else {
      known->tick = std::max(known->tick, watch.tick);
    }
  }
  const auto spent = [](const FaultWatch& watch) {
    return watch.board->device().abandoned() || !watch.board->pending(watch.tick);
  };
  watches.erase(std::ranges::remove_if(watches, spent).begin(), watches.end());
}

void report_faults(const FaultWatches& watches) {
  // All are read first, so that a failure to read one loses no fault of another.
  for (const FaultWatch& watch : watches) watch.board->read(watch.tick);
  std::string first;
  for (const auto& [board, tick] : watches) {
    const uint32_t code = board->take(tick);
    if (code != 0 && first.empty()) first = describe_fault(code) + " on " + board->device().id();
  }
  if (!first.empty()) fail(TENON_KERNEL_FAULT, first);
}

void Faults::note_use(const void* word) {
  const std::lock_guard lock(mutex_);
  board_->note_use(word);
  any_ = true;
}

void Faults::note_fault(uint32_t code) {
  const std::lock_guard lock(mutex_);
  board_->note_fault(code);
  any_ = true;
}

void Faults::follow(const FaultWatches& watches) {
  const std::lock_guard lock(mutex_);
  merge_watches(followed_, watches);
  if (!followed_.empty()) any_ = true;
}

FaultWatches Faults::take_snapshot() {
  const std::lock_guard lock(mutex_);
  merge_watches(followed_, {});
  FaultWatches all = followed_;
  if (const uint64_t tick = board_->seal()) all.push_back({board_, tick});
  any_ = !all.empty();
  return all;
}

}  // namespace tenon::core
