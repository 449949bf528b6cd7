// The C++ wrappers of the core's handles, on the simulator, whose streams can be held up.
#include <tenon/sim.h>

#include <optional>

#include "ops/tests/calls/fixture.hpp"
#include "plugin_api/tests/allocations.hpp"

namespace tenon::testing {
namespace {

class Wrappers : public ::testing::Test {
 protected:
  Wrappers() {
    const void* table = nullptr;
    check(tenon_device_vendor_table(device_.get(), TENON_SIM_CONTROL_TABLE, 1, &table, &self_));
    control_ = static_cast<const tenon_sim_control*>(table);
  }
  void TearDown() override { EXPECT_EQ(counters().breaches, 0U); }

  // Until the host waits for it. The stream is on `device_`.
  void stall(const Stream& stream) const {
    check(control_->stall(self_, native_stream(stream), TENON_SIM_STALL_UNTIL_WAITED));
  }
  tenon_sim_counters counters() const {
    tenon_sim_counters result = {TENON_SIZED(tenon_sim_counters)};
    check(control_->counters(self_, &result));
    return result;
  }
  static Tensor bytes(const Stream& stream) {
    return Tensor::from_host(stream, {4}, {1, 2, 3, 4}, TENON_U8);
  }

  const Device device_{"sim"};
  const Stream s_{device_};
  const tenon_sim_control* control_ = nullptr;
  void* self_ = nullptr;
};

TEST_F(Wrappers, AFailureIsThrownWithItsStatusAndCause) {
  EXPECT_THAT(refusal([] { Device("nowhere:0").id(); }, TENON_NOT_FOUND), HasSubstr("nowhere"));
  EXPECT_THAT(refusal([] { ops::find("nothing"); }, TENON_NOT_FOUND), HasSubstr("nothing"));
  EXPECT_NE(refusal([] { init({.device = "host"}); }, TENON_INVALID_STATE), "accepted");
}

TEST_F(Wrappers, ADeviceDescribesItself) {
  EXPECT_EQ(device_.id(), "sim:0");
  EXPECT_EQ(Device().id(), "host memory");
  EXPECT_TRUE(device_.computes(TENON_F32));
  EXPECT_FALSE(device_.computes(kFp8));
  EXPECT_EQ(Device("minimal").submodule("stream"), tenon_submodule_state{TENON_SUBMODULE_EMULATED});
  EXPECT_THAT(load_report(), HasSubstr("\"minimal\""));
}

TEST_F(Wrappers, TheLastCopyOfAStreamReleasesItAndABorrowedOneNever) {
  std::optional<Stream> copy;
  {
    const Stream stream(device_);
    copy = stream;
    stream.make_current();
  }
  EXPECT_EQ(Stream::current(device_), *copy);
  EXPECT_EQ(Stream::borrow(copy->get()).device(), device_);
  EXPECT_TRUE(copy->done());
  copy.reset();
  EXPECT_EQ(Stream::current(device_), Stream::default_of(device_));
}

TEST_F(Wrappers, AnEventOrdersTwoStreamsAndTimesOne) {
  const Tensor x = bytes(s_);
  const Stream other(device_);
  const Event start(device_, TENON_EVENT_TIMED);
  const Event filled(device_, TENON_EVENT_TIMED);
  s_.synchronize();
  stall(s_);
  start.record(s_);
  s_.fill(x.address(), 9, 4);
  filled.record(s_);
  EXPECT_FALSE(filled.done());
  EXPECT_FALSE(s_.done());
  filled.wait_on(other);
  EXPECT_THAT(x.to_host<int>(other), Each(9));
  EXPECT_GE(filled.nanoseconds_since(start), 0);
}

TEST_F(Wrappers, ABufferMovesAndIsFreedOnce) {
  Buffer pinned = Buffer::pinned(device_, 4);
  const void* address = nullptr;
  {
    Buffer first(s_, 4);
    address = first.get();
    const Buffer second = std::move(first);
    s_.fill(second.get(), 5, second.bytes());
    s_.copy(pinned.device(), pinned.get(), second.device(), second.get(), 4);
  }
  EXPECT_EQ(query_pointer(address).kind, tenon_memory_kind{TENON_MEMORY_UNKNOWN});
  s_.synchronize();
  EXPECT_EQ(*pinned.data<uint32_t>(), 0x05050505U);
  EXPECT_EQ(query_pointer(pinned.get()).kind, tenon_memory_kind{TENON_MEMORY_PINNED});
  pinned = {};
  EXPECT_EQ(pinned.bytes(), 0U);
}

TEST_F(Wrappers, ACaptureThatThrowsIsAbandonedAndTheStreamWorksOn) {
  const Tensor x = bytes(s_);
  const auto body = [&] {
    s_.fill(x.address(), 9, 4);
    throw std::logic_error("the body's own");
  };
  EXPECT_THROW(Graph::capture(s_, body), std::logic_error);
  EXPECT_FALSE(s_.capturing());
  const Graph graph = Graph::capture(s_, [&] { s_.fill(x.address(), 7, 2); });
  EXPECT_THAT(x.to_host<int>(s_), ElementsAre(1, 2, 3, 4));
  graph.launch(s_);
  EXPECT_THAT(x.to_host<int>(s_), ElementsAre(7, 7, 3, 4));
}

TEST_F(Wrappers, AFunctionTakesTypedArgumentsAndKeepsItsProgram) {
  const auto build = [&] {
    return Program(device_, "times = scale\nplus = SECOND\n", TENON_PROGRAM_NATIVE,
                   {"-DSECOND=accumulate"});
  };
  const auto times = build().function<int32_t*, int32_t>("times");
  const auto plus = build().function<int32_t*, const int32_t*>("plus");
  const Tensor x = Tensor::from_host(s_, {5}, {1, 2, 3, 4, 5});
  const Tensor y = Tensor::from_host(s_, {1}, {100});
  times(s_, {.grid = 2, .block = 2}, x.data<int32_t>(), 10);
  plus(s_, {}, x.data<int32_t>(), y.data<const int32_t>());
  EXPECT_THAT(x.to_host<int>(s_), ElementsAre(110, 20, 30, 40, 5));
  EXPECT_EQ(Program::language(device_), "sim");
  EXPECT_REFUSED(Program(device_, "nonsense", TENON_PROGRAM_NATIVE), "line 1");
}

TEST_F(Wrappers, ARangeClosesWithItsScope) {
  {
    const Range outer(device_, "outer");
    const Range inner(device_, "inner");
    EXPECT_EQ(counters().open_ranges, 2U);
  }
  EXPECT_EQ(counters().open_ranges, 0U);
}

TEST_F(Wrappers, AFrameworksStreamAndMemoryAreWrappedAndStayItsOwn) {
  void* stream = nullptr;
  void* memory = nullptr;
  check(control_->stream->create(self_, 0, 0, &stream));
  check(control_->device->allocate(self_, 4, &memory));
  check_context(device_, native_context(device_));
  {
    const WrappedMemory wrapped(device_, memory, 4);
    const Stream guest = wrap_stream(device_, stream);
    EXPECT_EQ(native_stream(guest), stream);
    EXPECT_EQ(native_memory(device_, wrapped.get()), memory);
    guest.fill(wrapped.get(), 3, 4);
    const Tensor view = Tensor::borrow({wrapped.get(), device_.get(), TENON_U8, 1, {4}, {1}});
    EXPECT_THAT(view.to_host<int>(guest), Each(3));
  }
  EXPECT_EQ(query_pointer(memory).kind, tenon_memory_kind{TENON_MEMORY_UNKNOWN});
  check(control_->device->free(self_, memory));
  check(control_->stream->destroy(self_, stream));
}

TEST_F(Wrappers, ATransferWaitsForItsSource) {
  for (const char* id : {"sim:0", "sim:1", "minimal", "host"}) {
    const Stream to{Device(id)};
    const Tensor x = bytes(s_);
    s_.synchronize();
    stall(s_);
    s_.fill(x.address(), 9, 2);
    const Tensor there = ops::transfer(s_, x, to);
    EXPECT_EQ(there.device(), to.device());
    EXPECT_THAT(there.to_host<int>(to), ElementsAre(9, 9, 3, 4)) << id;
  }
}

TEST_F(Wrappers, ATransfersSourceMayBeOverwrittenAtOnce) {
  for (const char* id : {"sim:0", "sim:1", "minimal", "host"}) {
    const Stream from{Device(id)};
    const Tensor x = bytes(from);
    stall(s_);
    const Tensor same = ops::transfer(from, x, s_);
    from.fill(x.address(), 9, 2);
    from.synchronize();
    EXPECT_THAT(same.to_host<int>(s_), ElementsAre(1, 2, 3, 4)) << id;
    EXPECT_THAT(ops::transfer(from, x.flip(0), s_).to_host<int>(s_), ElementsAre(4, 3, 9, 9)) << id;
  }
}

TEST(TypedCalls, AWarmCallIntoAGivenOutputAllocatesNothing) {
  const Stream s(Device("host"));
  const Tensor x = ops::full(s, {2, 2}, TENON_F32, 3);
  const Tensor out = Tensor::empty(s, {2, 2}, TENON_F32);
  const Tensor product = Tensor::empty(s, {2, 2}, TENON_BF16);
  const auto calls = [&] {
    ops::add_out(s, out, x.transpose(), 0.5);
    ops::sum_out(s, out.select(0, 0), x, {1});
    const AutocastScope autocast(s.device(), TENON_BF16);
    ops::matmul_out(s, product, x, x);
  };
  calls();
  EXPECT_EQ(allocations_in(calls), 0U);
  EXPECT_THAT(out.to_host<float>(s), ElementsAre(6, 6, 3.5, 3.5));
}

// The numbers themselves are the business of ops/tests.
TEST(TypedCalls, PassEachParameterInItsPlace) {
  const Stream s(Device("host"));
  const auto read = [&](const Tensor& tensor) { return tensor.to_host<double>(s); };
  const Tensor x = ops::arange(s, 4, TENON_F32, 1, 2).reshape({2, 2});
  EXPECT_THAT(read(ops::clamp(s, x, 2, 6)), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(read(ops::where(s, ops::gt(s, x, 4), x, -1)), ElementsAre(-1, -1, 5, 7));
  EXPECT_THAT(read(ops::layer_norm(s, x, x.select(0, 0), x.select(0, 1), 0)),
              ElementsAre(4, 10, 4, 10));
  EXPECT_THAT(read(ops::uniform(s, {8}, TENON_F32, ops::random_state(s, 1), 5, 6)),
              Each(AllOf(::testing::Ge(5), ::testing::Lt(6))));
  EXPECT_THAT(read(ops::normal(s, {8}, TENON_F32, ops::random_state(s, 1), 5, 0)), Each(5));

  const Tensor indices = Tensor::from_host(s, {2}, {1, 0});
  EXPECT_THAT(read(ops::gather_rows(s, x, indices, {1, 2})), ElementsAre(1, 3, 0, 0));
  const Tensor keys = ops::zeros(s, {2, 2}, TENON_F32);
  const Tensor labels = ops::zeros(s, {2}, TENON_I32);
  ops::scatter_rows(s, keys, x, indices, labels, indices);
  EXPECT_THAT(read(keys), ElementsAre(5, 7, 1, 3));
  EXPECT_THAT(read(labels), ElementsAre(0, 1));

  const Tensor rows = x.reshape({1, 1, 4, 1});
  const Tensor lengths = Tensor::from_host(s, {1}, {2});
  EXPECT_THAT(
      read(ops::attention(s, rows, rows, rows, {.lengths = lengths, .causal = true, .scale = 0})),
      ElementsAre(0, 0, 1, 2));
}

}  // namespace
}  // namespace tenon::testing
