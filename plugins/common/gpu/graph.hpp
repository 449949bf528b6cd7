// A graph is captured from a stream, and kept only in its executable form.
#pragma once

#include <tenon/plugin/graph.h>

#include <atomic>
#include <shared_mutex>

#include "plugins/common/gpu/scope.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"

namespace tenon::plugin::gpu {

// The plugin's captures, on all its devices.
struct OwnCaptures {
  std::shared_mutex mutex;  // Those in progress share it. Own it to do what none would survive.
  std::atomic<uint64_t> begun = 0;
};

template <class Api>
struct Graphs {
  using Device = Api::Device;
  using Stream = Api::Stream;

  // A relaxed capture forbids the least to this thread and to others.
  static void begin(Device& device, Stream stream) {
    std::shared_lock capturing(lazy<OwnCaptures>().mutex);
    const RelaxedScope<Api> scope(device);
    Api::begin_capture(stream, Api::kRelaxedCapture);
    ++lazy<OwnCaptures>().begun;
    capturing.release();  // To `end`, which this thread calls.
  }

  static void end(Device& device, Stream stream, void** created) {
    const std::shared_lock capturing(lazy<OwnCaptures>().mutex, std::adopt_lock);
    const RelaxedScope<Api> scope(device);
    typename Api::CapturedGraph captured = nullptr;
    Api::end_capture(stream, &captured);
    typename Api::Graph graph = nullptr;
    const auto code = Api::instantiate_graph.attempt(&graph, captured, 0U);
    static_cast<void>(Api::destroy_captured_graph.attempt(captured));
    Api::instantiate_graph.check(code);
    *created = graph;
  }

  static void launch(Device& device, Stream stream, Api::Graph graph) {
    Api::queue_on(device, stream, Api::launch_graph, graph, stream);
  }

  static void destroy(Device& device, Api::Graph graph) {
    const RelaxedScope<Api> scope(device);
    Api::destroy_graph.release(graph);
  }

  static constexpr tenon_graph_table kTable = {
      TENON_SIZED(tenon_graph_table), .begin = slot<begin>,     .end = slot<end>,
      .launch = slot<launch>,         .destroy = slot<destroy>,
  };
};

}  // namespace tenon::plugin::gpu
