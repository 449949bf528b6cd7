#include "conformance/suite/objects.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "conformance/suite/flight.hpp"

namespace tenon::conform {
namespace {

std::string hex_text(ByteSpan bytes) {
  return absl::StrJoin(bytes, " ", [](std::string* text, uint8_t byte) {
    absl::StrAppend(text, absl::Hex(byte, absl::kZeroPad2));
  });
}

void* allocated(Device& device, uint64_t bytes) {
  void* address = nullptr;
  const Answer answer =
      attempt("device.allocate", [&] { return device.tables.device.allocate(bytes, &address); });
  if (answer.ok() && address != nullptr) return address;
  if (answer.status == TENON_OUT_OF_MEMORY) excuse_a_small_device(device, bytes);
  breach(absl::StrCat("device.allocate of ", bytes, " bytes"), "an address",
         answer.ok() ? "null" : answer.text());
}

void credit_provider(const loader::TableState& table) {
  if (table.provider == loader::Provider::kEmulated) credit(Worker::kEmulated);
}

}  // namespace

Bytes noise(uint64_t bytes) {
  constexpr uint64_t kPrimePeriod = 65521;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  auto state = static_cast<uint64_t>(samples().whole(1, int64_t{1} << 60, 1)[0]);
  Bytes all(bytes);
  uint8_t* data = all.data();
  for (uint64_t at = 0, end = std::min(bytes, kPrimePeriod); at < end; ++at) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    data[at] = static_cast<uint8_t>(state >> 56);
  }
  for (uint64_t at = kPrimePeriod; at < bytes; at += kPrimePeriod) {
    std::memcpy(data + at, data, std::min(bytes - at, kPrimePeriod));
  }
  return all;
}

void expect_bytes(const std::string& what, ByteSpan expected, ByteSpan actual) {
  if (std::memcmp(expected.data(), actual.data(), expected.size()) == 0) return;
  // Work that is still running may go on writing.
  const Bytes seen(actual.begin(), actual.end());
  size_t first = 0;
  size_t wrong = 0;
  for (size_t at = expected.size(); at-- > 0;) {
    if (expected.data()[at] != seen.data()[at]) first = at, ++wrong;
  }
  if (wrong == 0) breach(what, "bytes that have arrived", "bytes that were still being written");
  const size_t shown = std::min<size_t>(8, expected.size() - first);
  const std::string place = absl::StrCat(" from byte ", first);
  breach(absl::StrCat(what, ": ", wrong, " of ", expected.size(), " bytes are wrong"),
         hex_text(expected.subspan(first, shown)) + place,
         hex_text(ByteSpan(seen).subspan(first, shown)) + place);
}

std::shared_ptr<void> owned(void* handle, const char* what,
                            const loader::Slot<tenon_status (*)(void*, void*)>& release) {
  return {handle, [what, release](void* kept) { must(what, [&] { return release(kept); }); }};
}

Buffer::Buffer(Device& device, void* address, uint64_t bytes) : device_(&device), bytes_(bytes) {
  Usage& usage = *device.usage;
  usage.most = std::max(usage.most.load(), usage.now += bytes);
  address_.reset(address, [&usage, bytes, release = device.tables.device.free](void* kept) {
    must("device.free", [&] { return release(kept); });
    usage.now -= bytes;
  });
}

Buffer::Buffer(Device& device, uint64_t bytes) : Buffer(device, allocated(device, bytes), bytes) {}

Buffer::Buffer(Device& device, ByteSpan content) : Buffer(device, content.size()) {
  write(content);
}

std::optional<Buffer> Buffer::if_it_fits(Device& device, uint64_t bytes) {
  void* address = nullptr;
  const Answer answer =
      attempt("device.allocate", [&] { return device.tables.device.allocate(bytes, &address); });
  if (answer.status == TENON_OUT_OF_MEMORY) return std::nullopt;
  expect(answer.ok() && address != nullptr, absl::StrCat("device.allocate of ", bytes, " bytes"),
         "an address, or out of memory", answer.ok() ? "null" : answer.text());
  return Buffer(device, address, bytes);
}

uint8_t* Buffer::at(uint64_t offset) const {
  return reinterpret_cast<uint8_t*>(reinterpret_cast<uintptr_t>(address_.get()) + offset);
}

void Buffer::write(ByteSpan content, uint64_t offset) const {
  copy_now(*device_, at(offset), content.data(), content.size(), TENON_HOST_TO_DEVICE);
}

Bytes Buffer::read(uint64_t offset, uint64_t bytes) const {
  Bytes content(bytes, 0xa5);
  copy_now(*device_, content.data(), at(offset), bytes, TENON_DEVICE_TO_HOST);
  return content;
}

HostBuffer::HostBuffer(Device& device, ByteSpan content) : bytes_(content.size()) {
  const loader::PinnedTable& pinned = device.tables.pinned;
  if (pinned.allocate) {
    void* address = nullptr;
    must("pinned.allocate", [&] { return pinned.allocate(bytes_, &address); });
    expect(address != nullptr, "pinned.allocate", "an address", "null");
    memory_ = owned(address, "pinned.free", pinned.free);
  } else {
    memory_ = std::shared_ptr<uint8_t[]>(new uint8_t[bytes_]);
  }
  std::memcpy(at(), content.data(), bytes_);
}

void copy_now(Device& device, void* to, const void* from, uint64_t bytes, tenon_copy_kind kind) {
  must("device.copy", [&] { return device.tables.device.copy(to, from, bytes, kind); });
}

Stream::Stream(Device& device, int32_t priority) : device_(&device) {
  void* handle = nullptr;
  credit_provider(device.tables.stream);
  must("stream.create", [&] { return device.tables.stream.create(priority, 0, &handle); });
  expect(handle != nullptr, absl::StrCat("stream.create at priority ", priority), "a stream",
         "null");
  handle_ = owned(handle, "stream.destroy", device.tables.stream.destroy);
}

void Stream::copy(void* to, const void* from, uint64_t bytes, tenon_copy_kind kind) const {
  must("stream.copy", [&] { return device_->tables.stream.copy(get(), to, from, bytes, kind); });
}

void Stream::copy(const Buffer& to, const Buffer& from) const {
  copy(to.at(), from.at(), from.size(), TENON_DEVICE_TO_DEVICE);
}

void Stream::fill(void* to, uint8_t value, uint64_t bytes) const {
  must("stream.fill", [&] { return device_->tables.stream.fill(get(), to, value, bytes); });
}

bool Stream::idle() const {
  return is_ready("stream.query", [&] { return device_->tables.stream.query(get()); });
}

void Stream::synchronize() const {
  must("stream.synchronize", [&] { return device_->tables.stream.synchronize(get()); });
}

void Stream::finish() const {
  synchronize();
  poll("stream.query after stream.synchronize", [&] { return idle(); });
}

std::optional<Stream> stream_if_any(Device& device) {
  if (!device.tables.stream.create) return std::nullopt;
  return Stream(device);
}

Event::Event(Device& device, bool timed) : device_(&device) {
  void* handle = nullptr;
  credit_provider(device.tables.event);
  must("event.create",
       [&] { return device.tables.event.create(timed ? TENON_EVENT_TIMED : 0, &handle); });
  handle_ = owned(handle, "event.destroy", device.tables.event.destroy);
}

void Event::record(const Stream& stream) const {
  must("event.record", [&] { return device_->tables.event.record(get(), stream.get()); });
}

void Event::hold(const Stream& stream) const {
  must("event.wait", [&] { return stream.device().tables.event.wait(stream.get(), get()); });
}

bool Event::complete() const {
  return is_ready("event.query", [&] { return device_->tables.event.query(get()); });
}

void Event::synchronize() const {
  must("event.synchronize", [&] { return device_->tables.event.synchronize(get()); });
}

Graph::Graph(const Stream& stream, const std::function<void()>& queue) {
  const loader::GraphTable& table = stream.device().tables.graph;
  credit_provider(table);
  must("graph.begin", [&] { return table.begin(stream.get()); });
  queue();
  void* handle = nullptr;
  must("graph.end", [&] { return table.end(stream.get(), &handle); });
  handle_ = owned(handle, "graph.destroy", table.destroy);
}

void Graph::launch(const Stream& stream) const {
  must("graph.launch",
       [&] { return stream.device().tables.graph.launch(stream.get(), handle_.get()); });
}

}  // namespace tenon::conform
