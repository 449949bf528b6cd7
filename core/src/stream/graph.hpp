// A recording made ready to replay.
#pragma once

#include <memory>
#include <mutex>

#include "core/src/stream/capture.hpp"

namespace tenon::core {

class Graph : public std::enable_shared_from_this<Graph> {
 public:
  // Each run of native steps becomes one graph of the plugin's, where it has them.
  Graph(Device& device, Recording recording);
  ~Graph();

  Device& device() const { return device_; }
  uint64_t id() const { return id_; }

  void launch(Stream& stream);

 private:
  // What a launch needs until it has finished.
  struct Body;

  void replay(Stream& stream);

  Device& device_;
  const uint64_t id_;
  const uint32_t depth_;
  std::shared_ptr<Body> body_;
  std::mutex mutex_;
  Marks must_follow_;            // What the next launch waits for.
  std::shared_ptr<Queue> last_;  // Where the latest launch is.
};

}  // namespace tenon::core
