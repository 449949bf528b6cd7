// Events.
#include <thread>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

Device& device_with_events() { return device_with(&Tables::event); }

Device& device_with_event_flag(uint32_t flag, const char* name) {
  Device& device = device_with_events();
  if ((device.tables.event.abi.flags & flag) == 0) skip(absl::StrCat("the table lacks ", name));
  return device;
}

// Makes `consumer` wait for `event`, which is recorded on `producer`, and then does `more`. It
// gives whether all that met a busy producer. A wait that blocks, as it may, has met one too.
bool wait_in_flight(const Event& event, const Stream& producer, const Stream& consumer,
                    const std::function<void()>& more) {
  const bool busy_before = !producer.idle();
  const auto start = Clock::now();
  event.hold(consumer);
  const bool blocked = Clock::now() - start > milliseconds(2);
  more();
  return busy_before && (blocked || !producer.idle());
}

TENON_CASE(Event, TableIsWhole, .rule = "EVT-1") { expect_whole(&Tables::event); }

TENON_CASE(Event, QueryIsOkOnlyAfterTheWork, .rule = "EVT-2", .core_rule = "EVT-12") {
  Device& device = device_with_events();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device);
    const Event event(device);
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !stream.idle();
    event.record(stream);
    poll("event.query", [&] { return event.complete(); });
    parcel.expect_delivered("a copy to the host before the record, once event.query had said ok");
    stream.finish();
    return busy;
  });
}

TENON_CASE(Event, AfterSynchronizeTheHostSeesALargeCopy, .rule = "EVT-3", .core_rule = "EVT-12") {
  Device& device = device_with_events();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device, device.has_room(64 * kMiB) ? 8 * kMiB : 64 * kKiB);
    const Event event(device);
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !stream.idle();
    event.record(stream);
    event.synchronize();
    parcel.expect_delivered(
        "a copy to the host before the record, once event.synchronize had returned");
    expect(event.complete(), "event.query after event.synchronize", "ok", "not ready");
    stream.finish();
    return busy;
  });
}

TENON_CASE(Event, WaitHoldsTheStream, .rule = "EVT-4", .core_rule = "EVT-12") {
  Device& device = device_with_events();
  need_queues(device, 2);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream producer(device);
    const Stream consumer(device);
    const Parcel parcel(device);
    const Event event(device);
    ballast.queue(producer);
    parcel.produce(producer);
    event.record(producer);
    const bool busy = wait_in_flight(event, producer, consumer, [&] { parcel.consume(consumer); });
    consumer.finish();
    producer.finish();
    parcel.expect_consumed("what a stream read after event.wait, of another stream's work");
    return busy;
  });
}

// The second consumer waits for a record on the first, which has nothing queued but its own wait.
TENON_CASE(Event, WaitsFormAChain, .rule = "EVT-4", .core_rule = "EVT-12") {
  Device& device = device_with_events();
  need_queues(device, 3);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream producer(device);
    const Stream relay(device);
    const Stream consumer(device);
    const Parcel parcel(device);
    const Event first(device);
    const Event second(device);
    ballast.queue(producer);
    parcel.produce(producer);
    first.record(producer);
    const bool busy = wait_in_flight(first, producer, relay, [&] {
      second.record(relay);
      second.hold(consumer);
      parcel.consume(consumer);
    });
    for (const Stream* stream : {&consumer, &relay, &producer}) stream->finish();
    parcel.expect_consumed("what a stream read after waiting for one that itself waits");
    return busy;
  });
}

TENON_CASE(Event, AStreamMayWaitForItsOwn, .rule = "EVT-4") {
  Device& device = device_with_events();
  const Stream stream(device);
  const Parcel parcel(device);
  const Event event(device);
  const LongStep waiting("event.wait by the stream that recorded the event");
  parcel.produce(stream);
  event.record(stream);
  event.hold(stream);
  parcel.consume(stream);
  stream.finish();
  parcel.expect_consumed("what a stream read after waiting for its own event");
}

TENON_CASE(Event, StaysComplete, .rule = "EVT-6") {
  Device& device = device_with_events();
  const Stream stream(device);
  const Event event(device);
  const auto expect_complete = [&](const char* what) {
    expect(event.complete(), what, "ok", "not ready");
  };
  event.record(stream);
  poll("event.query", [&] { return event.complete(); }, kShortWork);
  expect_complete("event.query, once it had said ok");
  event.synchronize();
  event.hold(stream);
  stream.finish();
  expect_complete("event.query, after event.synchronize and event.wait");
}

TENON_CASE(Event, QueryNeverBlocks, .rule = "EVT-5") {
  Device& device = device_with_events();
  const Event event(device);
  expect_prompt_query(device, "event.query", [&](const Stream& stream) {
    event.record(stream);
    return [&] { return event.complete(); };
  });
}

TENON_CASE(Event, CompletesByQueryAlone, .rule = "EVT-6") {
  Device& device = device_with_events();
  const Stream stream(device);
  const Buffer buffer(device, 64);
  // The first use of a stream may be slow.
  stream.fill(buffer.at(), 1, 64);
  stream.synchronize();
  for (int fills = 0; fills < 3; ++fills) {
    const Event event(device);
    for (int i = 0; i < fills; ++i) stream.fill(buffer.at(), 2, 64);
    event.record(stream);
    poll(
        absl::StrCat("event.query after ", fills, " fills of 64 bytes"),
        [&] { return event.complete(); }, kShortWork);
    stream.synchronize();
  }
}

TENON_CASE(Event, ANewRecordMakesItPendingAgain, .rule = "EVT-7", .core_rule = "EVT-12") {
  Device& device = device_with_events();
  const Event event(device);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device);
    event.record(stream);
    event.synchronize();
    event.complete();
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !stream.idle();
    event.record(stream);
    if (!event.complete()) event.synchronize();
    parcel.expect_delivered(
        "a copy to the host before the second record, once the event was complete");
    stream.finish();
    return busy;
  });
}

// The core's pool hands an event to any stream.
TENON_CASE(Event, MayBeRecordedOnAnotherStreamNext, .rule = "EVT-7") {
  Device& device = device_with_events();
  need_queues(device, 2);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream first(device);
    const Stream second(device);
    const Parcel parcel(device);
    const Event event(device);
    event.record(first);
    event.synchronize();
    ballast.queue(second);
    parcel.deliver(second);
    const bool busy = !second.idle();
    event.record(second);
    event.synchronize();
    parcel.expect_delivered(
        "a copy to the host, once an event that another stream had used before was complete");
    for (const Stream* stream : {&first, &second}) stream->finish();
    return busy;
  });
}

TENON_CASE(Event, AWaitKeepsToItsRecord, .rule = "EVT-8", .core_rule = "EVT-12") {
  Device& device = device_with_event_flag(TENON_EVENT_TABLE_RERECORD, "TENON_EVENT_TABLE_RERECORD");
  need_queues(device, 3);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream producer(device);
    const Stream consumer(device);
    const Stream idle(device);
    const Parcel parcel(device);
    const Buffer scrap(device, device.has_room(8 * kMiB) ? kMiB : kKiB);
    const Event event(device);
    ballast.queue(producer);
    parcel.produce(producer);
    event.record(producer);
    // Some work comes first, so that the consumer gets to its wait only after the second record.
    for (int i = 0; i < 8; ++i) consumer.fill(scrap.at(), 0, scrap.size());
    const bool busy = wait_in_flight(event, producer, consumer, [&] {
      event.record(idle);
      parcel.consume(consumer);
    });
    for (const Stream* stream : {&consumer, &idle, &producer}) stream->finish();
    parcel.expect_consumed(
        "what a stream read after event.wait, when the event was then recorded "
        "on an idle stream");
    return busy;
  });
}

TENON_CASE(Event, MayBeDestroyedBeforeItsWaitersFinish, .rule = "EVT-8", .core_rule = "EVT-12") {
  Device& device = device_with_event_flag(TENON_EVENT_TABLE_RERECORD, "TENON_EVENT_TABLE_RERECORD");
  need_queues(device, 2);
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream producer(device);
    const Stream consumer(device);
    const Parcel parcel(device);
    std::optional<Event> event(std::in_place, device);
    parcel.produce(producer);
    event->record(producer);
    ballast.queue(consumer);
    event->hold(consumer);
    parcel.consume(consumer);
    event->synchronize();
    event.reset();
    // It may take the old one's place, and is never recorded.
    const Event next(device);
    const bool busy = !consumer.idle();
    consumer.finish();
    producer.finish();
    parcel.expect_consumed("what a stream read after waiting for an event that was then destroyed");
    return busy;
  });
}

TENON_CASE(Event, AnOldRecordDoesNotCompleteANewOne, .rule = "EVT-8", .core_rule = "EVT-12") {
  Device& device = device_with_event_flag(TENON_EVENT_TABLE_RERECORD, "TENON_EVENT_TABLE_RERECORD");
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device);
    const Event event(device);
    ballast.queue(stream);
    event.record(stream);
    ballast.queue(stream);
    parcel.deliver(stream);
    const bool busy = !event.complete();
    event.record(stream);
    event.synchronize();
    parcel.expect_delivered("a copy to the host between two records, after event.synchronize");
    stream.finish();
    return busy;
  });
}

TENON_CASE(Event, AnotherDeviceMayWait, .rule = "EVT-9", .core_rule = "EVT-12") {
  Device& device =
      device_with_event_flag(TENON_EVENT_TABLE_CROSS_DEVICE, "TENON_EVENT_TABLE_CROSS_DEVICE");
  Device& other = second_device();
  if (!other.tables.event.wait) skip(other.id + " has no events");
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream producer(device);
    const Stream consumer(other);
    const Parcel parcel(device);
    const Event event(device);
    ballast.queue(producer);
    parcel.deliver(producer);
    event.record(producer);
    const bool busy = wait_in_flight(event, producer, consumer, [] {});
    const Event passed(other);
    passed.record(consumer);
    passed.synchronize();
    parcel.expect_delivered("a copy to the host, once a stream of " + other.id +
                            " had waited for it");
    consumer.finish();
    producer.finish();
    return busy;
  });
}

// The host's clock bounds the time from both sides, however loaded the machine is.
TENON_CASE(Event, ElapsedTimeIsInNanoseconds, .rule = "EVT-10") {
  constexpr milliseconds kPause{30};
  Device& device = device_with_events();
  if (!device.tables.event.elapsed) skip("the device has no timing");
  const Stream stream(device);
  const Buffer buffer(device, 64);
  const Event start(device, true);
  const Event end(device, true);
  const auto mark = [&](const Event& event) {
    stream.fill(buffer.at(), 1, 64);
    event.record(stream);
    event.synchronize();
    stream.finish();
  };
  const auto begun = Clock::now();
  mark(start);
  std::this_thread::sleep_for(kPause);
  mark(end);
  const int64_t most = std::chrono::nanoseconds(Clock::now() - begun).count();
  const int64_t least = std::chrono::nanoseconds(kPause).count();
  int64_t elapsed = -1;
  must("event.elapsed",
       [&] { return device.tables.event.elapsed(start.get(), end.get(), &elapsed); });
  // A device's clock may be coarse, and run a little fast or slow.
  expect(least - least / 5 <= elapsed && elapsed <= most + most / 5, "event.elapsed",
         absl::StrCat("between ", least, " and ", most), absl::StrCat(elapsed));
}

TENON_CASE(Event, ElapsedTimeIsThatOfTheWork, .rule = "EVT-10") {
  Device& device = device_with_events();
  if (!device.tables.event.elapsed) skip("the device has no timing");
  // One short answer proves nothing, as a driver may notice late that its work has ended.
  constexpr int kShortAnswersAllowed = 2;
  int short_answers = 0;
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Event start(device, true);
    const Event end(device, true);
    start.record(stream);
    start.synchronize();
    const auto begun = Clock::now();
    ballast.queue(stream);
    end.record(stream);
    const auto queued = Clock::now();
    auto pending = begun;
    poll("event.query", [&] {
      const auto asked = Clock::now();
      if (end.complete()) return true;
      pending = asked;
      return false;
    });
    stream.finish();
    int64_t elapsed = -1;
    must("event.elapsed",
         [&] { return device.tables.event.elapsed(start.get(), end.get(), &elapsed); });
    const int64_t seen = std::chrono::nanoseconds(pending - begun).count();
    expect(elapsed >= seen / 2 || ++short_answers <= kShortAnswersAllowed,
           "event.elapsed around work that ended long after it was queued",
           absl::StrCat("about ", seen, " or more"), absl::StrCat(elapsed));
    return pending - begun > 3 * (queued - begun);
  });
}

TENON_CASE(Event, DestroyFreesIt, .rule = "EVT-11") {
  Device& device = device_with_events();
  const Stream stream(device);
  expect_no_leak("event.create, two records and event.destroy", 600, [&] {
    const Event event(device);
    for (int record = 0; record < 2; ++record) {
      event.record(stream);
      event.synchronize();
    }
    stream.finish();
  });
}

TENON_CASE(Event, MayBeDestroyedUnused, .rule = "EVT-11") {
  const Event unused(device_with_events());
}

TENON_CASE(Event, ManyCanExist, .rule = "EVT-13") {
  constexpr int kEvents = 1100;
  Device& device = device_with_events();
  const Stream stream(device);
  const LongStep making(absl::StrCat("making and recording ", kEvents, " events"));
  std::vector<Event> events;
  events.reserve(kEvents);
  for (int i = 0; i < kEvents; ++i) events.emplace_back(device).record(stream);
  for (const Event& event : events) event.synchronize();
  stream.finish();
}

}  // namespace
}  // namespace tenon::conform
