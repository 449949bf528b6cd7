// Graphs as torch.cuda has them, on the core's. A capture adds a pool of memory and random numbers.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <thread>

#include "generator.hpp"
#include "graph_pool.hpp"

namespace tenon::bridge {

// What a graph owns beside its calls.
struct Capture {
  c10::DeviceIndex index;
  tenon_stream* origin;
  std::thread::id thread;
  c10::MempoolId_t pool_id;
  std::shared_ptr<GraphPool> pool;
  CapturedDraws draws;
};

// Each of its functions is for one thread at a time.
class Graph {
 public:
  Graph() = default;
  ~Graph() { reset(); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // On the current stream. A pool of {0, 0} is one of its own.
  void begin(c10::MempoolId_t pool);
  void end();
  // On the current stream of its device.
  void replay();
  // Releases the graph, or abandons its capture.
  void reset() noexcept;
  c10::MempoolId_t pool() const;

 private:
  tenon_status close(tenon_graph** graph) noexcept;

  std::shared_ptr<Capture> capture_;
  tenon_graph* graph_ = nullptr;  // Null until the capture has ended.
};

inline std::atomic<int> open_captures = 0;

inline bool is_capturing(tenon_stream* stream) {
  return open_captures.load(std::memory_order_relaxed) != 0 &&
         fetch<uint32_t>(tenon_capture_active, stream) != 0;
}

// For a stream that is capturing. It may have joined the capture by waiting for it.
std::shared_ptr<Capture> capture_of(tenon_stream* stream);

// For what a replay could not do again. `what` starts the message, and the capture goes on.
void refuse_in_capture(tenon_stream* stream, std::string_view what);

// For torch.accelerator.Graph, where PyTorch has that.
void install_graphs();

}  // namespace tenon::bridge
