// What Tenon keeps for the graphs that another framework captures on wrapped streams.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/src/sync/queue.hpp"

namespace tenon::core {

using Retained = std::set<std::shared_ptr<const void>>;

// Those of one device. It is never destroyed.
class ForeignGraphs {
 public:
  explicit ForeignGraphs(Device& device) : device_(device) {}

  // Keeps `object` until the graph that is being captured on `queue` has been destroyed. If the
  // plugin cannot say when that is, it keeps it for good.
  void keep(const Queue& queue, std::shared_ptr<const void> object);

 private:
  struct Watched {
    ForeignGraphs& graphs;
    uint64_t id;
  };

  // False if the plugin has no way.
  bool watch(const Queue& queue, uint64_t& id);
  // tenon_interop_table::watch_capture's `done`.
  static void on_destroyed(void* context) noexcept;

  Device& device_;
  std::mutex mutex_;                   // No plugin is called under it.
  std::map<uint64_t, Retained> kept_;  // By the capture's id.
  Retained kept_for_good_;
};

}  // namespace tenon::core
