// Calls that run on copies of tensors with gaps: right, and at the cost of their elements.
#include <numeric>
#include <random>
#include <tenon/helpers/layout.hpp>

#include <numeric>
#include <tenon/cpp/tensor.hpp>

#include "work.hpp"

namespace tenon::testing {
namespace {

void for_each_pair(const tenon_tensor& out, const tenon_tensor& in,
                   const std::function<void(int64_t, int64_t)>& visit) {
  const auto loops = Loops<2>::over({&out, &in});
  for (int64_t i = 0; i < loops.count(); ++i) visit(loops.offsets(i)[0], loops.offsets(i)[1]);
}

// out = in + 1, on the host alone. `spanned` is then how many elements its `in` spanned.
int64_t spanned = 0;
tenon_op* host_increment_op() {
  static tenon_op* const op = [] {
    define_kernel(
        {.op = "test::increment", .device_type = "host", .run = [](const tenon_call& call) {
           const tenon_tensor& out = *call.args[0].as.tensor;
           const tenon_tensor& in = *call.args[1].as.tensor;
           spanned = 0;
           for_each_pair(out, in, [&](int64_t to, int64_t from) {
             static_cast<uint32_t*>(out.address)[to] =
                 static_cast<const uint32_t*>(in.address)[from] + 1;
             spanned = std::max(spanned, std::abs(from) + 1);
           });
           return TENON_OK;
         }});
    return define_op("test::increment", {kOut, kIn});
  }();
  return op;
}

// A view of `shape` in any order of axes, with any gaps and directions. `first` is its offset.
tenon_tensor scattered(const Ints& shape, std::mt19937& random, int64_t& first) {
  tenon_tensor tensor = view(nullptr, nullptr, TENON_I32, shape);
  Ints order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  constexpr int64_t kGaps[] = {0, 0, 1, 3, 300};
  int64_t span = 1;
  first = 0;
  for (const int64_t axis : order) {
    const int64_t stride = span + kGaps[random() % std::size(kGaps)];
    const bool backwards = random() % 3 == 0;
    tensor.strides[axis] = backwards ? -stride : stride;
    if (backwards) first += (shape[axis] - 1) * stride;
    span += (shape[axis] - 1) * stride;
  }
  return tensor;
}

DEVICE_TEST(Staging, MovesEveryElementOfAnyViewAndNoGap) {
  constexpr size_t kWords = 140000;
  std::mt19937 random(5);
  uint32_t* memory = allocate(stream, 4 * kWords);
  const Words before = pattern(kWords, 1);
  for (int round = 0; round < 40; ++round) {
    Ints shape(1 + random() % 3);
    const int64_t longest = shape.size() == 1 ? 300 : shape.size() == 2 ? 17 : 7;
    for (int64_t& size : shape) size = 1 + static_cast<int64_t>(random() % longest);
    int64_t to = 0;
    int64_t from = 0;
    tenon_tensor out = scattered(shape, random, to);
    tenon_tensor in = scattered(shape, random, from);
    if (round % 5 == 0) in.strides[0] = 0;
    // The two share memory, and the input is as it was before the call.
    out.address = memory + to;
    in.address = memory + from;
    out.device = in.device = device;
    Words expected = before;
    for_each_pair(out, in, [&](int64_t a, int64_t b) { expected[to + a] = before[from + b] + 1; });
    write(stream, memory, before);
    ok(call(host_increment_op(), stream, {arg(out), arg(in)}));
    ASSERT_TRUE(download(stream, memory, kWords) == expected) << "round " << round;
  }
  ok(tenon_memory_free(memory));
}

DEVICE_TEST(Staging, OneColumnOfAWideMatrixMovesAlone) {
  constexpr int64_t kSide = 1000;
  uint32_t* matrix = upload(stream, counting(0, kSide * kSide));
  const auto column = [&](int64_t index, int64_t first_row) {
    return view(matrix + first_row * kSide + index, device, TENON_I32, {kSide - 1}, {kSide});
  };
  // On the host itself, it is the overlap that makes the input move.
  ok(call(host_increment_op(), stream, {arg(column(7, 1)), arg(column(7, 0))}));
  EXPECT_EQ(spanned, kSide - 1);
  Words expected = counting(0, kSide * kSide);
  for (int64_t row = 1; row < kSide; ++row) expected[row * kSide + 7] -= kSide - 1;
  EXPECT_TRUE(download(stream, matrix, kSide * kSide) == expected);
  if (sim.control != nullptr && submodule(device, "stream") == TENON_SUBMODULE_NATIVE) {
    EXPECT_LT(sim.calls("device.copy"), 10);
  }
  ok(tenon_memory_free(matrix));
}

DEVICE_TEST(Staging, ToHostLeavesOutWideGaps) {
  const Stream on = Stream::borrow(stream);
  std::vector<int32_t> values(size_t{6} * 5 * 700);
  std::iota(values.begin(), values.end(), 0);
  const Tensor all = Tensor::from_host(on, {6, 5, 700}, values);
  const Tensor corner = all.slice(0, 1, 6, 2).slice(1, 0, 2).slice(2, 3, 9, 3);
  for (const Tensor& view : {all.select(2, 7), corner, corner.flip(0).permute({2, 0, 1}),
                             corner.flip(1).flip(2).unsqueeze(1).expand({3, 2, 2, 2})}) {
    const Loops<1> loops = Loops<1>::over({&view.get()});
    std::vector<int64_t> expected(loops.count());
    for (int64_t i = 0; i < loops.count(); ++i) {
      expected[i] = view.data<int32_t>() - all.data<int32_t>() + loops.offsets(i)[0];
    }
    EXPECT_EQ(view.to_host<int64_t>(on), expected);
  }
  // No one copy could span two allocations.
  const Tensor other = Tensor::from_host(on, {1}, {-1});
  const int64_t apart = (reinterpret_cast<intptr_t>(other.address()) -
                         reinterpret_cast<intptr_t>(all.select(0, 3).address())) /
                        4;
  const Tensor pair = Tensor::borrow(all.select(0, 3).get()).as_strided({2}, {apart});
  EXPECT_EQ(pair.to_host<int32_t>(on), std::vector({3 * 5 * 700, -1}));
}

}  // namespace
}  // namespace tenon::testing
