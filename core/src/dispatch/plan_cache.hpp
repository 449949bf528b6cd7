// Each thread's plans, by signature, so that a warm call needs no lock and no check.
#pragma once

#include "core/src/base/thread_state.hpp"
#include "core/src/dispatch/plan.hpp"

namespace tenon::core {

class PlanCache;

// The plan for a call, made if need be. It lasts as long as this object, which is a local variable,
// even if the calls that its kernel makes drive it out of the cache. Only then is it counted as a
// reference, since two atomic operations would be a fifth of a warm call. It is also the
// call's CallScope.
class HeldPlan {
 public:
  HeldPlan(const Request& request, Args args);
  ~HeldPlan();
  HeldPlan(const HeldPlan&) = delete;

  const Plan& operator*() const { return plan_; }
  const Plan* operator->() const { return &plan_; }

 private:
  friend class PlanCache;

  PlanCache& cache_;
  const CallScope scope_;
  const Plan& plan_;
  HeldPlan* const outer_;
  std::shared_ptr<const Plan> reference_;
};

}  // namespace tenon::core
