// Tenon as the guest of a framework that captures graphs, on a fake ROCm.
#include "plugins/common/tests/graph_checks.hpp"
#include "plugins/hip/tests/rocm.hpp"

namespace tenon::testing {
namespace {

// The framework, with a stream that Tenon has wrapped.
struct Host {
  CaptureAsFramework capturer() const { return std::bind_front(&Framework::capture, &hip, native); }

  Framework hip{open_fake(kRocm7.front())};
  hipStream_t native = hip.new_stream();
  Stream guest = wrap_stream(gpu(), native);
};

// Leaves events of `stream` that Tenon has yet to see finish, wherever it keeps some.
void leave_events(const Stream& stream, const Stream& other) {
  ops::neg(stream, Tensor::empty(stream, {64}, TENON_F32));
  ask_fake(kRocm7.front(), "hipFakeHoldEvents");
  {
    const Tensor visited = Tensor::empty(other, {64}, TENON_F32);
    ops::neg_out(stream, visited, visited);
    check(tenon_memory_record_stream(visited.address(), stream.get()));
    other.wait_for(stream);
    Event(gpu()).record(stream);
  }
  ask_fake(kRocm7.front(), "hipFakeHoldEvents");
}

// Takes memory and events on `stream`, and gives them back.
void churn(const Stream& stream) {
  for (int i = 1; i < 20; ++i) {
    const Tensor x = Tensor::empty(stream, {i << 16}, TENON_F32);
    ops::neg_out(stream, x, x);
  }
  gpu().trim_memory();
}

// Each runs as it is, and under the patch that keeps events of its own.
class HipCapture : public ::testing::TestWithParam<std::string> {
 protected:
  bool can_run() const {
    const TempDir folder;
    return on_fake_rocm(kRocm7, {{"TENON_PATCHES", GetParam()},
                                 {"TENON_TRACE_FILE", folder.path() / "trace.json"}});
  }
};

INSTANTIATE_TEST_SUITE_P(Patches, HipCapture, ::testing::Values("", "trace"),
                         [](const auto& of) { return of.param.empty() ? "none" : of.param; });

TEST_P(HipCapture, KernelsAndScratchGoWithTheFrameworksGraph) {
  if (!can_run()) return;
  const Host host;
  expect_graphs_to_take_what_they_kept(host.guest, host.capturer());
}

TEST_P(HipCapture, EventsFromBeforeItAreLeftAlone) {
  if (!can_run()) return;
  const Host host;
  const Stream other(gpu());
  leave_events(host.guest, other);
  host.capturer()([&] {
    churn(host.guest);
    churn(other);
  });
}

TEST_P(HipCapture, AskingAfterAnOlderEventIsRefusedAndTheCaptureGoesOn) {
  if (!can_run()) return;
  const Host host;
  const Stream other(gpu());
  const Event older(gpu());
  older.record(host.guest);
  host.capturer()([&] {
    EXPECT_EQ(tenon_event_query(older.get()), TENON_INVALID_STATE);
    EXPECT_EQ(tenon_event_synchronize(older.get()), TENON_INVALID_STATE);
    EXPECT_EQ(tenon_stream_wait_event(other.get(), older.get()), TENON_INVALID_STATE);
  });
  EXPECT_TRUE(older.done());
}

// The fake aborts where the runtime would read the freed stream.
TEST_P(HipCapture, NoEventIsUsedAfterItsStreamHasGone) {
  if (!can_run()) return;
  const Stream other(gpu());
  const Event of_own(gpu());
  const Event of_wrapped(gpu());
  {
    const Stream own(gpu());
    leave_events(own, other);
    of_own.record(own);
  }
  {
    Host host;
    leave_events(host.guest, other);
    of_wrapped.record(host.guest);
    host.guest = other;
    ASSERT_EQ(host.hip.hipStreamDestroy(host.native), hipSuccess);
  }
  churn(other);
  for (const Event* event : {&of_own, &of_wrapped}) {
    event->wait_on(other);
    EXPECT_TRUE(event->done());
    event->synchronize();
  }
  gpu().synchronize();
}

TEST(HipGraphs, OnRocm61TheyStayRightAndWhatTheyUseIsKept) {
  if (!on_fake_rocm(kRocm7, {{"FAKE_HIP_VERSION", "60140093"}})) return;
  const Host host;
  relay_in_a_graph(host.guest, host.capturer());
  gpu().synchronize();
  EXPECT_EQ(Relay::prepared, 1);
}

}  // namespace
}  // namespace tenon::testing
