// Holds operators against the reference, on every device.
//
// A CPU behind OpenCL takes up to a second to build each variant of a kernel, so it runs a slice of
// the grid that still has every operator, dtype and layout. TENON_TEST_FULL_GRID=1 runs all of it.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "conformance/reference/call.hpp"
#include "conformance/reference/samples.hpp"
#include "tests/support/devices.hpp"

namespace tenon::optest {

// Dtypes that can be moved, but not computed on.
inline constexpr Dtype kF8 = TENON_DTYPE(10, 8, 1);
inline constexpr Dtype kComplex128 = TENON_DTYPE(5, 128, 1);

// Around the widths of vectors and lanes.
inline const Ints kLaneSizes = {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65};

using testing::tested_devices;

tenon_device* open_device(const std::string& id);

class DeviceTest : public ::testing::TestWithParam<std::string>, protected Samples {
 protected:
  void SetUp() override;
  // Fails if a device that has a compiler left a call to the host.
  void TearDown() override;

  const Rig& rig() const { return *rig_; }
  bool full_grid() const { return full_grid_; }
  bool computes(Dtype dtype) const;

  // All of a list, or only its slice.
  template <class T>
  std::vector<T> pick(const std::vector<T>& all, const std::vector<T>& slice) const {
    return full_grid_ ? all : slice;
  }
  // Likewise, less what the device cannot compute on.
  Dtypes dtypes(const Dtypes& all, const Dtypes& slice) const;

  // Runs a call and holds it against the reference. Gives its first argument, with the result.
  Tensor check(const std::string& op, const Args& args);
  // Fails the test if there are `problems`. Only the first few are printed.
  void report(const std::string& problems);

 private:
  std::unique_ptr<Rig> rig_;
  bool full_grid_ = true;
  uint64_t fallbacks_before_ = 0;
  int failures_ = 0;
};

}  // namespace tenon::optest

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define TENON_DEVICE_SUITE(Suite) \
  struct Suite : DeviceTest {};   \
  TENON_RUN_ON(Suite, tested_devices())
// NOLINTEND(bugprone-macro-parentheses)
