// One call of an operator on a device, held against the reference. It knows no test framework.
#pragma once

#include <string>

#include "rig.hpp"
#include "trial.hpp"

namespace tenon::optest {

// The steps are apart so that a call can be issued once into a graph, and checked at each replay.
class Call : public Trial {
 public:
  Call(const Rig& rig, std::string op, Args args)
      : Trial(rig, std::move(op), std::move(args)), rig_(rig) {}

  // Queues the call. Throws if it is refused.
  void issue() const;
  // Waits, and finds what is wrong: an element, a byte outside the outputs, or a fault that is
  // missing, unexpected or repeated. The images then hold what the device does.
  Differences inspect() const;
  // The same as text, which is empty if nothing is wrong.
  std::string verify() const;

  // Loads, issues and verifies. A refusal is one more thing that may be wrong.
  std::string run() const;

 private:
  std::string report(const std::string& problems) const;

  const Rig& rig_;
};

}  // namespace tenon::optest
