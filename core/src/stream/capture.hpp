// Recording calls. The driver sees none of it, so anything may go on beside a capture.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/src/memory/pool.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

// One recorded call.
struct Step {
  bool native = false;  // It only queues device work, so the plugin can capture it.
  std::function<void(Stream&)> run;
};

struct Recording {
  uint64_t id = 0;     // No other has it.
  uint32_t depth = 1;  // Levels of graphs, with this one. Replaying and freeing recurse so deep.
  // The calls of all its streams, in the order they were made. That order honours every wait.
  std::vector<Step> steps;
  absl::flat_hash_set<std::shared_ptr<Block>> blocks;
  Marks earlier_work;  // On its streams, which may still be using those blocks.
};

// Its streams own it, until it ends.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  explicit Capture(Stream& origin);

  static void begin(Stream& stream);
  static Recording end(Stream& stream);

  uint64_t id() const { return id_; }

  // Makes `stream` part of the capture. False if that has ended.
  bool join(Stream& stream);
  // For a stream that is being released. Without its origin, the capture is abandoned.
  void on_release(Stream& stream);

  void add(bool native, std::function<void(Stream&)> run);
  // For a launch of a graph of that depth. Refuses one level too many.
  void nest(uint32_t depth);
  // Keeps the allocation around `address`, if it is one of ours.
  void keep_alive(const void* address);

 private:
  Recording finish();
  void require_active() const;

  const uint64_t id_;
  const Stream* const origin_;
  Device& device_;
  std::mutex mutex_;
  bool active_ = true;
  std::vector<std::shared_ptr<Stream>> streams_;
  Recording recording_;
};

}  // namespace tenon::core
