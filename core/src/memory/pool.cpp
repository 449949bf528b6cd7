#include "core/src/memory/pool.hpp"

#include <algorithm>
#include <utility>

#include "core/src/base/thread_state.hpp"

namespace tenon::core {
namespace {

constexpr uint64_t kSegmentGranule = uint64_t{2} << 20;

// How much of a block calls may name. A kernel that a graph runs again still has its operands,
// although the user may have freed them, or the capture may have reused them at another size.
uint64_t usable_bytes(const Block& block) {
  if (block.pins != 0 && call_depth > 0) return block.rounded;
  return block.state == Block::State::kLive ? block.requested : 0;
}

}  // namespace

Pool::Pool(Device& device, bool pinned)
    : device_(device),
      pinned_(pinned),
      splits_(pinned || (device.info().flags & TENON_DEVICE_NO_SPLIT) == 0),
      granule_(std::max<uint64_t>(device.info().alignment, 256)) {}

inline Block*& Pool::recent_of(uint64_t rounded) {
  if (last_size_.first != rounded) last_size_ = {rounded, &recent_[rounded].first};
  return *last_size_.second;
}

inline void* Pool::hand_out(Block& block, uint64_t bytes) {
  if (block.state != Block::State::kHeld) used_ += block.bytes;
  peak_ = std::max(peak_, used_);
  ++allocations_;
  block.state = Block::State::kLive;
  block.requested = bytes;
  block.rounded = round(bytes);
  block.capture_id = capture_id_;
  last_handed_out_ = &block;
  return reinterpret_cast<void*>(block.address);
}

void* Pool::reuse(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!freed_in_capture_.empty()) [[unlikely]] {
    if (auto held = freed_in_capture_.extract(round(bytes))) return hand_out(*held.mapped(), bytes);
  }
  Block*& first = recent_of(round(bytes));
  return first != nullptr ? hand_out(*std::exchange(first, first->next_recent), bytes) : nullptr;
}

void* Pool::fit(uint64_t bytes) {
  const uint64_t rounded = round(bytes);
  const bool small = rounded <= kSmallRequest;
  const std::lock_guard lock(mutex_);
  merge_recent();
  const auto best = free_.lower_bound({small, rounded, 0});
  if (best == free_.end()) return nullptr;
  const auto [found_small, size, address] = *best;
  if (found_small != small || (!splits_ && size - rounded > rounded / 4)) return nullptr;
  free_.erase(best);
  return carve(blocks_.at(address), bytes);
}

void* Pool::grow(Segment segment, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  reserved_ += segment.bytes;
  ++segments_added_;
  return carve(add_block(segment, segment.address, segment.bytes, round(bytes) <= kSmallRequest),
               bytes);
}

Block& Pool::add_block(Segment segment, uintptr_t address, uint64_t bytes, bool small) {
  Block& block = blocks_[address];
  block = {.address = address, .bytes = bytes, .small = small, .segment = segment};
  starts_[address] = &block;
  return block;
}

void* Pool::carve(Block& block, uint64_t bytes) {
  const uint64_t rounded = round(bytes);
  if (splits_ && block.bytes > rounded) {
    const Block& rest =
        add_block(block.segment, block.address + rounded, block.bytes - rounded, block.small);
    free_.emplace(rest.small, rest.bytes, rest.address);
    block.bytes = rounded;
  }
  return hand_out(block, bytes);
}

bool Pool::free(uintptr_t address) {
  std::unique_lock lock(mutex_);
  Block* named = last_handed_out_;
  if (named == nullptr || named->address != address) {
    const auto found = starts_.find(address);
    if (found == starts_.end()) return false;
    named = found->second;
  }
  Block& block = *named;
  if (block.state != Block::State::kLive) return false;
  block.state = Block::State::kHeld;
  if (block.pins == 0) {
    settle(block, lock);
  } else if (capture_id_ != 0 && block.capture_id == capture_id_ && block.pins == 1 &&
             block.users.empty()) {
    freed_in_capture_.emplace(block.rounded, &block);
  }
  return true;
}

// Caches a freed block that no graph needs, now or when its other queues have passed this point.
inline void Pool::settle(Block& block, std::unique_lock<SpinLock>& lock) {
  block.users.empty() ? cache(block) : cache_after_users(block, lock);
}

void Pool::cache_after_users(Block& block, std::unique_lock<SpinLock>& lock) {
  const QueueRefs users = std::exchange(block.users, {});
  const std::shared_ptr<Queue> own = queue_;
  lock.unlock();
  after(device_.backlog(), users.marks(own.get()), [this, &block] {
    const std::lock_guard relock(mutex_);
    cache(block);
  });
}

inline void Pool::cache(Block& block) {
  block.next_recent = std::exchange(recent_of(block.rounded), &block);
  block.state = Block::State::kRecent;
  used_ -= block.bytes;
}

void Pool::merge_recent() {
  for (const auto& [size, recent] : recent_) {
    for (Block* next = recent.first; next != nullptr;)
      merge(*std::exchange(next, next->next_recent));
  }
  recent_.clear();
  last_size_ = {};
}

void Pool::merge(Block& block) {
  block.state = Block::State::kFree;
  last_handed_out_ = nullptr;  // It may be absorbed.
  const auto mergeable = [&, segment = block.segment.address](Blocks::iterator other) {
    if (other == blocks_.end()) return false;
    const Block& neighbour = other->second;
    if (neighbour.state != Block::State::kFree || neighbour.segment.address != segment)
      return false;
    free_.erase({neighbour.small, neighbour.bytes, neighbour.address});
    return true;
  };
  const auto absorb_next = [&](Blocks::iterator first) {
    const auto second = std::next(first);
    first->second.bytes += second->second.bytes;
    starts_.erase(second->first);
    blocks_.erase(second);
  };
  auto at = blocks_.find(block.address);
  if (mergeable(std::next(at))) absorb_next(at);
  if (at != blocks_.begin() && mergeable(std::prev(at))) absorb_next(--at);
  free_.emplace(at->second.small, at->second.bytes, at->first);
}

Block* Pool::live_block(uintptr_t address) {
  auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  Block& block = (--after)->second;
  return address - block.address < usable_bytes(block) ? &block : nullptr;
}

Span Pool::find(uintptr_t address) { return add_user(address, nullptr); }

Span Pool::add_user(uintptr_t address, const std::shared_ptr<Queue>& queue) {
  const std::lock_guard lock(mutex_);
  Block* block = live_block(address);
  if (block == nullptr) return {};
  if (queue != nullptr) block->users.add(queue);
  return {block->address, usable_bytes(*block)};
}

std::shared_ptr<Block> Pool::pin(uintptr_t address, uint64_t capture_id) {
  Block* block = nullptr;
  {
    const std::lock_guard lock(mutex_);
    block = live_block(address);
    if (block == nullptr) return nullptr;
    ++block->pins;
    if (block->capture_id != capture_id) block->capture_id = 0;
  }
  return {block, [this](Block* pinned) {
            if (device_.abandoned()) return;
            std::unique_lock lock(mutex_);
            if (--pinned->pins != 0 || pinned->state != Block::State::kHeld) return;
            std::erase_if(freed_in_capture_,
                          [&](const auto& held) { return held.second == pinned; });
            settle(*pinned, lock);
          }};
}

void Pool::set_capture(uint64_t capture_id) {
  const std::lock_guard lock(mutex_);
  capture_id_ = capture_id;
  freed_in_capture_.clear();
}

bool Pool::try_attach(const std::shared_ptr<Queue>& queue) {
  std::shared_ptr<Mark> end;
  {
    const std::lock_guard lock(mutex_);
    // A graph would keep all of a stream's cache, and need little of it.
    if (owner_ != Owner::kNone || (queue == nullptr && reserved_ != 0 && !for_graphs_))
      return false;
    end = end_;
  }
  if (end != nullptr && !end->settle(false)) return false;
  const std::lock_guard lock(mutex_);
  if (owner_ != Owner::kNone || end_ != end) return false;
  owner_ = queue != nullptr ? Owner::kStream : Owner::kGraph;
  for_graphs_ = queue == nullptr;
  queue_ = queue;
  end_ = nullptr;
  return true;
}

void Pool::detach(const std::shared_ptr<Mark>& end) {
  {
    const std::lock_guard lock(mutex_);
    owner_ = Owner::kNone;
    queue_ = nullptr;  // The stream still refers to it.
    end_ = end;
  }
  // The mark keeps the old queue alive, so drop it as soon as it has been passed.
  after(device_.backlog(), {end}, [this, end] {
    const std::lock_guard lock(mutex_);
    if (end_ == end) end_ = nullptr;
  });
}

std::shared_ptr<Mark> Pool::mark(const QueueSet& except) {
  std::unique_lock lock(mutex_);
  if (queue_ == nullptr) return end_;
  if (except.contains(queue_)) return nullptr;
  const std::shared_ptr<Queue> queue = queue_;
  lock.unlock();
  return Mark::on(queue);
}

uint64_t Pool::segment_for(uint64_t bytes) {
  uint64_t wanted = round(bytes);
  if (!splits_) return wanted;
  const std::lock_guard lock(mutex_);
  wanted += limit_.headroom(wanted);
  return round((wanted + kSegmentGranule - 1) & ~(kSegmentGranule - 1));
}

void Pool::fold_peak() {
  peak_since_reset_ = std::max(peak_since_reset_, peak_);
  limit_.note_use(std::exchange(peak_, used_));
}

std::vector<Segment> Pool::take_free_segments() {
  const std::lock_guard lock(mutex_);
  fold_peak();
  limit_ = {};
  return take_down_to(0);
}

std::vector<Segment> Pool::take_surplus(uint64_t segment_bytes, uint64_t bytes) {
  // A large segment is never traded for a small one, or two phases of a program would trade for
  // ever.
  if (splits_ && round(bytes) <= kSmallRequest) return {};
  const std::lock_guard lock(mutex_);
  fold_peak();
  limit_.note_use(used_ + round(bytes));
  std::vector<Segment> segments =
      take_down_to(limit_.keep_before_growing(reserved_, segment_bytes));
  for (const Segment& segment : segments) limit_.note_release(segment.bytes);
  return segments;
}

std::vector<Segment> Pool::take_down_to(uint64_t keep) {
  std::vector<Segment> segments;
  if (owner_ == Owner::kGraph || reserved_ <= keep) return segments;
  merge_recent();
  std::erase_if(free_, [&](const auto& entry) {
    const auto block = blocks_.find(std::get<2>(entry));
    const Segment segment = block->second.segment;
    if (reserved_ <= keep || block->second.bytes != segment.bytes) return false;
    segments.push_back(segment);
    reserved_ -= segment.bytes;
    starts_.erase(segment.address);
    blocks_.erase(block);
    return true;
  });
  return segments;
}

void Pool::restore(const std::vector<Segment>& segments) {
  const std::lock_guard lock(mutex_);
  for (const Segment& segment : segments) {
    reserved_ += segment.bytes;
    merge(add_block(segment, segment.address, segment.bytes, segment.bytes <= kSmallRequest));
  }
}

void Pool::add_stats(tenon_memory_stats& stats) {
  const std::lock_guard lock(mutex_);
  if (pinned_) {
    stats.pinned_bytes += reserved_;
    return;
  }
  const uint64_t used = owner_ == Owner::kGraph ? reserved_ : used_;
  stats.used_bytes += used;
  stats.cached_bytes += reserved_ - used;
  stats.peak_used_bytes += std::max({peak_since_reset_, peak_, used});
  stats.allocations += allocations_;
  stats.driver_allocations += segments_added_;
}

uint64_t Pool::used_bytes() {
  const std::lock_guard lock(mutex_);
  return used_;
}

void Pool::reset_peak() {
  const std::lock_guard lock(mutex_);
  fold_peak();
  peak_since_reset_ = 0;
}

}  // namespace tenon::core
