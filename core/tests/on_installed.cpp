// In device_test, what holds on every device runs on each one that this machine has.
#include <algorithm>

#include "rig.hpp"
#include "tests/support/devices.hpp"

namespace tenon::testing {
namespace {

std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

std::vector<std::string> device_ids() {
  if (child_config() != nullptr) return {child_config()};  // It must find the runtime unstarted.
  static const std::vector<std::string> ids = [] {
    ok(Rig::init());
    uint32_t count = 0;
    ok(tenon_device_list(nullptr, 0, &count));
    std::vector<tenon_device*> devices(count);
    ok(tenon_device_list(devices.data(), count, &count));
    std::vector<std::string> found(count);
    std::ranges::transform(devices, found.begin(), tenon_device_id);
    return found;
  }();
  return ids;
}

struct Pair {
  std::string id;
  Case test;

  friend void PrintTo(const Pair& pair, std::ostream* out) { *out << pair.id; }
};

std::vector<Pair> pairs() {
  std::vector<Pair> all;
  for (const std::string& id : device_ids()) {
    for (const Case& test : cases()) all.push_back({id, test});
  }
  return all;
}

std::string name_of(const ::testing::TestParamInfo<Pair>& info) {
  std::string name = info.param.id + "_" + info.param.test.suite + "_" + info.param.test.name;
  std::ranges::replace(name, ':', '_');
  return name;
}

using Device = ::testing::TestWithParam<Pair>;

TEST_P(Device, Keeps) {
  const auto& [id, test] = GetParam();
  if (test.started || child_config() != nullptr) {
    test.run(id);
  } else {
    run_again(id);
  }
}
INSTANTIATE_TEST_SUITE_P(, Device, ::testing::ValuesIn(pairs()), name_of);

TEST(Devices, CudaIsAmongThem) { expect_cuda_among(device_ids()); }

}  // namespace

const bool kInstalledPlugins = true;

bool add_device_case(const Case& test) {
  cases().push_back(test);
  return true;
}

}  // namespace tenon::testing
