#include "core/src/stream/graph.hpp"

#include <algorithm>
#include <span>

#include "core/src/base/thread_state.hpp"
#include "core/src/stream/stream_set.hpp"
#include "loader/failure.hpp"

namespace tenon::core {

struct Graph::Body {
  // Replayed by one native launch, or else call by call.
  struct Part {
    std::span<const Step> steps;
    bool native = false;
    void* graph = nullptr;
  };

  Body(Device& owner, Recording recorded) : device(owner), recording(std::move(recorded)) {}
  ~Body() {
    for (const Part& part : parts) {
      if (part.native) destroy(part.graph);
    }
  }

  void destroy(void* graph) {
    if (!device.gone())
      device.check_or_log(device.tables().graph.destroy(graph), "destroy a graph");
  }

  // False if something in the part turns out to need the host.
  bool capture(Part& part) {
    const loader::GraphTable& table = device.tables().graph;
    try {
      device.check(table.begin(stream->native()), "begin a capture");
      stream->queue()->building_graph = true;
      const tenon_status ran = guard(loader::fail, [&] {
        for (const Step& step : part.steps) step.run(*stream);
      });
      const std::string cause = ran != TENON_OK ? loader::take_cause(ran) : "";
      const tenon_status ended = table.end(stream->native(), &part.graph);
      stream->queue()->building_graph = false;
      if (ran != TENON_OK) {
        if (ended == TENON_OK) destroy(part.graph);
        throw Error(ran, cause);
      }
      device.check(ended, "end a capture");
      return true;
    } catch (const Error& error) {
      if (error.status() != TENON_UNSUPPORTED) throw;
      log(TENON_LOG_INFO, absl::StrCat("part of a graph replays call by call: ", error.what()));
      return false;
    }
  }

  Device& device;
  Recording recording;
  std::shared_ptr<Stream> stream;  // Captured on. It holds the native parts' scratch memory.
  std::vector<Part> parts;
};

Graph::Graph(Device& device, Recording recording)
    : device_(device),
      id_(recording.id),
      depth_(recording.depth),
      must_follow_(std::move(recording.earlier_work)) {
  body_ = std::make_shared<Body>(device, std::move(recording));
  const std::vector<Step>& steps = body_->recording.steps;
  const loader::GraphTable& table = device.tables().graph;
  if ((table.native() || table.patched) && std::ranges::any_of(steps, &Step::native)) {
    body_->stream = device.part<StreamSet>().create_for_graph();
  }
  for (auto first = steps.begin(); first != steps.end();) {
    const auto last = std::ranges::find(first, steps.end(), !first->native, &Step::native);
    Body::Part& part = body_->parts.emplace_back(Body::Part{{first, last}});
    part.native = first->native && body_->stream != nullptr && body_->capture(part);
    first = last;
  }
  if (body_->stream != nullptr) body_->stream->queue()->detach();
}

Graph::~Graph() {
  after(device_.backlog(), {Mark::on(last_)}, [body = std::move(body_)] {});
}

void Graph::launch(Stream& stream) {
  require_device(stream, device_, "the graph's");
  if (const auto capture = stream.capture()) {
    capture->nest(depth_);
    return capture->add(false, [graph = shared_from_this()](Stream& on) { graph->replay(on); });
  }
  replay(stream);
}

void Graph::replay(Stream& stream) {
  const std::shared_ptr<Queue>& queue = stream.queue();
  queue->refuse_if_capturing("launch a graph");
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    // The other launch would wait for the device, which this thread's kernel holds.
    if (call_depth > 0 && device_.plugin_lock() != nullptr) {
      fail(TENON_INVALID_STATE, "a kernel cannot launch a graph on ", device_.id(),
           " while another thread is launching it: the device is not thread-safe");
    }
    const OutsidePlugins outside;  // It may need the plugin that this thread is in.
    lock.lock();
  }
  if (last_ != queue) {
    must_follow_.push_back(Mark::on(last_));
    for (const auto& mark : must_follow_) {
      if (mark != nullptr) mark->make_wait(*queue);
    }
    must_follow_.clear();
    last_ = queue;
  }
  for (const Body::Part& part : body_->parts) {
    if (part.native) {
      device_.check(device_.tables().graph.launch(stream.native(), part.graph), "launch a graph");
      FaultBoard& board = body_->stream->faults().board();
      if (const uint64_t tick = board.note_replay()) {
        stream.faults().follow({{board.shared_from_this(), tick}});
      }
    } else {
      for (const Step& step : part.steps) step.run(stream);
    }
  }
}

}  // namespace tenon::core
