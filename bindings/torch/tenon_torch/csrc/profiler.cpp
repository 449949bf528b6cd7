#include "profiler.hpp"

#include <ATen/record_function.h>
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "devices.hpp"

namespace tenon::bridge {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

class Stubs final : public torch::profiler::impl::ProfilerStubs {
  bool enabled() const override { return true; }

  // On a device that cannot time events they stay null, and the profiler shows no device time.
  void record(c10::DeviceIndex* index, ProfilerVoidEventStub* event,
              int64_t* cpu_ns) const override {
    if (index != nullptr) *index = checked_index(-1);
    if (cpu_ns != nullptr) *cpu_ns = c10::getTime();
    if (!is_usable(-1)) return;
    tenon_event* made = nullptr;
    const tenon_status status = tenon_event_create(device_at(), TENON_EVENT_TIMED, &made);
    if (status == TENON_UNSUPPORTED) return;
    check(status);
    *event = ProfilerVoidEventStub(made, tenon_event_release);
    check(tenon_event_record(made, current_stream()));
  }

  // In microseconds.
  float elapsed(const ProfilerVoidEventStub* start,
                const ProfilerVoidEventStub* end) const override {
    auto* first = static_cast<tenon_event*>(start->get());
    auto* last = static_cast<tenon_event*>(end->get());
    if (first == nullptr || last == nullptr) return 0;
    check(tenon_event_synchronize(first));
    check(tenon_event_synchronize(last));
    return static_cast<float>(fetch<int64_t>(tenon_event_elapsed, first, last)) / 1e3F;
  }

  void rangePush(const char* name) const override { check(tenon_range_push(device_at(), name)); }
  void rangePop() const override { check(tenon_range_pop(device_at())); }
  void mark(const char* name) const override {
    rangePush(name);
    rangePop();
  }
  void onEachDevice(std::function<void(int)> work) const override {
    for (c10::DeviceIndex index = 0; index < device_count(); ++index) {
      const DeviceScope scope({kTenon, index});
      if (device_in_use(index)) work(index);
    }
  }
  void synchronize() const override { check(tenon_device_synchronize(device_at())); }
};

// It closes on the device where it opened, whichever is current by then.
struct OpenRange final : at::ObserverContext {
  tenon_device* device = device_at();
};

std::unique_ptr<at::ObserverContext> open_range(const at::RecordFunction& function) {
  auto range = std::make_unique<OpenRange>();
  check(tenon_range_push(range->device, function.name()));
  return range;
}

void close_range(const at::RecordFunction& /*function*/, at::ObserverContext* range) {
  if (range != nullptr) check(tenon_range_pop(static_cast<OpenRange*>(range)->device));
}

}  // namespace

void install_profiler() { torch::profiler::impl::registerPrivateUse1Methods(new Stubs); }

void emit_ranges(bool on) {
  static std::mutex mutex;
  static int depth = 0;
  static at::CallbackHandle handle = 0;
  const std::lock_guard lock(mutex);
  if (on && depth++ == 0) {
    handle = at::addGlobalCallback(at::RecordFunctionCallback(open_range, close_range));
  } else if (!on && --depth == 0) {
    at::removeCallback(handle);
  }
}

}  // namespace tenon::bridge
