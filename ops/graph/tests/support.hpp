// What the tests of fusion share. Expected values come from the standard operators, one by one and
// on the host, and in f64 wherever a result is not exact.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <random>
#include <tenon/fusion.hpp>
#include <tenon/ops.hpp>

#include "tests/support/devices.hpp"
#include "tests/support/refusals.hpp"

namespace tenon::fusion {

using Sizes = std::vector<int64_t>;
using Reals = std::vector<double>;

using testing::refusal;
using testing::tested_devices;
const Stream& host();

// A dense tensor on the host with no memory, for plans.
Tensor described(Ints shape, tenon_dtype dtype);

// "reduction pointwise": the kind of each segment.
std::string kinds(const Plan& plan);

// Seeded choices that are the same on every machine.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  // 0 to count - 1, in any order.
  Sizes order(size_t count);

  // Of small whole numbers, on the host, with its axes stored in any order and perhaps with gaps.
  Tensor tensor(const Sizes& shape, tenon_dtype dtype);

 private:
  std::mt19937_64 engine_;
};

// Runs a suite on every device. The device ends each test's name.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  // Fails if a device that has a compiler left anything to the host.
  void TearDown() override;

  // A CPU behind OpenCL takes a second to build each kernel, so it gets fewer cases.
  bool builds_slowly() const;

  // The same view of a copy of its memory on the device. A host scalar stays one.
  Tensor upload(const Tensor& on_host) const;
  Tensor of(Ints shape, tenon_dtype dtype, const Reals& values) const;
  // In [low, high).
  Tensor sample(Ints shape, tenon_dtype dtype, double low = -1, double high = 1) const;

  Reals read(const Tensor& tensor) const { return tensor.to_host<double>(stream); }
  // A dense copy on the host, in f64.
  Tensor wide(const Tensor& tensor) const;
  // The same shape, and each element within `tolerance` times the larger of 1 and its magnitude.
  ::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected,
                                     double tolerance = 0) const;

  Device device{GetParam()};
  Stream stream{device};

 private:
  uint64_t fallbacks_before_ = device.fallback_count();
  Tensor state_ = ops::random_state(host(), 1);
};

}  // namespace tenon::fusion

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define TENON_FUSION_SUITE(Suite) \
  struct Suite : DeviceTest {};   \
  TENON_RUN_ON(Suite, tested_devices())
// NOLINTEND(bugprone-macro-parentheses)
