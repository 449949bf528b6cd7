// A plan whose programs are built, and which only needs the addresses of a call.
#pragma once

#include <tenon/tenon.h>

#include <functional>
#include <vector>

#include "ops/codegen/plan.hpp"
#include "ops/codegen/programs.hpp"

namespace tenon::ops::portable {

class Prepared {
 public:
  // Builds the programs that `device` does not have yet.
  Prepared(tenon_device* device, const Plan& plan);

  // Has `planner` plan the call, and again with smaller blocks for as long as some function allows
  // fewer threads than its launch has.
  static Prepared fitted(const tenon_call& call, const std::function<void(Plan&)>& planner);

  // Queues the launches, and allocates nothing. Any number of threads may call.
  tenon_status run(const tenon_call& call) const noexcept;

 private:
  struct Launch {
    std::shared_ptr<tenon_function> function;
    tenon_launch_config config;
    std::vector<Binding> bindings;
    std::vector<int64_t> words;
  };

  std::vector<Launch> launches_;
  uint64_t scratch_bytes_;
  bool reports_faults_ = false;
};

}  // namespace tenon::ops::portable
