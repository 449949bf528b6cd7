// Another framework on a simulated device, played by the simulator's own driver.
#pragma once

#include "work.hpp"

namespace tenon::testing {

struct Framework {
  explicit Framework(const Sim& driver) : sim(driver) {
    ok(sim.control->stream->create(sim.self, 0, 0, &stream));
  }

  uint32_t* allocate(uint64_t bytes) const {
    void* address = nullptr;
    ok(sim.control->device->allocate(sim.self, bytes, &address));
    return static_cast<uint32_t*>(address);
  }

  tenon_stream* wrap(tenon_device* device, const tenon_scratch_allocator* scratch = nullptr) const {
    tenon_stream* wrapped = nullptr;
    ok(tenon_stream_wrap(device, stream, scratch, 0, &wrapped));
    return wrapped;
  }

  void begin_capture() const { ok(sim.control->graph->begin(sim.self, stream)); }

  void* end_capture() const {
    void* graph = nullptr;
    ok(sim.control->graph->end(sim.self, stream, &graph));
    return graph;
  }

  void launch(void* graph) const { ok(sim.control->graph->launch(sim.self, stream, graph)); }

  void end_capture_and_launch(int times) const {
    void* graph = end_capture();
    for (int i = 0; i < times; ++i) launch(graph);
  }

  void synchronize() const { ok(sim.control->stream->synchronize(sim.self, stream)); }

  void destroy(void* graph) const {
    synchronize();
    ok(sim.control->graph->destroy(sim.self, graph));
  }

  Sim sim;
  void* stream = nullptr;
};

}  // namespace tenon::testing
