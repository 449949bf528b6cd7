#include "core/src/stream/capture.hpp"

#include <algorithm>

#include "core/src/memory/addresses.hpp"

namespace tenon::core {

namespace {

std::atomic<uint64_t> captures_begun{0};

}  // namespace

Capture::Capture(Stream& origin)
    : id_(++captures_begun), origin_(&origin), device_(origin.device()), recording_{id_} {}

void Capture::begin(Stream& stream) {
  stream.queue()->refuse_if_capturing("begin a capture");
  const auto capture = std::make_shared<Capture>(stream);
  capture->streams_.push_back(stream.shared_from_this());
  if (!stream.enter(capture, capture->id_))
    fail(TENON_INVALID_STATE, "`stream` is already in a capture");
}

Recording Capture::end(Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture();
  if (capture == nullptr) fail(TENON_INVALID_STATE, "`stream` is not in a capture");
  if (capture->origin_ != &stream) {
    fail(TENON_INVALID_STATE, "`stream` only joined its capture: end it where it began");
  }
  return capture->finish();
}

Recording Capture::finish() {
  std::unique_lock lock(mutex_);
  require_active();
  active_ = false;
  const auto streams = std::move(streams_);
  Recording recording = std::move(recording_);
  lock.unlock();
  for (const auto& stream : streams) {
    stream->leave();
    recording.earlier_work.push_back(Mark::on(stream->queue()));
  }
  return recording;
}

bool Capture::join(Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (!active_ || stream.capture().get() == this) return active_;
  if (&stream.device() != &device_) {
    fail(TENON_INVALID_STATE, "a stream on ", stream.device().id(),
         " cannot wait for an event of a capture on ", device_.id());
  }
  streams_.reserve(streams_.size() + 1);
  if (!stream.enter(shared_from_this(), id_)) {
    fail(TENON_INVALID_STATE, "`stream` is in one capture, and `event` was recorded in another");
  }
  streams_.push_back(stream.shared_from_this());
  return true;
}

void Capture::on_release(Stream& stream) {
  if (&stream == origin_) finish();
}

void Capture::require_active() const {
  if (!active_) fail(TENON_INVALID_STATE, "another thread ended the capture during this call");
}

void Capture::add(bool native, std::function<void(Stream&)> run) {
  const std::lock_guard lock(mutex_);
  require_active();
  recording_.steps.push_back({native, std::move(run)});
}

void Capture::nest(uint32_t depth) {
  if (depth >= TENON_MAX_GRAPH_DEPTH) {
    refuse("graph",
           absl::StrCat("one that leaves graphs nested at most ", TENON_MAX_GRAPH_DEPTH, " deep"),
           absl::StrCat("one that is ", depth, " deep already"));
  }
  const std::lock_guard lock(mutex_);
  recording_.depth = std::max(recording_.depth, depth + 1);
}

void Capture::keep_alive(const void* address) {
  const Region region = region_around(address);
  if (region.pool == nullptr || region.device->abandoned()) return;
  const std::shared_ptr<Block> block = region.pool->pin(number_of(address), id_);
  const std::lock_guard lock(mutex_);
  require_active();
  if (block != nullptr) recording_.blocks.insert(block);
}

}  // namespace tenon::core
