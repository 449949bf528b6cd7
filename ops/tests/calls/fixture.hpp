// What the tests of the schemas and of the C++ API share.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <tenon/ops.hpp>

#include "tests/support/refusals.hpp"

namespace tenon::testing {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline constexpr tenon_dtype kFp8 = TENON_DTYPE(10U, 8U, 1U);
inline constexpr tenon_dtype kFp4 = TENON_DTYPE(17U, 4U, 1U);

// "f32[2, 3]"
inline std::string type_of(const Tensor& tensor) {
  return dtype_name(tensor.dtype()) + list_text(tensor.shape());
}

// Works on a device whose memory the host cannot read, so that a stray read shows.
class OnMinimal : public ::testing::Test {
 protected:
  // All its bytes are 0.
  Tensor make(Ints shape, tenon_dtype dtype = TENON_F32) const {
    Tensor tensor = Tensor::empty(s_, shape, dtype);
    s_.fill(tensor.address(), 0, tensor.bytes());
    return tensor;
  }
  Tensor values(Ints shape, const std::vector<double>& list, tenon_dtype dtype = TENON_F32) const {
    return Tensor::from_host(s_, shape, list, dtype);
  }
  std::vector<double> read(const Tensor& tensor) const { return tensor.to_host<double>(s_); }

  const Device device_{"minimal"};
  const Stream s_{device_};
};

}  // namespace tenon::testing
