#include "ops/graph/known_outputs.hpp"

namespace tenon::ops::fusion {

std::vector<tenon_tensor> KnownOutputs::infer(const Graph& graph, const Run& run) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return infer_outputs(graph, run);

  std::vector<int64_t> key;
  key.reserve(1 + run.sizes.size() + run.inputs.size() * kAxes);
  key.push_back(std::ssize(graph.nodes()));
  key.insert(key.end(), run.sizes.begin(), run.sizes.end());
  for (const tenon_tensor& input : run.inputs) {
    key.insert(key.end(), input.shape, input.shape + input.rank);
  }
  auto found = by_sizes_.find(key);
  if (found == by_sizes_.end()) {
    if (by_sizes_.size() == kMaxEntries) by_sizes_.clear();
    found = by_sizes_.emplace(key, infer_outputs(graph, run)).first;
  }
  std::vector<tenon_tensor> outputs = found->second;
  for (tenon_tensor& output : outputs) output.device = run.device;
  return outputs;
}

}  // namespace tenon::ops::fusion
