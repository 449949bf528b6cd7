// All that cuDNN needs for the calls of one signature, but for the addresses.
#pragma once

#include "plugins/cuda/cudnn/graph.hpp"

namespace tenon::cuda::dnn {

// What an engine must keep to, beside what the call's options ask.
struct Demands {
  uint64_t most_workspace = UINT64_MAX;
  bool may_compile = false;  // That takes half a second for each signature.
};

class Plan {
 public:
  // Takes the first engine in cuDNN's order that suits, so a signature always gets the same one.
  Plan(const Graph& graph, const Demands& demands);

  uint64_t workspace_bytes() const { return own_workspace_ + engine_workspace_; }
  cudnnStatus_t run(const tenon_call& call, CUstream stream, void* workspace) const;

 private:
  Descriptor choose(const Graph& graph, const Demands& demands);

  cudnnHandle_t handle_;
  const Cudnn& cudnn_;
  std::vector<Source> sources_;
  uint64_t own_workspace_, engine_workspace_ = 0;
  Descriptor plan_;
};

std::unique_ptr<Plan> plan_attention(Library& library, const tenon_call& call);
std::unique_ptr<Plan> plan_convolution(Library& library, const tenon_call& call);

}  // namespace tenon::cuda::dnn
