// Runs a suite on every device, with each call of its driver counted. sim:0 is a simulated GPU, and
// sim:1 an NPU that computes halves in their own precision.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/tests/calls/fixture.hpp"
#include "ops/tests/contracts/counter.h"
#include "tests/support/devices.hpp"

namespace tenon::testing {

// The listed devices, and those that every machine must have.
std::vector<std::string> every_device();
// Those among them that build the portable kernels.
std::vector<std::string> compiling_devices();

// What reaches the drivers while `body` runs.
driver_counts counts_in(const std::function<void()>& body);

class OnDevice : public ::testing::TestWithParam<std::string> {
 protected:
  Tensor values(Ints shape, const std::vector<double>& list, tenon_dtype dtype = TENON_F32) const {
    return Tensor::from_host(s_, shape, list, dtype);
  }
  // first, first + 1, and so on.
  Tensor counting(Ints shape, double first = 0, tenon_dtype dtype = TENON_F32) const;
  std::vector<double> read(const Tensor& tensor) const { return tensor.to_host<double>(s_); }

  const Device device_{GetParam()};
  const Stream s_{device_};
};

}  // namespace tenon::testing

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name.
#define TENON_SUITE_ON(Suite, devices) \
  struct Suite : OnDevice {};          \
  TENON_RUN_ON(Suite, devices)
// NOLINTEND(bugprone-macro-parentheses)
