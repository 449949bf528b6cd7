// How much a pool may keep from the driver, given the most that it has had in use.
//
// Sizes that keep growing leave behind segments that fit nothing. Those go back when the pool next
// grows. Giving memory back waits for the stream, so a program whose sizes repeat must soon stop
// doing it: each time that the pool needs again a size that it gave back, it may keep more.
#pragma once

#include <cstdint>

namespace tenon::core {

class CacheLimit {
 public:
  void note_use(uint64_t bytes);
  void note_release(uint64_t segment_bytes);

  // How much of `reserved` to keep, as a segment of `segment_bytes` is about to be added.
  uint64_t keep_before_growing(uint64_t reserved, uint64_t segment_bytes);

  // What to add to a new segment for `bytes`, so that a tensor which grows needs fewer of them.
  uint64_t headroom(uint64_t bytes) const;

 private:
  uint64_t most_used_ = 0;
  uint64_t largest_released_ = 0;
  uint64_t taken_again_ = 0;  // Bytes of segments that were no larger than a released one.
};

}  // namespace tenon::core
