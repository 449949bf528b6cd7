// Events and their pools. Only zeEventHostReset makes an event unsignalled again.
#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t* desc,
                        uint32_t /*count*/, ze_device_handle_t* /*devices*/,
                        ze_event_pool_handle_t* out) {
  const Lock lock = lock_state();
  auto& pool = create<EventPool>(out);
  pool.context = &live<Context>(context);
  pool.desc = *desc;
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_pool(ze_event_pool_handle_t pool) {
  const Lock lock = lock_state();
  return destroy(pool, "an event pool");
}

ze_result_t create_event(ze_event_pool_handle_t handle, const ze_event_desc_t* desc,
                         ze_event_handle_t* out) {
  const Exclusive lock(handle, "two threads make events from one pool at once");
  auto& pool = live<EventPool>(handle);
  insist(desc->index < pool.desc.count && pool.taken.insert(desc->index).second,
         "an event is made at a place in its pool that is not free");
  auto& event = create<Event>(out);
  event.pool = &pool;
  event.index = desc->index;
  ++pool.children;
  ++state().counts["event"];
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_event(ze_event_handle_t handle) {
  const Lock lock = lock_state();
  const auto& event = live<Event>(handle);
  event.pool->taken.erase(event.index);
  --event.pool->children;
  return destroy(handle, "an event");
}

Event& seen_by_host(ze_event_handle_t handle) {
  auto& event = live<Event>(handle);
  insist((event.pool->desc.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0,
         "the host uses an event that is not visible to it");
  return event;
}

ze_result_t signal_event(ze_event_handle_t handle) {
  const Lock lock = lock_state();
  seen_by_host(handle).signalled = true;
  state().changed.notify_all();
  return ZE_RESULT_SUCCESS;
}

ze_result_t reset_event(ze_event_handle_t handle) {
  const Lock lock = lock_state();
  Event& event = seen_by_host(handle);
  insist(event.uses == 0, "an event is reset while in use");
  event.signalled = false;
  return ZE_RESULT_SUCCESS;
}

ze_result_t await_event(ze_event_handle_t handle, uint64_t timeout) {
  Lock lock = lock_state();
  Event& event = seen_by_host(handle);
  return await(lock, event.signaller, timeout, [&] { return live<Event>(handle).signalled; });
}

}  // namespace
}  // namespace tenon::test_driver

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/,
                                        ze_event_pool_dditable_t* table) {
  table->pfnCreate = tenon::test_driver::create_pool;
  table->pfnDestroy = tenon::test_driver::destroy_pool;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/, ze_event_dditable_t* table) {
  using namespace tenon::test_driver;
  table->pfnCreate = create_event;
  table->pfnDestroy = destroy_event;
  table->pfnHostSignal = signal_event;
  table->pfnHostReset = reset_event;
  table->pfnHostSynchronize = await_event;
  table->pfnQueryStatus = [](ze_event_handle_t event) { return await_event(event, 0); };
  return ZE_RESULT_SUCCESS;
}
