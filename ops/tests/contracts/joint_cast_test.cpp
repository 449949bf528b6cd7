// Autocast's casts give what `copy` would, whether or not they share a launch.
#include <cmath>

#include "ops/tests/contracts/devices.hpp"

namespace tenon::testing {
namespace {

struct Casting : OnDevice {
  // Values that neither half has, in a longer buffer.
  Tensor inexact(Ints shape, tenon_dtype dtype = TENON_F32, int64_t offset = 0) const {
    int64_t count = 1;
    for (const int64_t size : shape) count *= size;
    std::vector<double> list(count + offset);
    for (size_t i = 0; i < list.size(); ++i) list[i] = std::sin(1 + i + count);
    return values({count + offset}, list, dtype).slice(0, offset, count + offset).reshape(shape);
  }

  Tensor product(const Tensor& a, const Tensor& b, const Tensor& bias) const {
    return ops::matmul(s_, a, b, bias, TENON_F32);
  }
  Tensor half(const Tensor& x) const { return ops::cast(s_, x, TENON_F16); }

  // A dense copy that starts one byte into its buffer.
  Tensor misaligned(const Tensor& x) const {
    const auto buffer = std::make_shared<Buffer>(s_, x.element_count() * sizeof(float) + 1);
    tenon_tensor view = x.get();
    view.address = buffer->data<char>() + 1;
    Tensor result = Tensor::borrow(view, buffer);
    ops::copy(s_, result, x);
    return result;
  }

  // It is defined by the first casts that share a launch.
  static Op joint_cast() {
    const Stream stream{Device(compiling_devices().at(0))};
    const Tensor x = Tensor::from_host(stream, {1, 1}, {1.0F});
    const AutocastScope scope(stream.device(), TENON_F16);
    ops::matmul(stream, x, x);
    return Op("joint_cast");
  }
};
TENON_RUN_ON(Casting, every_device());
struct JointCasting : Casting {};
TENON_RUN_ON(JointCasting, compiling_devices());

TEST_P(Casting, OperandsOfAnySizeDtypeAndLayoutAreRoundedAsByCopy) {
  const Tensor long_rows = inexact({3, 301});
  const Tensor columns = inexact({301, 5}, TENON_BF16, 1);
  const Tensor square = inexact({5, 5});
  const std::vector<std::array<Tensor, 3>> calls = {
      {misaligned(long_rows), columns, misaligned(inexact({5}))},
      {square, square, square.select(0, 1)},
      {long_rows, columns, inexact({5}, TENON_F32, 3)},
      {long_rows, inexact({301, 9}).slice(1, 0, 5), inexact({1}).expand({5})},
      {long_rows.flip(0), columns, inexact({5}, TENON_F16)},
      {inexact({301, 3}).transpose(), columns, inexact({5})},
  };
  for (const auto& [a, b, bias] : calls) {
    const std::vector<double> expected = read(product(half(a), half(b), half(bias)));
    const AutocastScope scope(device_, TENON_F16);
    const std::vector<double> found = read(product(a, b, bias));
    // The order of a sum may depend on the layout. An operand left unrounded would be off by 1e-3.
    EXPECT_THAT(found, ::testing::Pointwise(::testing::DoubleNear(5e-5), expected));
  }
}

// The portable kernel declines it on the devices that build no portable source.
TEST_P(Casting, ItsOperatorRunsWhereverCopyDoesAlsoInAGraph) {
  const Op op = joint_cast();
  const Tensor first = inexact({7});
  const Tensor last = inexact({3}, TENON_BF16);
  const Tensor first_out = Tensor::empty(s_, {7}, TENON_F16);
  const Tensor last_out = Tensor::empty(s_, {3}, TENON_F16);
  const auto cast = [&] {
    op.call(s_, {arg::tensor(first_out), arg::tensor(first), arg::none(), arg::none(),
                 arg::tensor(last_out), arg::tensor(last)});
  };
  cast();
  EXPECT_EQ(read(first_out), read(half(first)));
  EXPECT_EQ(read(last_out), read(half(last)));

  const Graph graph = Graph::capture(s_, cast);
  ops::fill(s_, last, 2.5);
  graph.launch(s_);
  EXPECT_THAT(read(last_out), ::testing::Each(2.5));
}

TEST_P(JointCasting, FourSmallOperandsShareALaunchAlsoInAGraph) {
  const Tensor query = inexact({1, 1, 2, 8});
  const Tensor key = inexact({1, 1, 3, 8});
  const Tensor value = inexact({1, 1, 3, 8}, TENON_BF16);
  const Tensor mask = inexact({2, 3});
  Tensor out;
  const auto attend = [&](const auto& prepare) {
    out = ops::attention(s_, prepare(query), prepare(key), prepare(value), {.mask = prepare(mask)});
  };
  const auto by_hand = [&] { attend([&](const Tensor& x) { return half(x); }); };
  const auto by_autocast = [&] {
    const AutocastScope scope(device_, TENON_F16);
    attend(std::identity());
  };
  const uint64_t apart = counts_in(by_hand).launches;
  std::vector<double> expected = read(out);
  EXPECT_EQ(counts_in(by_autocast).launches, apart - 3);
  EXPECT_EQ(read(out), expected);

  const Graph graph = Graph::capture(s_, by_autocast);
  const Tensor replayed = out;
  ops::fill(s_, mask.select(1, 0), -0.7);
  by_hand();
  graph.launch(s_);
  EXPECT_NE(read(out), expected);
  EXPECT_EQ(read(replayed), read(out));
}

TEST_P(JointCasting, ItsOperatorRefusesWhatItsKernelCannotTake) {
  const Tensor shorter = inexact({3}, TENON_F16);
  EXPECT_REFUSED(joint_cast().call(s_, {arg::tensor(shorter), arg::tensor(inexact({4}))}),
                 "joint_cast: expected pairs of dense vectors of one length, in f16, bf16 or f32, "
                 "whose outputs have one dtype");
}

}  // namespace
}  // namespace tenon::testing
