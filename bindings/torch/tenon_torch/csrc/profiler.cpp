#include "profiler.hpp"

#include <ATen/record_function.h>
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "events.hpp"
#include "graphs.hpp"

namespace tenon::bridge {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

// On each device that is in use, as the profiler does not say where an operator will run.
using Moment = std::map<c10::DeviceIndex, Event>;

class Stubs final : public torch::profiler::impl::ProfilerStubs {
  bool enabled() const override { return true; }

  void record(c10::DeviceIndex* index, ProfilerVoidEventStub* event,
              int64_t* cpu_ns) const override {
    if (index != nullptr) *index = checked_index(-1);
    if (cpu_ns != nullptr) *cpu_ns = c10::getTime();
    const auto moment = std::make_shared<Moment>();
    for (c10::DeviceIndex each = 0; each < device_count(); ++each) {
      if (!device_in_use(each) || !is_usable(each) || is_capturing(current_stream(each))) continue;
      moment->try_emplace(each, each, /*timed=*/true).first->second.record(current_stream(each));
    }
    *event = moment;
  }

  // In microseconds, on the device that took longest.
  float elapsed(const ProfilerVoidEventStub* start,
                const ProfilerVoidEventStub* end) const override {
    if (*start == nullptr || *end == nullptr) return 0;
    const auto& ends = *static_cast<const Moment*>(end->get());
    double longest = 0;
    for (const auto& [index, first] : *static_cast<const Moment*>(start->get())) {
      const auto last = ends.find(index);
      if (last == ends.end()) continue;
      check(tenon_event_synchronize(first.get()));
      check(tenon_event_synchronize(last->second.get()));
      longest = std::max(longest, first.milliseconds_until(last->second));
    }
    return static_cast<float>(longest * 1e3);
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
