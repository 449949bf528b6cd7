// A stage's operands with their addresses, as the arguments of a call.
#pragma once

#include "ops/graph/schedule.hpp"

namespace tenon::ops::fusion {

// Where the buffers of a Schedule are in one run.
struct Memory {
  const Run& run;
  void* scratch = nullptr;  // Aligned to kScratchAlignment.
};

class StageCall {
 public:
  // It takes all but its arguments from `call`, which is the fusion's. It allocates nothing.
  StageCall(const Schedule& schedule, const Stage& stage, const Memory& memory,
            const tenon_call& call);
  StageCall(const StageCall&) = delete;

  const tenon_call& get() const { return call_; }

 private:
  static_assert(portable::Step::kMaxBindings <= TENON_MAX_ARGS);

  tenon_call call_;
  std::array<tenon_tensor, TENON_MAX_ARGS> tensors_;
  std::array<tenon_arg, TENON_MAX_ARGS> args_;
};

// A standard operator, which must have been registered.
tenon_op* standard_op(std::string_view name);

inline void* offset_by(void* address, int64_t bytes) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) + bytes);
}

}  // namespace tenon::ops::fusion
