#include "plugins/cuda/cudnn/plan.hpp"

#include <algorithm>

namespace tenon::cuda::dnn {
namespace {

template <class Note>
std::vector<Note> notes_of(const Descriptor& engine, Descriptor::Name name, Descriptor::Type type) {
  std::vector<Note> notes(engine.read(name, type, 0, nullptr));
  if (!notes.empty()) engine.read(name, type, std::ssize(notes), notes.data());
  return notes;
}

bool suits(const Descriptor& choice, const tenon_call& call, const Demands& demands) {
  const auto is_harmless = [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP:
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return true;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
        return (call.flags & TENON_CALL_DETERMINISTIC) == 0;
      // The rest lose precision: Winograd's and Fourier's transforms, and sums in halves.
      default: return false;
    }
  };
  const auto is_allowed = [&](cudnnBackendBehaviorNote_t note) {
    return note != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION || demands.may_compile;
  };
  const Descriptor engine =
      choice.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  return std::ranges::all_of(
             notes_of<cudnnBackendNumericalNote_t>(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                   CUDNN_TYPE_NUMERICAL_NOTE),
             is_harmless) &&
         std::ranges::all_of(notes_of<cudnnBackendBehaviorNote_t>(
                                 engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE),
                             is_allowed);
}

}  // namespace

Plan::Plan(const Graph& graph, const Demands& demands)
    : handle_(graph.handle()),
      cudnn_(graph.cudnn()),
      sources_(graph.sources()),
      own_workspace_(graph.workspace_bytes()),
      plan_(choose(graph, demands)) {}

Descriptor Plan::choose(const Graph& graph, const Demands& demands) {
  const std::lock_guard lock(cudnn_.mutex);
  const Descriptor whole = graph.make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations())
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_)
                               .finalize();
  const Descriptor heuristic =
      graph.make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, whole)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
          .finalize();
  constexpr auto kChoices = CUDNN_ATTR_ENGINEHEUR_RESULTS;
  const int64_t count = heuristic.read(kChoices, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  for (const Descriptor& choice :
       heuristic.parts(kChoices, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    if (!suits(choice, graph.call(), demands)) continue;
    Descriptor plan = graph.make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choice)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_);
    // The heuristic also offers engines that turn out not to take the graph.
    if (cudnn_.finalize(plan.get()) != Cudnn::kSuccess) continue;
    plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &engine_workspace_);
    if (engine_workspace_ <= demands.most_workspace) return plan;
  }
  throw Error(TENON_DECLINED, "cuDNN has no engine that suits the call and its options");
}

cudnnStatus_t Plan::run(const tenon_call& call, CUstream stream, void* workspace) const {
  auto* const bytes = static_cast<std::byte*>(workspace);
  Sizes ids;
  std::vector<const void*> addresses;
  for (const Source& source : sources_) {
    ids.push_back(source.id);
    switch (source.kind) {
      case Source::kArgument:
        addresses.push_back(call.args[source.place].as.tensor->address);
        break;
      case Source::kWorkspace: addresses.push_back(bytes + source.place); break;
      case Source::kNumber: addresses.push_back(&source.number); break;
    }
  }
  Descriptor operands(cudnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  operands.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(),
           static_cast<const void*>(addresses.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, bytes + own_workspace_)
      .finalize();
  const std::lock_guard lock(cudnn_.mutex);
  const cudnnStatus_t code = cudnn_.set_stream(handle_, stream);
  return code == Cudnn::kSuccess ? cudnn_.execute(handle_, plan_.get(), operands.get()) : code;
}

}  // namespace tenon::cuda::dnn
