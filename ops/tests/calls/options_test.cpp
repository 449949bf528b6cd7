// The options of calls and Op::accepts(), from C++.
#include <mutex>
#include <set>
#include <tenon/fusion.hpp>

#include "ops/tests/calls/fixture.hpp"

namespace tenon::testing {
namespace {

using CallOptions = OnMinimal;

TEST_F(CallOptions, AScopeEndsWithItsObject) {
  const Tensor x = values({1}, {2});
  {
    const CallOptionsScope strict(TENON_CALL_NO_FALLBACK | TENON_CALL_DETERMINISTIC);
    EXPECT_THAT(refusal([&] { ops::neg(s_, x); }, TENON_UNSUPPORTED), HasSubstr("options forbid"));
    const CallOptionsScope lenient(0, TENON_CALL_NO_FALLBACK);
    EXPECT_EQ(call_options(), TENON_CALL_DETERMINISTIC);
    EXPECT_THAT(read(ops::neg(s_, x)), ElementsAre(-2));
  }
  EXPECT_EQ(call_options(), 0U);
}

TEST_F(CallOptions, ReachEachThreadThatRunsAPartOfAFusion) {
  static std::mutex mutex;
  static std::set<uint32_t> flags;
  const auto prepare = [](void* /*self*/, const tenon_call* call, void** /*state*/) {
    const std::lock_guard lock(mutex);
    flags.insert(call->flags);
    return tenon_fail(TENON_DECLINED, "it only watches");
  };
  register_kernel({TENON_SIZED(tenon_kernel), .op = "sin", .op_version = 1, .priority = 9,
                   .device_type = "host", .prepare = prepare,
                   .run = [](auto...) -> tenon_status { return TENON_FAILED; }});
  fusion::Fusion f;
  f.output(sin(f.input(TENON_F32, 1)) * 2);
  const Stream host(Device("host"));
  const std::vector<Tensor> inputs = {ops::zeros(host, {1 << 22}, TENON_F32)};
  const CallOptionsScope scope(TENON_CALL_DETERMINISTIC);
  f.run(host, inputs);
  EXPECT_THAT(flags, ElementsAre(TENON_CALL_DETERMINISTIC));
}

TEST_F(CallOptions, ADeviceAcceptsOnlyWhatItRunsItself) {
  const auto accepts = [](Device device, int64_t size) {
    const Tensor x = Tensor::empty(Stream(device), {size}, TENON_F32);
    return ops::find("neg").accepts(device, {arg::tensor(x), arg::tensor(x)});
  };
  EXPECT_TRUE(accepts(Device("host"), 2));
  EXPECT_TRUE(accepts(device_, 0));
  EXPECT_FALSE(accepts(device_, 2));
  EXPECT_REFUSED(ops::find("neg").accepts(device_, {}), "`out`");
}

}  // namespace
}  // namespace tenon::testing
