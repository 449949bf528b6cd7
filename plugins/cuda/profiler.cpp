// NVTX ranges. NVTX is all in its header, and does nothing until a profiler injects itself.
#include <nvtx3/nvToolsExt.h>

#include "plugins/cuda/api.hpp"

namespace tenon::cuda {
namespace {

void push(Device& /*device*/, const char* name) { nvtxRangePushA(name); }

void pop(Device& /*device*/) { nvtxRangePop(); }

}  // namespace

const tenon_profiler_table* Api::profiler_table() {
  static constexpr tenon_profiler_table kTable = {TENON_SIZED(tenon_profiler_table),
                                                  .push = slot<push>, .pop = slot<pop>};
  return &kTable;
}

}  // namespace tenon::cuda
