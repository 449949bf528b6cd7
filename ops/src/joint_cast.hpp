// Autocast's small casts in one launch, since a launch costs the host more than they cost a GPU.
#pragma once

#include <array>
#include <tenon/cpp/op.hpp>

namespace tenon::ops {

class JointCast {
 public:
  explicit JointCast(const Stream& stream) : stream_(stream) {}

  // Casts now, or in finish(). The tensors have one shape with elements, and dtypes that autocast
  // may change. `out` has no gaps, and its strides are positive.
  void add(const tenon_tensor& out, const tenon_tensor& in);
  void finish() const;

 private:
  static constexpr size_t kMostCasts = 4;

  bool device_can_join() const;

  const Stream& stream_;
  std::array<tenon_tensor, 2 * kMostCasts> flat_;  // Each output, and then its input.
  size_t count_ = 0;
};

}  // namespace tenon::ops
