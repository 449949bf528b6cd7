// The faults of streams that have gone, which are left to a wait for the whole device.
#pragma once

#include <mutex>

#include "core/src/memory/faults.hpp"
#include "core/src/sync/mark.hpp"

namespace tenon::core {

// Those of one device. It is never destroyed.
class OrphanedFaults {
 public:
  explicit OrphanedFaults(Device& device) : device_(device) {}

  // The work of `watches` finishes at `end`.
  void adopt(const FaultWatches& watches, const std::shared_ptr<Mark>& end);
  // Those that nobody has reported.
  FaultWatches snapshot();

 private:
  Device& device_;
  std::mutex mutex_;  // No plugin is called under it.
  FaultWatches orphans_;
};

}  // namespace tenon::core
