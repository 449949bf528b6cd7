// One call of an operator on a device, held against the reference. It knows no test framework.
#pragma once

#include <string>

#include "reference.hpp"
#include "rig.hpp"

namespace tenon::optest {

// The steps are apart so that a call can be issued once into a graph, and checked at each replay.
class Call {
 public:
  // Makes the outputs that are given as Out, and predicts.
  Call(const Rig& rig, std::string op, Args args);

  // Works out the results again, from what the images hold now.
  void predict();
  // Poisons the outputs with values that are wrong, and uploads every image.
  void load() const;
  // Queues the call. Throws if it is refused.
  void issue() const;
  // Waits, and says what is wrong: an element, a byte outside the outputs, or a fault that is
  // missing, unexpected or repeated. Empty if nothing is. The images then hold what the device
  // does.
  std::string verify() const;

  // Loads, issues and verifies. A refusal is one more thing that may be wrong.
  std::string run() const;

  const Tensor& tensor(size_t arg) const { return args_[arg].tensor; }

 private:
  // The first argument in each allocation.
  std::vector<size_t> owners() const;
  std::string check_faults() const;
  std::string check_elements(const Expected& expected, const Bytes& image) const;
  std::string check_rest(size_t owner, const Bytes& image) const;
  std::string report(const std::string& problems) const;

  const Rig& rig_;
  std::string op_;
  Args args_;
  std::vector<Expected> expected_;
};

}  // namespace tenon::optest
