// tenon.Graph. tenon.capture() is in Python.
#include "loans.hpp"
#include "parts.hpp"

namespace tenon::python {
namespace {

class PyGraph {
 public:
  explicit PyGraph(const PyStream& stream) : device_(stream.device()) {
    check(tenon_capture_begin(stream.get().get(), 0));
    loans_.collect();
  }

  void end(const PyStream& stream, bool keep) {
    loans_.stop();
    tenon_graph* graph = nullptr;
    check(without_gil(
        [&] { return tenon_capture_end(stream.get().get(), keep ? &graph : nullptr); }));
    graph_.reset(graph);
  }

  void launch(const StreamLike& stream) const {
    if (graph_ == nullptr) {
      throw Error(TENON_INVALID_STATE, "cannot launch a graph whose capture is open or has failed");
    }
    const PyStream& on = stream_of(stream, device_);
    const PyStream::Use use(on);
    loans_.use_on(on);
    const WithoutGil unlocked;
    check(tenon_graph_launch(graph_.get(), on.get().get()));
  }

  Device device() const { return device_; }

 private:
  Device device_;
  GraphLoans loans_;
  detail::Owned<tenon_graph, tenon_graph_release> graph_;
};

}  // namespace

void bind_graphs(nb::module_& module) {
  nb::class_<PyGraph>(module, "Graph", nb::is_final(),
                      "Work that tenon.capture() recorded. It keeps alive the memory that it uses.")
      .def_prop_ro("device", &PyGraph::device)
      .def("launch", &PyGraph::launch, "stream"_a = nb::none(),
           "Queues the work on a stream of its device, by default the current one.");
  module.def(
      "begin_capture", [](const PyStream& stream) { return new PyGraph(stream); }, "stream"_a,
      nb::rv_policy::take_ownership);
  module.def("end_capture", &PyGraph::end, "graph"_a, "stream"_a, "keep"_a);
}

}  // namespace tenon::python
