// Command lists. Only immediate ones take commands.
#include <cstring>
#include <span>

#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

using ListHandle = ze_command_list_handle_t;

List& new_list(ze_context_handle_t context, ze_device_handle_t device, ListHandle* out) {
  auto& list = create<List>(out);
  list.context = &live<Context>(context);
  list.chip = &chip_of(device);
  list.random.seed(option("seed") << 32 | state().counts["list"]++);
  return list;
}

ze_result_t create_regular(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_command_list_desc_t* /*desc*/, ListHandle* out) {
  const Lock lock = lock_state();
  new_list(context, device, out);
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_queue_desc_t* desc, ListHandle* out) {
  const Lock lock = lock_state();
  insist(desc->ordinal < 2 && desc->index == 0, "a list is made for a queue that does not exist");
  if (desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  List& list = new_list(context, device, out);
  list.immediate = true;
  list.computes = desc->ordinal == 1;
  list.in_order = (desc->flags & ZE_BIT(1)) != 0 && has_in_order_lists();
  if (list.in_order) ++state().counts["in_order_list"];
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_list(ListHandle list) {
  const Lock lock = lock_state();
  return destroy(list, "a command list");
}

// Appends the command that `make` gives for the list.
ze_result_t append(ListHandle handle, ze_event_handle_t signal,
                   std::span<const ze_event_handle_t> waits,
                   const std::function<Command(List&)>& make) {
  const Exclusive lock(handle, "two threads append to one command list at once");
  if (state().lost) return ZE_RESULT_ERROR_DEVICE_LOST;
  auto& list = live<List>(handle);
  if (!list.immediate) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const auto event_for = [&](ze_event_handle_t event, const char* use) {
    insist(live<Event>(event).pool->context == list.context,
           "a command names an event that is not of its context");
    ++state().counts[use];
    return &live<Event>(event);
  };
  Command command = make(list);
  if (signal != nullptr) command.signal = event_for(signal, "signal");
  for (ze_event_handle_t event : waits) command.waits.push_back(event_for(event, "wait"));
  submit(list, std::move(command));
  return ZE_RESULT_SUCCESS;
}

// One that waits for events does not wait for earlier commands.
ze_result_t append_barrier(ListHandle handle, ze_event_handle_t signal, uint32_t count,
                           ze_event_handle_t* waits) {
  return append(handle, signal, {waits, count}, [&](List& /*list*/) -> Command {
    if (signal == nullptr && count == 0) {
      if (option("drop_barriers") != 0) return {};
      ++state().counts["barrier"];
    }
    return {.follows_all = count == 0, .holds_later = true};
  });
}

ze_result_t append_wait(ListHandle handle, uint32_t count, ze_event_handle_t* waits) {
  return append(handle, nullptr, {waits, count},
                [](List& /*list*/) { return Command{.holds_later = true}; });
}

ze_result_t append_copy(ListHandle handle, void* to, const void* from, size_t bytes,
                        ze_event_handle_t signal, uint32_t count, ze_event_handle_t* waits) {
  return append(handle, signal, {waits, count}, [&](List& list) {
    Allocation& target = reachable(list, to, bytes);
    Allocation& source = reachable(list, from, bytes);
    if (target.chip != nullptr && source.chip != nullptr && target.chip != source.chip) {
      ++state().counts["peer_copy"];
    }
    return Command{[=] { std::memcpy(to, from, bytes); }, {&target, &source}};
  });
}

ze_result_t append_fill(ListHandle handle, void* to, const void* pattern, size_t pattern_bytes,
                        size_t bytes, ze_event_handle_t signal, uint32_t count,
                        ze_event_handle_t* waits) {
  insist(pattern_bytes == 1, "a fill has a longer pattern than its queue group takes");
  const int value = *static_cast<const uint8_t*>(pattern);
  return append(handle, signal, {waits, count}, [&](List& list) {
    return Command{[=] { std::memset(to, value, bytes); }, {&reachable(list, to, bytes)}};
  });
}

ze_result_t append_timestamp(ListHandle handle, uint64_t* to, ze_event_handle_t signal,
                             uint32_t count, ze_event_handle_t* waits) {
  insist(reinterpret_cast<uintptr_t>(to) % 8 == 0, "a timestamp's place is not aligned");
  const auto work = [to] {
    const Lock lock = lock_state();
    *to = read_timer();
  };
  return append(handle, signal, {waits, count},
                [&](List& list) { return Command{work, {&reachable(list, to, sizeof(*to))}}; });
}

ze_result_t append_launch(ListHandle handle, ze_kernel_handle_t kernel,
                          const ze_group_count_t* groups, ze_event_handle_t signal, uint32_t count,
                          ze_event_handle_t* waits) {
  return append(handle, signal, {waits, count}, [&](List& list) {
    insist(list.computes, "a kernel is launched on a list that only copies");
    return launch_of(kernel, list, *groups);
  });
}

ze_result_t await_list(ListHandle handle, uint64_t timeout) {
  Lock lock = lock_state();
  const auto list = live<List>(handle).shared_from_this();
  // It waits for the commands before this call, and no later ones.
  const uint64_t next = list->appended;
  return await(lock, list.get(), timeout,
               [&] { return list->pending.empty() || list->pending[0]->number >= next; });
}

template <class T, T (*read)(const List&)>
ze_result_t ask_list(ListHandle handle, T* out) {
  const Lock lock = lock_state();
  *out = read(live<List>(handle));
  return ZE_RESULT_SUCCESS;
}

ze_device_handle_t device_of(const List& list) { return handle_of(list.chip); }
ze_context_handle_t context_of(const List& list) {
  return reinterpret_cast<ze_context_handle_t>(list.context);
}
ze_bool_t is_immediate(const List& list) { return list.immediate ? 1 : 0; }

// The slots that versions 1.6 and 1.9 put after those of the 1.4 headers.
struct LaterListSlots {
  decltype(&await_list) host_synchronize;
  ze_result_t (*get_device_handle)(ListHandle, ze_device_handle_t*);
  ze_result_t (*get_context_handle)(ListHandle, ze_context_handle_t*);
  void* get_ordinal;
  void* immediate_get_index;
  ze_result_t (*is_immediate)(ListHandle, ze_bool_t*);
};

}  // namespace
}  // namespace tenon::test_driver

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version,
                                          ze_command_list_dditable_t* table) {
  using namespace tenon::test_driver;
  table->pfnCreate = create_regular;
  table->pfnCreateImmediate = create_immediate;
  table->pfnDestroy = destroy_list;
  table->pfnAppendBarrier = append_barrier;
  table->pfnAppendWaitOnEvents = append_wait;
  table->pfnAppendMemoryCopy = append_copy;
  table->pfnAppendMemoryFill = append_fill;
  table->pfnAppendWriteGlobalTimestamp = append_timestamp;
  table->pfnAppendLaunchKernel = append_launch;

  if (version < ZE_MAKE_VERSION(1, 9)) return ZE_RESULT_SUCCESS;
  auto* later = reinterpret_cast<LaterListSlots*>(&table->pfnAppendImageCopyFromMemoryExt + 1);
  if (has_in_order_lists()) later->host_synchronize = await_list;
  if (option("api") >= 9) {
    later->get_device_handle = ask_list<ze_device_handle_t, device_of>;
    later->get_context_handle = ask_list<ze_context_handle_t, context_of>;
    later->is_immediate = ask_list<ze_bool_t, is_immediate>;
  }
  return ZE_RESULT_SUCCESS;
}
