#include "plugins/level_zero/signal.hpp"

#include "plugins/level_zero/platform.hpp"

namespace tenon::level_zero {
namespace {

constexpr uint32_t kSignalsPerBlock = 256;

}  // namespace

SharedSignal SignalPool::take() {
  std::unique_lock lock(mutex_);
  const Signal* signal = reuse();
  if (signal == nullptr) signal = create();
  lock.unlock();
  return {signal, [this](const Signal* dropped) {
            const std::lock_guard relock(mutex_);
            dropped_.push_back(dropped);
          }};
}

// Looks at one signal only. If that is pending it goes last, so that it holds up no other. So does
// one of a lost device, whose error is not this caller's.
const Signal* SignalPool::reuse() {
  if (dropped_.empty()) return nullptr;
  const Signal* oldest = dropped_.front();
  dropped_.pop_front();
  if (ze().zeEventQueryStatus(oldest->event) != ZE_RESULT_SUCCESS) {
    dropped_.push_back(oldest);
    return nullptr;
  }
  check(ze().zeEventHostReset(oldest->event), "zeEventHostReset");
  return oldest;
}

const Signal* SignalPool::create() {
  if (left_ == 0) {
    const ze_event_pool_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                       .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                       .count = kSignalsPerBlock};
    Owned<ze_event_pool_handle_t> events(get("zeEventPoolCreate", ze_event_pool_handle_t{},
                                             ze().zeEventPoolCreate, platform_.context, &desc, 0,
                                             nullptr));
    timestamps_ =
        static_cast<uint64_t*>(platform_.allocate_pinned(kSignalsPerBlock * sizeof(uint64_t)));
    events_ = events.release();
    left_ = kSignalsPerBlock;
  }
  // The widest scope, so that whoever waits sees all that was written before the signal.
  const ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                .index = --left_,
                                .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                .wait = ZE_EVENT_SCOPE_FLAG_HOST};
  auto* event = get("zeEventCreate", ze_event_handle_t{}, ze().zeEventCreate, events_, &desc);
  return &all_.emplace_back(Signal{event, timestamps_ + desc.index});
}

}  // namespace tenon::level_zero
