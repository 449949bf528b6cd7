#include "devices.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/Allocator.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <mutex>

#include "events.hpp"
#include "graphs.hpp"
#include "memory.hpp"

namespace tenon::bridge {
namespace {

// PyTorch never destroys a stream. So, as on CUDA, new ones are dealt out from a fixed set.
struct StreamPool {
  std::array<tenon_stream*, 32> streams{};
  size_t next = 0;
};

struct Slot {
  tenon_device* device = nullptr;
  std::atomic<bool> in_use = false;
  std::array<StreamPool, 2> pools;  // Of normal and of high priority.
};

constexpr const char* kNoDevices = "There is no tenon device: CUDA_VISIBLE_DEVICES hides them all.";

std::mutex slots_mutex;
std::array<Slot, kMaxDevices> slots;
std::atomic<int> slot_count = 0;
std::atomic<int> used_count = 0;
thread_local c10::DeviceIndex current_index = 0;
thread_local bool devices_are_hidden = false;

// Null for a device that cannot be used.
tenon_stream* default_stream(c10::DeviceIndex index) {
  tenon_stream* stream = nullptr;
  return tenon_stream_default(device_at(index), &stream) == TENON_OK ? stream : nullptr;
}

// A stream's id is its handle, but for the default stream, whose id PyTorch fixes as 0.
c10::Stream torch_stream(c10::DeviceIndex index, tenon_stream* stream) {
  const bool is_default = stream == default_stream(index);
  return c10::Stream(c10::Stream::UNSAFE, {kTenon, checked_index(index)},
                     is_default ? 0 : reinterpret_cast<c10::StreamId>(stream));
}

bool is_ready(tenon_status status) {
  if (status != TENON_NOT_READY) check(status);
  return status == TENON_OK;
}

tenon_event* event_of(void* event) { return static_cast<Event*>(event)->get(); }

class Guard final : public c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kTenon; }
  c10::DeviceIndex deviceCount() const noexcept override {
    return devices_are_hidden ? c10::DeviceIndex{0} : device_count();
  }
  c10::Device getDevice() const override { return {kTenon, current_index}; }
  void setDevice(c10::Device device) const override { exchangeDevice(device); }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kTenon, std::exchange(current_index, checked_index(device.index()))};
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index() && device.index() < slot_count) current_index = device.index();
  }
  // Every dtype can be stored, and the CPU computes on those that the device cannot.
  c10::DeviceCapability getDeviceCapability(c10::Device /*device*/) const override { return {}; }
  void synchronizeDevice(const c10::DeviceIndex index) const override {
    if (open_captures != 0) refuse_in_capture(current_stream(index), "Waiting for the device");
    check(tenon_device_synchronize(device_at(index)));
  }

  // PyTorch calls this and exchangeStream() from destructors, and for work on the CPU. So a device
  // that cannot be used is on its default stream, and the error is left to whatever uses that.
  c10::Stream getStream(c10::Device device) const override {
    // Autograd asks as it records a node. It has no threads for our devices, and a backward pass
    // that begins in C++ does not go through _autograd.py.
    if (device_in_use(device.index())) {
      c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
    }
    tenon_stream* stream = nullptr;
    if (tenon_stream_current(device_at(device.index()), &stream) != TENON_OK) {
      return getDefaultStream(device);
    }
    return torch_stream(device.index(), stream);
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, {kTenon, checked_index(device.index())});
  }
  // For PyTorch a lower number is a higher priority.
  c10::Stream getNewStream(c10::Device device, int priority) const override {
    return getStreamFromGlobalPool(device, priority < 0);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool high_priority) const override {
    Slot& slot = slots[checked_index(device.index())];
    const int priority = high_priority ? 1 : 0;
    const std::lock_guard lock(slots_mutex);
    StreamPool& pool = slot.pools[priority];
    tenon_stream*& stream = pool.streams[pool.next++ % pool.streams.size()];
    if (stream == nullptr) check(tenon_stream_create(slot.device, priority, 0, &stream));
    return torch_stream(device.index(), stream);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    tenon_stream* wanted =
        stream.id() != 0 ? stream_of(stream) : default_stream(stream.device_index());
    const tenon_status status = tenon_stream_set_current(wanted);
    if (status == TENON_INVALID_ARGUMENT && wanted != nullptr) throw_status(status);
    return previous;
  }
  void* getStreamNativeHandle(const c10::Stream stream) const override {
    return fetch<void*>(tenon_stream_export, stream_of(stream));
  }
  bool queryStream(const c10::Stream& stream) const override {
    return is_ready(tenon_stream_query(stream_of(stream)));
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    check(tenon_stream_synchronize(stream_of(stream)));
  }
  // NOLINTNEXTLINE(modernize-use-override): PyTorch 2.11 lacks it.
  virtual bool isStreamCapturing(const c10::Stream& stream) const {
    return open_captures != 0 && is_capturing(stream_of(stream));
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    record_use(data.get(), stream);
  }

  // An event is made when it is first recorded, and is null until then.
  void record(void** event, const c10::Stream& stream, const c10::DeviceIndex /*index*/,
              const c10::EventFlag flag) const override {
    if (*event == nullptr) {
      constexpr int kTiming = 1;  // EventFlag::TIMING, or BACKEND_DEFAULT in older releases.
      *event = new Event(stream.device_index(), (static_cast<int>(flag) & kTiming) != 0);
    }
    static_cast<Event*>(*event)->record(stream_of(stream));
  }
  void destroyEvent(void* event, const c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) check(tenon_stream_wait_event(stream_of(stream), event_of(event)));
  }
  bool queryEvent(void* event) const override {
    return event == nullptr || is_ready(tenon_event_query(event_of(event)));
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) check(tenon_event_synchronize(event_of(event)));
  }
  double elapsedTime(void* start, void* end, const c10::DeviceIndex /*index*/) const override {
    return static_cast<Event*>(start)->milliseconds_until(*static_cast<Event*>(end));
  }
};

}  // namespace

void throw_status(tenon_status status) {
  if (status == TENON_INTERRUPTED) {
    c10::Stack none;
    c10::Dispatcher::singleton().findSchemaOrThrow("tenon_composed::interrupt", "").callBoxed(none);
  }
  // accelerate knows it by " out of memory.", with the full stop.
  TORCH_CHECK_WITH(OutOfMemoryError, status != TENON_OUT_OF_MEMORY, "Tenon out of memory. ",
                   tenon_last_error());
  TORCH_CHECK(false, "Tenon: ", tenon_last_error());
}

c10::DeviceIndex add_device(tenon_device* device) {
  const std::lock_guard lock(slots_mutex);
  int index = 0;
  while (index < slot_count && slots[index].device != device) ++index;
  if (index == slot_count) {
    TORCH_CHECK(index < kMaxDevices, "There is no index left for ", tenon_device_id(device),
                ": PyTorch can have at most ", kMaxDevices, " devices");
    slots[index].device = device;
    ++slot_count;
  }
  return static_cast<c10::DeviceIndex>(index);
}

c10::DeviceIndex device_count() { return static_cast<c10::DeviceIndex>(slot_count); }

bool renumber_devices(std::span<tenon_device* const> devices) {
  const std::lock_guard lock(slots_mutex);
  if (used_count != 0) return false;
  TORCH_CHECK(devices.size() <= slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].device = i < devices.size() ? devices[i] : nullptr;
    slots[i].pools = {};
  }
  slot_count = static_cast<int>(devices.size());
  current_index = 0;
  return true;
}

c10::DeviceIndex checked_index(c10::DeviceIndex index) {
  if (index < 0) return current_index;
  TORCH_CHECK(slot_count != 0, kNoDevices);
  TORCH_CHECK(index < slot_count, "There is no device tenon:", +index,
              ". The last one is tenon:", slot_count - 1, ".");
  return index;
}

tenon_device* device_at(c10::DeviceIndex index) { return slots[checked_index(index)].device; }

bool device_in_use(c10::DeviceIndex index) {
  return index >= 0 && index < slot_count && slots[index].in_use;
}

int devices_in_use() { return used_count; }

bool is_usable(c10::DeviceIndex index) { return default_stream(index) != nullptr; }

tenon_stream* current_stream(c10::DeviceIndex index) {
  Slot& slot = slots[checked_index(index)];
  TORCH_CHECK(slot.device != nullptr, kNoDevices);
  auto* stream = fetch<tenon_stream*>(tenon_stream_current, slot.device);
  if (!slot.in_use) [[unlikely]] {
    if (!slot.in_use.exchange(true)) ++used_count;
  }
  return stream;
}

tenon_stream* stream_of(const c10::Stream& stream) {
  TORCH_CHECK(stream.device_type() == kTenon, "Expected a tenon stream, but got one on ",
              stream.device());
  if (stream.id() != 0) return reinterpret_cast<tenon_stream*>(stream.id());
  return fetch<tenon_stream*>(tenon_stream_default, device_at(stream.device_index()));
}

DeviceScope::DeviceScope(c10::Device device)
    : previous_(std::exchange(current_index, checked_index(device.index()))) {}

DeviceScope::~DeviceScope() { current_index = previous_; }

void hide_devices(bool hidden) { devices_are_hidden = hidden; }

void install_device_guard() { c10::impl::registerDeviceGuard(kTenon, new Guard); }

}  // namespace tenon::bridge
