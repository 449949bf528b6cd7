// Operands that share memory: long lists of views, and the gaps of an output on the host.
#include <algorithm>
#include <random>

#include "work.hpp"

namespace tenon::testing {
namespace {

using Views = std::vector<tenon_tensor>;

tenon_arg list_arg(const Views& views) {
  return {TENON_ARG_TENSORS, static_cast<uint32_t>(views.size()), {.tensor = views.data()}};
}

// The kernel of (outs, ins) leaves in `seen` the inputs as it was given them.
tenon_op* lists_op(Views& seen) {
  define_kernel({.op = "test::lists", .run = [&](const tenon_call& call) {
                   seen.assign(call.args[1].as.tensor, call.args[1].as.tensor + call.args[1].count);
                   return TENON_OK;
                 }});
  return define_op("test::lists", {{"outs", TENON_ARG_TENSORS, TENON_PARAM_OUT},
                                   {"ins", TENON_ARG_TENSORS, TENON_PARAM_IN}});
}

SIM_TEST(Overlap, AnInputIsCopiedAtExactlyTheDistancesAtWhichItMeetsTheOutput) {
  Views seen;
  tenon_op* op = lists_op(seen);
  auto* middle = reinterpret_cast<char*>(allocate(stream, kKiB)) + kKiB / 2;
  for (const int64_t out_step : {1, -1}) {
    for (const int64_t in_step : {1, -1}) {
      for (int64_t distance = -40; distance <= 40; ++distance) {
        const int64_t out_first = out_step < 0 ? -4 : 0;
        const int64_t in_first = distance + (in_step < 0 ? -2 : 0);
        const bool meet = in_first < out_first + 5 && out_first < in_first + 3;
        const Views outs = {view(middle, device, TENON_U8, {5}, {out_step})};
        const Views ins = {view(middle + distance, device, TENON_U8, {3}, {in_step})};
        ok(call(op, stream, {list_arg(outs), list_arg(ins)}));
        EXPECT_EQ(seen[0].address != ins[0].address, meet) << distance;
      }
    }
  }
}

// Compared pair by pair, these would take minutes.
SIM_TEST(Overlap, TheLongestListOfColumnsIsAccepted) {
  constexpr int64_t kPitch = 2L * TENON_MAX_LIST;
  Views outs, ins, seen;
  uint32_t* memory = allocate(stream, 3 * kPitch * 4) + 5;
  for (int64_t i = 0; i < TENON_MAX_LIST; ++i) {
    outs.push_back(view(memory + 2 * i, device, TENON_I32, {2}, {kPitch}));
    ins.push_back(view(memory + 2 * i + 1, device, TENON_I32, {2}, {kPitch}));
  }
  ok(call(lists_op(seen), stream, {list_arg(outs), list_arg(ins)}));
  EXPECT_TRUE(std::ranges::equal(seen, ins, {}, &tenon_tensor::address, &tenon_tensor::address));
}

SIM_TEST(Overlap, AmongManyTilesExactlyThoseThatShareAByteAreFound) {
  Views seen;
  tenon_op* op = lists_op(seen);
  uint32_t* memory = allocate(stream, 64 * kKiB);
  std::mt19937 random(1);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  for (int round = 0; round < 60; ++round) {
    const int64_t height = 1 + below(3), width = 1 + below(3), across = 40 + below(40);
    const int64_t pitch = across * width;
    uint32_t* corner = memory + below(pitch);
    Views outs;
    for (int64_t tile = 0; tile < 2 * across; ++tile) {
      uint32_t* first = corner + tile / across * height * pitch + tile % across * width;
      const bool upwards = below(2) == 0;
      outs.push_back(view(first + (upwards ? (height - 1) * pitch : 0), device, TENON_I32,
                          {height, width}, {upwards ? -pitch : pitch, 1}));
    }
    std::ranges::shuffle(outs, random);
    const Views ins = {outs.back(), outs.front()};
    outs.pop_back();
    ok(call(op, stream, {list_arg(outs), list_arg(ins)}));
    EXPECT_EQ(seen[0].address, ins[0].address) << "it is apart, so it needs no copy";
    EXPECT_NE(seen[1].address, ins[1].address) << "an output would overwrite it";

    const tenon_tensor& victim = outs[below(std::ssize(outs))];
    const int64_t inside = below(height) * victim.strides[0] + below(width);
    outs.push_back(view(static_cast<uint32_t*>(victim.address) + inside, device, TENON_I32, {}));
    refused(call(op, stream, {list_arg(outs), list_arg({})}), {"overlaps `outs["});
  }
}

// Sets each element of a vector to `value`, on the host, and then calls `meanwhile`.
tenon_op* host_fill_op(const std::function<void()>& meanwhile = [] {}) {
  define_kernel({.op = "test::fill", .device_type = "host", .run = [=](const tenon_call& call) {
                   const tenon_tensor& out = *call.args[0].as.tensor;
                   for (int64_t i = 0; i < out.shape[0]; ++i) {
                     static_cast<uint32_t*>(out.address)[i * out.strides[0]] =
                         call.args[1].as.integer;
                   }
                   meanwhile();
                   return TENON_OK;
                 }});
  return define_op("test::fill", {kOut, {"value", TENON_ARG_INT}});
}

#define NOBODY_ELSE_WRITES "lazy=on,thread_safe=off,peer=off,interop=off"

Words alternating(size_t count, uint32_t even, uint32_t odd) {
  Words words(count, even);
  for (size_t i = 1; i < count; i += 2) words[i] = odd;
  return words;
}

SIM_TEST(Gaps, TravelWithTheOutputOnlyWhereNobodyElseCanWriteThem, NOBODY_ELSE_WRITES,
         "lazy=on,peer=off,interop=off", "lazy=on,thread_safe=off,peer=off",
         "lazy=on,thread_safe=off,interop=off") {
  constexpr int64_t kCount = 1000;
  tenon_stream* other = new_stream(device);
  uint32_t* memory = upload(stream, Words(2 * kCount, 1));
  sync(stream);
  // Still pending when the output is written back.
  tenon_op* op = host_fill_op([&] { ok(tenon_fill(other, memory + 2, 0, 4)); });
  const uint64_t before = sim.calls("device.copy");
  ok(call(op, stream,
          {arg(view(memory + 2 * kCount - 1, device, TENON_I32, {kCount}, {-2})), int_arg(5)}));
  EXPECT_EQ(sim.calls("device.copy") - before, config == NOBODY_ELSE_WRITES ? 2 : 0);
  sync(other);
  Words expected = alternating(2 * kCount, 1, 5);
  expected[2] = 0;
  EXPECT_EQ(download(stream, memory, 2 * kCount), expected);
}

SIM_TEST(Gaps, TwoThreadsMayFillEachOthers, NOBODY_ELSE_WRITES, "minimal:0") {
  constexpr int64_t kCount = 500;
  uint32_t* memory = upload(stream, Words(2 * kCount));
  sync(stream);
  tenon_op* op = host_fill_op();
  run_threads(2, [&](int column) {
    tenon_stream* own = new_stream(device);
    for (uint32_t value = 1; value <= 200; ++value) {
      ok(call(op, own,
              {arg(view(memory + column, device, TENON_I32, {kCount}, {2})), int_arg(value)}));
      ASSERT_EQ(download(own, memory, 2)[column], value);
    }
  });
  EXPECT_EQ(download(stream, memory, 2 * kCount), Words(2 * kCount, 200));
}

}  // namespace
}  // namespace tenon::testing
