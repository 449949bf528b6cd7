// A kernel's fault reaches the first wait that sees its work done, and no other.
#include "work.hpp"

namespace tenon::testing {
namespace {

// Queues a kernel that faults, and one that takes the fault word and leaves it alone.
struct Suspects {
  explicit Suspects(tenon_stream* stream) : out(upload_tensor(stream, {0})) {
    define_kernel({.op = "test::sound", .run = [](const tenon_call& given) {
                     void* word = nullptr;
                     uint32_t code = 0;
                     return given.host->fault_word(&given, &word, &code);
                   }});
    sync(stream);
  }

  void fault(tenon_stream* stream) const { ok(call(faulting, stream, {arg(out)})); }
  void behave(tenon_stream* stream) const { ok(call(sound, stream, {})); }

  tenon_tensor out;
  tenon_op* faulting = faulting_op(nullptr);
  tenon_op* sound = define_op("test::sound", {});
};

void expect_fault(tenon_status status, Where where = Where::current()) {
  fails(status, TENON_KERNEL_FAULT, {"test::fault"}, where);
}

SIM_TEST(Fault, IsReportedOnceByAnEvent, ALL_KINDS) {
  Suspects(stream).fault(stream);
  tenon_event* event = mark(stream);
  expect_fault(tenon_event_synchronize(event));
  ok(tenon_event_synchronize(event));
  sync(stream);
}

SIM_TEST(Fault, IsNotBlamedOnAnEarlierEventOrOnALaterOne, ALL_KINDS) {
  const Suspects suspects(stream);
  for (int round = 0; round < 100; ++round) {
    suspects.behave(stream);
    tenon_event* before = mark(stream);
    suspects.fault(stream);
    tenon_event* first = mark(stream);
    suspects.fault(stream);
    tenon_event* second = mark(stream);
    suspects.behave(stream);
    await([&] { return tenon_stream_query(stream) == TENON_OK; });
    ok(tenon_event_synchronize(before));
    expect_fault(tenon_event_synchronize(first));
    expect_fault(tenon_event_synchronize(second));
    sync(stream);
  }
}

SIM_TEST(Fault, IsNotLostAmongManyEventsThatNobodyWaitsFor, "lazy=on", "minimal:0") {
  const Suspects suspects(stream);
  tenon_event* event = new_event(device);
  for (int round = 0; round < 300; ++round) {
    round == 200 ? suspects.fault(stream) : suspects.behave(stream);
    ok(tenon_event_record(event, stream));
  }
  expect_fault(tenon_event_synchronize(event));
  sync(stream);
}

SIM_TEST(Fault, FollowsAChainOfWaitsToAnotherDevice, ALL_KINDS) {
  Suspects(stream).fault(stream);
  tenon_stream* bystander = new_stream(device);
  tenon_stream* middle = new_stream(device);
  tenon_stream* last = new_stream(device_named("sim:1"));
  order(stream, middle);
  order(middle, last);
  sync(bystander);
  expect_fault(tenon_stream_synchronize(last));
  sync(middle);
  sync(stream);
}

SIM_TEST(Fault, OutlivesItsStream, ALL_KINDS) {
  const Suspects suspects(stream);
  const auto fault_and_release = [&] {
    tenon_stream* brief = new_stream(device);
    suspects.fault(brief);
    tenon_event* event = mark(brief);
    ok(tenon_stream_release(brief));
    return event;
  };
  fault_and_release();
  expect_fault(tenon_device_synchronize(device));
  ok(tenon_device_synchronize(device));
  expect_fault(tenon_event_synchronize(fault_and_release()));
  ok(tenon_device_synchronize(device));
}

SIM_TEST(Fault, OfReleasedStreamsTakesBoundedMemory) {
  const Suspects suspects(stream);
  for (int round = 0; round < 200; ++round) {
    tenon_stream* brief = new_stream(device);
    round % 2 == 0 ? suspects.fault(brief) : suspects.behave(brief);
    await([&] { return tenon_stream_query(brief) == TENON_OK; });
    ok(tenon_stream_release(brief));
  }
  EXPECT_LT(sim.counters().buffers, 40);
  expect_fault(tenon_device_synchronize(device));
}

SIM_TEST(Fault, IsReportedByADownloadWhoseBytesStillArrive, ALL_KINDS) {
  const uint32_t* memory = upload(stream, {7});
  Suspects(stream).fault(stream);
  uint32_t word = 0;
  expect_fault(tenon_copy(stream, nullptr, &word, device, memory, 4));
  EXPECT_EQ(word, 7);
  sync(stream);
}

SIM_TEST(Fault, OfEachLaunchOfAGraphReachesAnEvent, ALL_KINDS) {
  const Suspects suspects(stream);
  tenon_graph* graph = capture(stream, [&] { suspects.fault(stream); });
  tenon_stream* other = new_stream(device);
  for (tenon_stream* launcher : {stream, other, other}) {
    ok(tenon_graph_launch(graph, launcher));
    expect_fault(tenon_event_synchronize(mark(launcher)));
    sync(launcher);
  }
}

SIM_TEST(Fault, OfAFallbackReachesAnEvent, "lazy=on", "minimal:0") {
  ok(call(faulting_op("host"), stream, {arg(upload_tensor(stream, {0}))}));
  expect_fault(tenon_event_synchronize(mark(stream)));
  sync(stream);
}

}  // namespace
}  // namespace tenon::testing
