#include "conformance/suite/flight.hpp"

#include <algorithm>
#include <thread>

namespace tenon::conform {
namespace {

using std::chrono::microseconds;

constexpr milliseconds kBallastTime{20};
// A copy must outlast the call that queues it, or the stream never falls behind.
constexpr microseconds kLeastCopyTime{150};
constexpr uint64_t kMostCopyBytes = 256 * kMiB;
constexpr int64_t kFewestCopies = 4;
constexpr int64_t kMostCopies = 256;
constexpr int kMostGrowths = 4;

constexpr int kAttemptsWanted = 3;
constexpr int kMostAttempts = 8;

int64_t copies_in_a_ballast(Clock::duration each) {
  return std::clamp<int64_t>(kBallastTime / each, kFewestCopies, kMostCopies);
}

// The least of a few tries, as a loaded machine only ever adds time. In every try, the wait for a
// core may be far longer than a few copies. So each try after the first is as long as a ballast
// would be, by what is known so far.
Clock::duration time_copy(const Stream& stream, const Buffer& to, const Buffer& from) {
  auto least = Clock::duration::max();
  int64_t copies = 1;
  for (int round = 0; round < 4; ++round) {
    const auto start = Clock::now();
    for (int64_t i = 0; i < copies; ++i) stream.copy(to, from);
    stream.finish();
    least = std::clamp<Clock::duration>((Clock::now() - start) / copies, microseconds(1), least);
    copies = copies_in_a_ballast(least);
  }
  return least;
}

}  // namespace

Ballast::Ballast(Device& device) {
  const LongStep timing("timing large copies on a stream");
  const Stream stream(device);
  uint64_t bytes = 4 * kMiB;
  // A device need not say how small it is.
  const auto fits = [&](uint64_t wanted) {
    return device.has_room(wanted) &&
           (device.info.memory_bytes != 0 || Buffer::if_it_fits(device, wanted));
  };
  while (bytes > kKiB && !fits(2 * bytes)) bytes /= 2;
  for (;; bytes *= 4) {
    from_ = std::make_unique<Buffer>(device, bytes);
    to_ = std::make_unique<Buffer>(device, bytes);
    stream.fill(from_->at(), 1, bytes);
    const Clock::duration each = time_copy(stream, *to_, *from_);
    copies_ = copies_in_a_ballast(each);
    if (each >= kLeastCopyTime || bytes >= kMostCopyBytes || !fits(10 * bytes)) return;
  }
}

void Ballast::queue(const Stream& stream) const {
  for (int64_t i = 0; i < copies_; ++i) stream.copy(*to_, *from_);
}

void Ballast::grow() {
  if (growths_++ < kMostGrowths) copies_ *= 2;
}

void while_in_flight(Device& device, const std::function<bool(const Ballast&)>& attempt) {
  Ballast ballast(device);
  // Work on an emulated stream is over when its call returns, so there is no order to get wrong.
  const bool emulated = !device.tables.stream.native();
  // Streams that do their work inside each call would cost every case its longest attempts.
  static bool ever_held = false;
  static bool ever_gave_up = false;
  int held = 0;
  for (int attempts = 0; attempts < kMostAttempts && held < kAttemptsWanted; ++attempts) {
    if (attempt(ballast)) {
      ++held;
      ever_held = true;
    } else if (emulated) {
      return credit(Worker::kEmulated);
    }
    if (ever_held || !ever_gave_up) ballast.grow();
  }
  if (held == 0) {
    ever_gave_up = true;
    not_in_flight(absl::StrCat("in ", kMostAttempts, " attempts with large copies queued, no ",
                               "query found the stream busy at the moment that matters"));
  }
}

void poll(const std::string& what, const std::function<bool()>& done, milliseconds patience) {
  constexpr microseconds kPause{200};
  // Counting pauses leaves out the time for which the machine ran something else.
  for (int64_t pauses = 0; !done(); ++pauses) {
    if (pauses > patience / kPause) {
      breach(
          what, "ok in the end",
          absl::StrCat("still not ready after ", patience.count(), " ms and ", pauses, " calls"));
    }
    std::this_thread::sleep_for(kPause);
  }
}

void expect_prompt_query(Device& device, const char* what,
                         const std::function<std::function<bool()>(const Stream&)>& ask) {
  // One slow call proves nothing, as this thread may have lost its turn in the middle of it.
  constexpr int kSlowCallsAllowed = 3;
  bool answered = false;
  int slow = 0;
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    ballast.queue(stream);
    const std::function<bool()> query = ask(stream);
    const auto start = Clock::now();
    const bool ready = query();
    const auto taken = std::chrono::duration_cast<milliseconds>(Clock::now() - start);
    stream.finish();
    answered = answered || !ready;
    if (!answered && taken > kBallastTime / 4 && ++slow > kSlowCallsAllowed) {
      breach(absl::StrCat(what, " while work is queued"), "not ready, at once",
             absl::StrCat("ok after ", taken.count(), " ms, and likewise each time before"));
    }
    return !ready;
  });
}

Parcel::Parcel(Device& device, uint64_t bytes)
    : content(noise(bytes)),
      source(device, content),
      middle(device, Bytes(bytes)),
      result(device, Bytes(bytes)),
      landing_(device, Bytes(bytes)) {}

void Parcel::expect_consumed(const std::string& what) const {
  expect_bytes(what, content, result.read());
}

void Parcel::deliver(const Stream& stream) const {
  stream.copy(landing_.at(), source.at(), content.size(), TENON_DEVICE_TO_HOST);
}

void Parcel::expect_delivered(const std::string& what) const {
  // The end is the last to arrive, so it is looked at first.
  const size_t tail = std::min<size_t>(content.size(), 4 * kKiB);
  expect_bytes(what, ByteSpan(content).last(tail), landing_.bytes().last(tail));
  expect_bytes(what, content, landing_.bytes());
}

}  // namespace tenon::conform
