// Functions that allow fewer threads than their device: 24, by the patch in narrow.c.
#include <tenon/fusion.hpp>
#include <tenon/ops/custom.hpp>

#include "ops/tests/calls/fixture.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {
namespace {

std::vector<std::string> start_narrowed() {
  const std::string path = build_root() / "tests/contracts/libtenon_narrow.so";
  const tenon_options options = {TENON_SIZED(tenon_options), .plugin_path = path.c_str(),
                                 .patches = "narrow", .fallback = "error"};
  check(tenon_init(&options));
  std::vector<std::string> ids = tested_devices();
  std::erase_if(ids, [](const std::string& id) { return id != "opencl:0" && id != "cuda:0"; });
  return ids;
}

// GoogleTest asks for this before any test runs, and again for each.
std::vector<std::string> narrowed_devices() {
  static const std::vector<std::string> ids = start_narrowed();
  return ids;
}

struct FewThreads : ::testing::TestWithParam<std::string> {
  std::vector<double> read(const Tensor& tensor) const { return tensor.to_host<double>(s); }

  const Stream s{Device(GetParam())};
  const Tensor ones = ops::full(s, {70, 512}, TENON_F32, 1);
};
TENON_RUN_ON(FewThreads, narrowed_devices());

TEST_P(FewThreads, OperatorsArePlannedAgain) {
  EXPECT_THAT(read(ops::sum(s, ones, {0, 1})), ElementsAre(70 * 512));
  EXPECT_THAT(read(ops::softmax(s, ones)), Each(1.0 / 512));
  EXPECT_THAT(read(ops::matmul(s, ones, ones.transpose())), Each(512));
}

TEST_P(FewThreads, AFusionIsPlannedAgain) {
  fusion::Fusion f;
  f.output(sum(f.input(TENON_F32, 2) + 1, {1}));
  EXPECT_THAT(read(f.run(s, {ones})[0]), Each(1024));
}

TEST_P(FewThreads, ACustomOperatorRunsOnlyWithABlockThatItChose) {
  constexpr std::string_view kSource = R"(
    TN_KERNEL(256) void threads(TN_GLOBAL tn_f32* y, TN_GLOBAL const tn_f32* x, tn_i64 n) {
      const tn_i64 i = (tn_i64)tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
      if (i < n) y[i] = x[i] * tn_block_size(0);
    })";
  static int count = 0;
  const std::string name = "narrow" + std::to_string(++count);
  const ops::CustomOp op((name + "::threads(out y: f32[n...], x: f32[n...])").c_str());
  op.implement({.source = kSource, .block = 32});
  EXPECT_THAT(refusal([&] { op(s, ones); }, TENON_UNSUPPORTED),
              HasSubstr("its blocks have 32 threads, and its function allows 24"));
  op.implement({.source = kSource, .block = 16});
  op.implement({.source = kSource});
  EXPECT_THAT(read(op(s, ones)), Each(16));
}

}  // namespace
}  // namespace tenon::testing
