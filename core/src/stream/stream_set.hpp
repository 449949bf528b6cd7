// Makes and lists the streams of one device.
#pragma once

#include "core/src/stream/stream.hpp"

namespace tenon::core {

class StreamSet {
 public:
  static constexpr Floor kFloor = Floor::kStream;

  explicit StreamSet(Device& device) : device_(device), foreign_graphs_(device), orphans_(device) {}

  // Past the device's `max_queues` it is the default stream's queue, which keeps its work in order.
  std::shared_ptr<Queue> own_or_shared_queue(int32_t priority);

  std::shared_ptr<Stream> create(int32_t priority, Stream::Role role = Stream::Role::kUser);
  // A stream with a queue of its own, or null if the device has none to spare.
  std::shared_ptr<Stream> create_for_graph();
  std::shared_ptr<Stream> wrap(void* native);

  Stream& default_stream();

  // tenon_device_synchronize().
  void synchronize();

 private:
  // Null past `max_queues`, of which one is kept for the default stream.
  std::shared_ptr<Queue> create_queue(int32_t priority, bool for_default);
  std::shared_ptr<Stream> publish(std::shared_ptr<Queue> queue, Stream::Role role);

  Device& device_;
  std::atomic<uint32_t> queue_count_{0};
  std::atomic<uint32_t> default_queue_count_{0};
  std::atomic<Stream*> default_{nullptr};
  std::mutex default_mutex_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Stream>> users_;
  ForeignGraphs foreign_graphs_;
  OrphanedFaults orphans_;
};

}  // namespace tenon::core
