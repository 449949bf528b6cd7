#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TEST(SortingOnTheHost, OrdersWideKeysThatTieInTheirLeadingBits) {
  const Rig rig(open_device("host:0"));
  Samples samples;
  Numbers keys = samples.ordinary(kI64, 1000);
  for (const int64_t spread : {int64_t{9}, int64_t{1} << 20, int64_t{1} << 45}) {
    for (const Number key : samples.whole(-spread, spread, 700)) keys.push_back(key);
  }
  for (const Dtype dtype : {kI64, kF64}) {
    const Tensor in = Tensor::of(dtype, {std::ssize(keys)}, keys);
    for (const int descending : {0, 1}) {
      EXPECT_EQ(Call(rig, "sort", {Out{}, Out{}, in, 0, descending}).run(), "");
    }
  }
}

}  // namespace
}  // namespace tenon::optest
