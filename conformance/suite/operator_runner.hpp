// Operators through the core.
#pragma once

#include "conformance/reference/call.hpp"
#include "conformance/suite/device.hpp"
#include "conformance/suite/recipes.hpp"

namespace tenon::conform {

// Runs calls on a device of the core, holds them against the reference, and finds who did the work.
class OperatorRunner {
 public:
  explicit OperatorRunner(Device& device);

  const optest::Rig& rig() const { return rig_; }
  Depth depth() const { return depth_; }

  struct Result {
    Worker worker;
    bool passed;
  };
  // A breach is noted, and the case goes on. `issue` stands in for Call::issue.
  Result check(const std::string& op, Dtype dtype, const Args& args,
               const std::function<void(const optest::Call&)>& issue = &optest::Call::issue);

 private:
  uint64_t fallbacks() const;
  Worker worker_by_plan(const optest::Call& call) const;
  std::string title_of_decomposed(const optest::Call& call) const;

  Device& device_;
  optest::Rig rig_;
  Depth depth_;
};

// Notes each of the differences as a breach by the call that `title` names.
void note_differences(const std::string& title, const optest::Trial& trial,
                      const optest::Differences& differences);

}  // namespace tenon::conform
