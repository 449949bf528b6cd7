#include "graphs.hpp"

#include <mutex>
#include <vector>

#if __has_include(<ATen/core/GraphImplInterface.h>)
#include <ATen/core/GraphImplInterface.h>
#endif

namespace tenon::bridge {
namespace {

std::mutex captures_mutex;

std::vector<std::shared_ptr<Capture>>& captures() {
  static auto& open = *new std::vector<std::shared_ptr<Capture>>;
  return open;
}

}  // namespace

void Graph::begin(c10::MempoolId_t pool) {
  TORCH_CHECK(capture_ == nullptr,
              "This graph has been captured already. Call reset(), or make another.");
  const c10::DeviceIndex index = checked_index(-1);
  tenon_stream* stream = current_stream();
  if (pool == c10::MempoolId_t{0, 0}) pool = GraphPool::new_id();
  check(tenon_capture_begin(stream, 0));
  capture_ = std::make_shared<Capture>(
      Capture{index, stream, std::this_thread::get_id(), pool, GraphPool::find(index, pool), {}});
  capture_->draws.begin();
  const std::lock_guard lock(captures_mutex);
  captures().push_back(capture_);
  ++open_captures;
}

tenon_status Graph::close(tenon_graph** graph) noexcept {
  {
    const std::lock_guard lock(captures_mutex);
    std::erase(captures(), capture_);
    --open_captures;
  }
  capture_->draws.end();
  return tenon_capture_end(capture_->origin, graph);
}

void Graph::end() {
  TORCH_CHECK(capture_ != nullptr && graph_ == nullptr, "This graph is not being captured.");
  const tenon_status status = close(&graph_);
  if (status != TENON_OK) capture_ = nullptr;
  check(status);
  // The random states are written before a launch, and so before it waits for earlier work.
  if (!capture_->draws.empty()) check(tenon_device_synchronize(device_at(capture_->index)));
}

void Graph::replay() {
  TORCH_CHECK(graph_ != nullptr, "This graph cannot be replayed, as no capture has ended in it.");
  const DeviceScope scope({kTenon, capture_->index});
  tenon_stream* stream = current_stream();
  if (!capture_->draws.empty()) {
    refuse_in_capture(stream, "Replaying a graph that draws random numbers");
    capture_->draws.refresh(stream);
  }
  check(tenon_graph_launch(graph_, stream));
}

void Graph::reset() noexcept {
  if (graph_ != nullptr) {
    tenon_graph_release(std::exchange(graph_, nullptr));
  } else if (capture_ != nullptr) {
    close(nullptr);
  }
  capture_ = nullptr;
}

c10::MempoolId_t Graph::pool() const {
  TORCH_CHECK(capture_ != nullptr, "This graph has no pool, as it has not been captured.");
  return capture_->pool_id;
}

std::shared_ptr<Capture> capture_of(tenon_stream* stream) {
  const auto* device = fetch<tenon_device*>(tenon_stream_device, stream);
  const std::lock_guard lock(captures_mutex);
  std::vector<std::shared_ptr<Capture>> on_device, on_thread;
  for (const std::shared_ptr<Capture>& capture : captures()) {
    if (capture->origin == stream) return capture;
    if (device_at(capture->index) != device) continue;
    on_device.push_back(capture);
    if (capture->thread == std::this_thread::get_id()) on_thread.push_back(capture);
  }
  const auto& likely = on_thread.empty() ? on_device : on_thread;
  TORCH_CHECK(likely.size() == 1,
              "While several graphs are being captured on a device, a stream that joins one must "
              "be used by a thread that began only that one");
  return likely.front();
}

void refuse_in_capture(tenon_stream* stream, std::string_view what) {
  TORCH_CHECK(!is_capturing(stream), what, " is not allowed during a graph capture");
}

#if __has_include(<ATen/core/GraphImplInterface.h>)
namespace {

class AcceleratorGraph final : public at::GraphImplInterface {
  // Anything may go on beside a capture, so the mode means nothing.
  void capture_begin(c10::MempoolId_t pool, at::GraphCaptureMode /*mode*/) override {
    graph_.begin(pool);
  }
  void capture_end() override { graph_.end(); }
  void instantiate() override {}  // The end of the capture has done it.
  void replay() override { graph_.replay(); }
  void reset() override { graph_.reset(); }
  c10::MempoolId_t pool() const override { return graph_.pool(); }
  void enable_debug_mode() override {}
  void debug_dump(const std::string& /*path*/) override {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "A tenon graph cannot be dumped");
  }

  Graph graph_;
};

}  // namespace

void install_graphs() {
  at::GraphImplRegistry()->Register(
      c10::DeviceTypeName(kTenon, /*lower_case=*/false),
      [](at::GraphImplArgs /*args*/) { return std::make_unique<AcceleratorGraph>(); });
}
#else
void install_graphs() {}
#endif

}  // namespace tenon::bridge
