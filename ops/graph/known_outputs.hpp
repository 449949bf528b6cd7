// The outputs that a fusion has been found to have for some sizes, so that a warm run asks no rule.
#pragma once

#include <map>
#include <mutex>

#include "ops/graph/shapes.hpp"

namespace tenon::ops::fusion {

class KnownOutputs {
 public:
  // As infer_outputs(), for a run that the core has checked against `graph`, which may only have
  // grown since the last call. Any number of threads may call, and none waits.
  std::vector<tenon_tensor> infer(const Graph& graph, const Run& run);

 private:
  static constexpr size_t kMaxEntries = 256;

  std::mutex mutex_;
  std::map<std::vector<int64_t>, std::vector<tenon_tensor>> by_sizes_;
};

}  // namespace tenon::ops::fusion
