// Running a fusion: overlap, random values, graphs, threads, guests and the fallback.
#include <thread>

#include "plugin_api/tests/allocations.hpp"
#include "support.hpp"

namespace tenon::fusion {
namespace {

TENON_FUSION_SUITE(Runs);

// These tests share two fusions, and so their kernels.
Fusion sum_and_difference() {
  Fusion f;
  const Value x = f.input(TENON_F32, 2);
  const Value y = f.input(TENON_F32, 2);
  f.output(x + y);
  f.output(x - y);
  return f;
}

// With a result that is stored between its two segments.
Fusion centred() {
  Fusion f;
  const Value x = f.input(TENON_F32, 2);
  f.output(x - mean(x, {1}, true));
  return f;
}

TEST_P(Runs, OutputsOfOneShapeShareAKernelAndKeepTheirGaps) {
  const Fusion f = sum_and_difference();
  const Tensor x = of({2, 2}, TENON_F32, {1, 2, 3, 4});
  const Tensor both = of({2, 2, 3}, TENON_F32, Reals(12, -1));
  const Tensors outputs = {both.select(2, 0), both.select(2, 2)};
  EXPECT_EQ(kinds(f.plan(device, {x, x.flip(1)}, {}, outputs)), "pointwise");
  f.run_out(stream, outputs, {x, x.flip(1)});
  EXPECT_EQ(read(both), (Reals{3, -1, -1, 3, -1, 1, 7, -1, -1, 7, -1, 1}));
}

TEST_P(Runs, AnElementwiseKernelRunsInPlaceWithNoCopy) {
  const Fusion f = sum_and_difference();
  const Tensor x = of({2, 2}, TENON_F32, {1, 2, 3, 4});
  const Tensor y = of({2, 2}, TENON_F32, {10, 20, 30, 40});
  const uint64_t allocations = device.memory_stats().allocations;
  f.run_out(stream, {y, x}, {x, y});
  // The host's one allocation is for its tiles.
  EXPECT_EQ(device.memory_stats().allocations - allocations, device == host().device() ? 1U : 0U);
  EXPECT_EQ(read(y), (Reals{11, 22, 33, 44}));
  EXPECT_EQ(read(x), (Reals{-9, -18, -27, -36}));
}

TEST_P(Runs, InputsAreReadBeforeAnOutputOverlapsThem) {
  const Tensor all = of({3, 2}, TENON_F32, {1, 2, 3, 5, 7, 11});
  centred().run_out(stream, {all.slice(0, 1)}, {all.slice(0, 0, 2)});
  EXPECT_EQ(read(all), (Reals{1, 2, -0.5, 0.5, -1, 1}));

  // The very same view, but read along other axes, or by a later segment.
  Fusion crossed;
  const Value square = crossed.input(TENON_F32, 2);
  crossed.output(square - square.transpose());
  const Tensor x = sample({100, 100}, TENON_F32);
  const Tensor expected = ops::sub(host(), wide(x), wide(x).transpose());
  crossed.run_out(stream, {x}, {x});
  EXPECT_TRUE(matches(x, expected, 1e-6));

  Fusion swap;
  const Value first = swap.input(TENON_F32, 1);
  swap.output(swap.input(TENON_F32, 1));
  swap.output(first);
  const Tensor a = of({2}, TENON_F32, {1, 2});
  const Tensor b = of({2}, TENON_F32, {3, 4});
  swap.run_out(stream, {a, b}, {a, b});
  EXPECT_EQ(read(a), (Reals{3, 4}));
  EXPECT_EQ(read(b), (Reals{1, 2}));
}

TEST_P(Runs, RandomValuesHaveTheEagerBitsAndAreFreshAtEachReplay) {
  const Tensor state = ops::random_state(stream, 7, 100);
  const Tensor eager_state = ops::random_state(host(), 7, 100);
  const Tensor out = Tensor::empty(stream, {5, 3}, TENON_F32);
  Graph graph;
  {
    Fusion f;
    const Sizes shape = {f.size_input(), 5};
    f.uniform({9}, TENON_F32);  // Unused, and drawn all the same.
    f.output(-f.uniform(shape, TENON_F32, -1, 3).transpose());
    graph = Graph::capture(stream, [&] { f.run_out(stream, {out}, {}, {{3}, state}); });
  }
  for (int replay = 0; replay < 3; ++replay) {
    graph.launch(stream);
    ops::uniform(host(), {9}, TENON_F32, eager_state);
    const Tensor drawn = ops::uniform(host(), {3, 5}, TENON_F32, eager_state, -1, 3);
    EXPECT_TRUE(matches(out, ops::neg(host(), drawn.transpose())));
    EXPECT_TRUE(matches(state, eager_state));
  }
}

// Nothing has run before the capture, and the fusion is gone before the first replay.
TEST_P(Runs, AGraphReadsItsTensorsAtEachReplayAndNeedsNoFusion) {
  const Tensor x = of({2, 3}, TENON_F32, Reals(6));
  const Tensor out = Tensor::empty(stream, {2, 2}, TENON_F32);
  const Graph graph = Graph::capture(stream, [&] {
    Fusion f;
    const Value in = f.input(TENON_F32, 2);
    f.output(sum(in.unsqueeze(1) * in, {2}) * f.scalar(TENON_F32));
    f.run_out(stream, {out}, {x, Tensor::scalar(2.0F)});
  });
  for (const double value : {1, 2, 3}) {
    x.upload(stream, Reals{value, 0, 0, 1, 1, 1});
    graph.launch(stream);
    EXPECT_EQ(read(out), (Reals{2 * value * value, 2 * value, 2 * value, 6}));
  }
}

TEST_P(Runs, TheStateAsAnInputIsReadBeforeAnythingIsDrawn) {
  Fusion f;
  f.output(f.input(TENON_I64, 1));
  f.output(f.uniform({8}, TENON_F32, 0, 1));
  const Tensor state = ops::random_state(stream, 3);
  const Reals before = read(state);
  EXPECT_EQ(read(f.run(stream, {state}, {.state = state})[0]), before);
  EXPECT_NE(read(state), before);
}

TEST_P(Runs, ThreadsShareAFusion) {
  const Fusion f = centred();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (const double value : {1, 2, 3, 4}) {
    threads.emplace_back([&, value] {
      const Stream own(device);
      for (int64_t rows = 2; rows < 20; ++rows) {
        Reals values(rows * 2);
        values.back() = 2 * value;
        const Tensor x = Tensor::from_host(own, {rows, 2}, values, TENON_F32);
        EXPECT_EQ(f.run(own, {x})[0].to_host<double>(own).back(), value);
      }
    });
  }
}

TEST(WarmRuns, AllocateNothingOnTheHeap) {
  const Fusion f = centred();
  const Tensor x = Tensor::from_host(host(), {2, 2}, {1.0F, 3.0F, 4.0F, 8.0F});
  const Tensors operands = {x};
  const Extras none;
  const auto run = [&] { f.run_out(host(), operands, operands, none); };
  run();
  EXPECT_EQ(testing::allocations_in(run), 0U);
}

TEST(Guests, ScratchMemoryComesFromTheAllocatorOfAWrappedStream) {
  struct Lender {
    Stream stream;
    int lent = 0;
    int returned = 0;
  };
  int tested = 0;
  for (const Device& device : Device::list()) {
    if (device.submodule("interop") != TENON_SUBMODULE_NATIVE) continue;
    ++tested;
    Lender lender{Stream(device)};
    const tenon_scratch_allocator allocator = {
        TENON_SIZED(tenon_scratch_allocator), .self = &lender,
        .allocate =
            [](void* self, uint64_t bytes, void** address) {
              ++static_cast<Lender*>(self)->lent;
              return tenon_memory_allocate(static_cast<Lender*>(self)->stream.get(), bytes, 0,
                                           address);
            },
        .free =
            [](void* self, void* address) {
              ++static_cast<Lender*>(self)->returned;
              tenon_memory_free(address);
            }};
    const Stream guest = wrap_stream(device, native_stream(lender.stream), &allocator);
    const Tensor x = Tensor::from_host(guest, {2, 2}, {1.0F, 3.0F, 4.0F, 8.0F});
    EXPECT_EQ(centred().run(guest, {x})[0].to_host<double>(guest), (Reals{-1, 1, -2, 2}));
    EXPECT_EQ(lender.lent, 1) << device.id();
    EXPECT_EQ(lender.returned, 1) << device.id();
  }
  EXPECT_GT(tested, 0);
}

TEST(Fallback, ADeviceWithNoCompilerSendsAWholeFusionToTheHostOnce) {
  const Stream stream(Device("minimal:0"));
  const Fusion f = centred();
  const Tensor x = Tensor::from_host(stream, {2, 2}, {1.0F, 3.0F, 4.0F, 8.0F});
  const Plan plan = f.plan(stream.device(), {x});
  EXPECT_STREQ(plan->fallback, "minimal:0 has no compiler");
  EXPECT_THAT(plan->text, ::testing::HasSubstr("run by the host"));
  const uint64_t all = stream.device().fallback_count();
  const uint64_t own = Op("fusion").fallback_count(stream.device());
  EXPECT_EQ(f.run(stream, {x})[0].to_host<double>(stream), (Reals{-1, 1, -2, 2}));
  EXPECT_EQ(stream.device().fallback_count(), all + 1);
  EXPECT_EQ(Op("fusion").fallback_count(stream.device()), own + 1);
}

TEST(Fallback, ThePlanKnowsOfACompilerThatTakesOnlyItsOwnLanguage) {
  const Stream stream(Device("sim:0"));
  const Tensor x = Tensor::from_host(stream, {2, 2}, {1.0F, 3.0F, 4.0F, 8.0F});
  EXPECT_THAT(centred().plan(stream.device(), {x})->text, ::testing::HasSubstr("has no prelude"));
  const uint64_t before = stream.device().fallback_count();
  EXPECT_EQ(centred().run(stream, {x})[0].to_host<double>(stream), (Reals{-1, 1, -2, 2}));
  EXPECT_EQ(stream.device().fallback_count(), before + 1);
}

}  // namespace
}  // namespace tenon::fusion
