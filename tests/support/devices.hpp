// Running a suite on every device. The device ends each test's name, so --gtest_filter='*/cuda_0'
// picks one.
#pragma once

#include <gtest/gtest.h>
#include <tenon/tenon.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

namespace tenon::testing {

// The listed devices, those that every machine must have, and `ids`. It starts the runtime. If
// listing fails, the tests of the latter two fail with the cause.
inline std::vector<std::string> tested_devices(std::set<std::string> ids = {}) {
  // The minimal plugin runs everything on the host, and need not say so each time.
  setenv("TENON_FALLBACK", "allow", 0);
  ids.insert({"host:0", "minimal:0", "opencl:0"});
  uint32_t count = 0;
  tenon_device_list(nullptr, 0, &count);
  std::vector<tenon_device*> devices(count);
  if (tenon_device_list(devices.data(), count, &count) == TENON_OK) {
    for (tenon_device* device : devices) ids.insert(tenon_device_id(device));
  }
  return {ids.begin(), ids.end()};
}

inline std::string device_test_name(const ::testing::TestParamInfo<std::string>& info) {
  std::string text = info.param;
  std::ranges::replace(text, ':', '_');
  return text;
}

// The body of a test that is skipped aloud where there is no GPU. A driver that is there but
// unusable must not pass for a machine that has none.
inline void expect_cuda_among(const std::vector<std::string>& ids) {
  tenon_device* device = nullptr;
  const tenon_status status = tenon_device_get("cuda:0", &device);
  if (status == TENON_NOT_FOUND) {
    GTEST_SKIP() << "No NVIDIA GPU, so nothing ran on cuda:0: " << tenon_last_error();
  }
  ASSERT_EQ(status, TENON_OK) << tenon_last_error();
  EXPECT_EQ(std::ranges::count(ids, "cuda:0"), 1);
}

}  // namespace tenon::testing

// `Suite` is a ::testing::TestWithParam<std::string>, whose parameter is a device's id.
#define TENON_RUN_ON(Suite, ids) \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(ids), ::tenon::testing::device_test_name)
