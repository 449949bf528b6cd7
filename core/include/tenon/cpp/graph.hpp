// Graphs.
#pragma once

#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>
#include <utility>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Recorded work. It keeps alive the buffers and programs that it uses.
class Graph {
 public:
  // Holds nothing, until a captured graph is assigned to it.
  Graph() = default;

  // Records what `body()` queues on `stream`, and runs none of it. If `body` throws, the capture is
  // abandoned and the stream works again.
  template <class Body>
  static Graph capture(const Stream& stream, Body&& body) {
    check(tenon_capture_begin(stream.get(), 0));
    try {
      std::forward<Body>(body)();
    } catch (...) {
      tenon_capture_end(stream.get(), nullptr);
      throw;
    }
    Graph graph;
    graph.handle_.reset(detail::fetch<tenon_graph*>(tenon_capture_end, stream.get()));
    return graph;
  }

  tenon_graph* get() const { return handle_.get(); }
  explicit operator bool() const { return handle_ != nullptr; }

  // Queues the work on any stream of its device.
  void launch(const Stream& stream) const { check(tenon_graph_launch(get(), stream.get())); }

 private:
  detail::Owned<tenon_graph, tenon_graph_release> handle_;
};

}  // namespace tenon::inline TENON_CPP_NAMESPACE
