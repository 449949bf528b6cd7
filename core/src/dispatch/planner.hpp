// Making a plan: the schema's verdict, then the choice of a kernel.
#pragma once

#include "core/src/dispatch/plan.hpp"

namespace tenon::core {

// Checks a call with its defaults, and chooses its kernel, passing over those that have `declined`
// it. Throws if nothing may run it.
std::shared_ptr<Plan> make_plan(const Request& request, Args given,
                                std::vector<Verdict> declined = {});

struct Explanation {
  const Device* runs_on = nullptr;
  std::string reason;  // Why nothing runs.
  std::vector<Verdict> verdicts;
};
Explanation explain(const Request& request, Args args);
std::string explanation_json(const Op& op, const Device& device, const Explanation& explanation);

// The kernel that takes a call on its own device, or null if there is no work. Throws
// TENON_DECLINED.
const Kernel* own_kernel(const Request& request, Args args);

}  // namespace tenon::core
