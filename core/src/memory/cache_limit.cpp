#include "core/src/memory/cache_limit.hpp"

#include <algorithm>

namespace tenon::core {
namespace {

constexpr uint64_t kSpareBytes = uint64_t{24} << 20;

}  // namespace

void CacheLimit::note_use(uint64_t bytes) { most_used_ = std::max(most_used_, bytes); }

void CacheLimit::note_release(uint64_t segment_bytes) {
  largest_released_ = std::max(largest_released_, segment_bytes);
}

uint64_t CacheLimit::keep_before_growing(uint64_t reserved, uint64_t segment_bytes) {
  const uint64_t most = 2 * (most_used_ + kSpareBytes);
  if (segment_bytes <= largest_released_) {
    taken_again_ = std::min(taken_again_ + segment_bytes, most);
  }
  const uint64_t allowed = std::min(most_used_ + most_used_ / 4 + kSpareBytes + taken_again_, most);
  if (reserved + segment_bytes <= allowed) return reserved;
  // A little further, so that the next few segments need no wait.
  const uint64_t room = segment_bytes + most_used_ / 8;
  return allowed - std::min(allowed, room);
}

uint64_t CacheLimit::headroom(uint64_t bytes) const {
  const bool growing = bytes > largest_released_ && bytes / 2 < largest_released_;
  return growing ? bytes / 8 : 0;
}

}  // namespace tenon::core
