// What the tests of the cuda and hip plugins ask about another framework's graphs.
#pragma once

#include <atomic>
#include <tenon/ops/custom.hpp>
#include <thread>

#include "plugins/common/tests/support.hpp"

namespace tenon::testing {

// Captures `body` on the framework's stream, instantiates the graph and destroys it. The result
// launches the instance, and owns it.
using CaptureAsFramework = std::function<std::function<void()>(const std::function<void()>& body)>;

// An operator that copies its input through scratch memory, and counts what it has prepared.
class Relay {
 public:
  static const ops::CustomOp& op() {
    static const ops::CustomOp defined = define();
    return defined;
  }

  static inline std::atomic<int> prepared = 0;

 private:
  static ops::CustomOp define() {
    const ops::CustomOp relay("test::relay(out y: i32[n], x: i32[n])");
    const tenon_kernel kernel = {TENON_SIZED(tenon_kernel),
                                 .op = "test::relay",
                                 .op_version = 1,
                                 .prepare = prepare,
                                 .run = run,
                                 .release = [](void*, void*) { --prepared; }};
    check(tenon_kernel_register(&kernel));
    return relay;
  }

  static tenon_status prepare(void*, const tenon_call*, void** state) {
    ++prepared;
    *state = &prepared;
    return TENON_OK;
  }

  static tenon_status run(void*, void*, const tenon_call* call) {
    const tenon_tensor& out = *call->args[0].as.tensor;
    const uint64_t bytes = 4 * out.shape[0];
    const auto copy = [&](void* to, const void* from) {
      return tenon_copy(call->stream, call->device, to, call->device, from, bytes);
    };
    void* scratch = nullptr;
    tenon_status status = call->host->scratch(call, bytes, &scratch);
    if (status == TENON_OK) status = copy(scratch, call->args[1].as.tensor->address);
    return status == TENON_OK ? copy(out.address, scratch) : status;
  }
};

// Captures a relay, and checks that each launch is right and touches no memory of anyone else's.
inline void relay_in_a_graph(const Stream& guest, const CaptureAsFramework& capture) {
  constexpr int64_t kCount = 1000;
  const auto filled = [&](int value) {
    return Tensor::from_host(guest, {kCount}, std::vector(kCount, value));
  };
  const Tensor in = filled(0);
  const Tensor out = filled(0);
  const ops::CustomOp& relay = Relay::op();
  guest.synchronize();
  // A thread's own plans end with it, so only the graph keeps this one.
  const auto launch =
      capture([&] { std::jthread([&] { EXPECT_NO_THROW(relay.call(guest, out, in)); }).join(); });
  for (const int value : {3, 4}) {
    guest.device().synchronize();
    guest.device().trim_memory();
    EXPECT_GT(Relay::prepared, 0);
    const Tensor bystander = filled(9);
    in.upload(guest, std::vector(kCount, value));
    launch();
    EXPECT_THAT(out.to_host<int>(guest), ::testing::Each(value));
    EXPECT_THAT(bystander.to_host<int>(guest), ::testing::Each(9));
  }
}

inline void expect_graphs_to_take_what_they_kept(const Stream& guest,
                                                 const CaptureAsFramework& capture) {
  const Device device = guest.device();
  const uint64_t used = device.memory_stats().used_bytes;
  for (int round = 0; round < 10; ++round) relay_in_a_graph(guest, capture);
  // A driver may tell of a graph's end from a thread of its own.
  eventually([&] {
    device.synchronize();
    return Relay::prepared == 0 && device.memory_stats().used_bytes <= used;
  });
  EXPECT_EQ(Relay::prepared, 0);
  EXPECT_LE(device.memory_stats().used_bytes, used);
}

}  // namespace tenon::testing
