#include "core/src/memory/fault_board.hpp"

#include <algorithm>
#include <bitset>

#include "core/src/memory/allocator.hpp"

namespace tenon::core {
namespace {

void clear_words(Device& device, uint32_t* first, size_t count) {
  static constexpr std::array<uint32_t, FaultBoard::kWords> kZeros{};
  device.check(device.tables().device.copy(first, kZeros.data(), count * sizeof(uint32_t),
                                           TENON_HOST_TO_DEVICE),
               "clear a fault word");
}

}  // namespace

size_t FaultBoard::open_slot() {
  if (!sealed_) return open_;
  sealed_ = false;
  for (size_t index = 0; index < kForGraphs; ++index) {
    if (slots_[index].first_use == 0) return open_ = index;
  }
  return open_;
}

void FaultBoard::stamp(Slot& slot) {
  slot.last_use = ++clock_;
  if (slot.first_use == 0) slot.first_use = clock_;
}

void* FaultBoard::word(bool captured) {
  std::unique_lock lock(mutex_);
  if (words_ == nullptr) {
    lock.unlock();
    const auto created = std::static_pointer_cast<uint32_t>(
        device_.part<Allocator>().allocate_fault_words(kWords * sizeof(uint32_t)));
    clear_words(device_, created.get(), kWords);
    lock.lock();
    if (words_ == nullptr) words_ = created;
  }
  captured_ |= captured;
  return words_.get() + (captured ? kForGraphs : open_slot());
}

void FaultBoard::note_use(const void* word) {
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[static_cast<const uint32_t*>(word) - words_.get()];
  stamp(slot);
  slot.unread = true;
}

void FaultBoard::note_fault(uint32_t code) {
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[open_slot()];
  stamp(slot);
  if (slot.code == 0) slot.code = code;
}

uint64_t FaultBoard::note_replay() {
  const std::lock_guard lock(mutex_);
  if (!captured_) return 0;
  stamp(slots_[kForGraphs]);
  slots_[kForGraphs].unread = true;
  return clock_;
}

std::shared_ptr<const void> FaultBoard::expect_replays() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const void> token = replays_.lock();
  if (token == nullptr) {
    replays_ = token = std::make_shared<std::shared_ptr<FaultBoard>>(shared_from_this());
  }
  return token;
}

uint64_t FaultBoard::seal() {
  const std::lock_guard lock(mutex_);
  sealed_ = true;
  const bool any = std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.due(clock_); });
  return any ? clock_ : 0;
}

bool FaultBoard::pending(uint64_t tick) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.due(tick); });
}

bool FaultBoard::faulted(uint64_t tick) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(slots_,
                             [&](const Slot& slot) { return slot.due(tick) && slot.code != 0; });
}

void FaultBoard::retire(size_t index, uint64_t tick) {
  Slot& slot = slots_[index];
  if (slot.code != 0 || (index == kForGraphs && !replays_.expired())) return;
  if (slot.last_use <= tick) {
    slot = {};
  } else {
    slot.first_use = std::max(slot.first_use, tick + 1);
  }
}

void FaultBoard::read(uint64_t tick) {
  const auto serial = device_.serialize();  // First, as a kernel that waits holds it already.
  const std::lock_guard reading(reading_);
  std::bitset<kWords> wanted;
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < kWords; ++i) wanted[i] = slots_[i].due(tick) && slots_[i].unread;
  if (wanted.none() || device_.gone()) return;
  uint32_t* const words = words_.get();
  lock.unlock();

  std::array<uint32_t, kWords> codes{};
  device_.check(
      device_.tables().device.copy(codes.data(), words, sizeof(codes), TENON_DEVICE_TO_HOST),
      "read a fault word");
  for (size_t i = 0; i < kWords; ++i) {
    if (!wanted[i] || codes[i] == 0) continue;
    // Kept before it is cleared, which may fail.
    lock.lock();
    Slot& slot = slots_[i];
    if (!slot.due(tick)) slot.first_use = tick;
    if (slot.code == 0) slot.code = codes[i];
    lock.unlock();
    clear_words(device_, words + i, 1);
  }
  lock.lock();
  for (size_t i = 0; i < kWords; ++i) {
    if (wanted[i] && slots_[i].due(tick)) retire(i, tick);
  }
}

uint32_t FaultBoard::take(uint64_t tick) {
  const std::lock_guard lock(mutex_);
  Slot first;
  for (size_t i = 0; i < kWords; ++i) {
    Slot& slot = slots_[i];
    if (!slot.due(tick) || (slot.code == 0 && !device_.gone())) continue;
    if (first.code == 0 || (slot.code != 0 && slot.first_use < first.first_use)) first = slot;
    slot.code = 0;
    retire(i, tick);
  }
  return first.code;
}

}  // namespace tenon::core
