// The test driver is as strict as it claims. These tests misuse it, through the loader.
#include <set>
#include <thread>

#include "plugins/level_zero/ocloc.hpp"
#include "plugins/level_zero/tests/rig.hpp"

namespace tenon::testing {
namespace {

using level_zero::get;
using level_zero::ze;

struct Misuser : Framework {
  // One that takes an address.
  ze_kernel_handle_t kernel() {
    const std::string spirv =
        level_zero::Ocloc(0, false).compile("kernel void f(global char* x) { *x = 1; }", "-w");
    const ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                   .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                   .inputSize = spirv.size(),
                                   .pInputModule = reinterpret_cast<const uint8_t*>(spirv.data())};
    ze().zeModuleCreate(context, device, &desc, &module, nullptr);
    const ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "f"};
    return get("zeKernelCreate", ze_kernel_handle_t{}, ze().zeKernelCreate, module, &named);
  }

  ze_kernel_handle_t launched(const uint8_t* address) {
    ze_kernel_handle_t made = kernel();
    const ze_group_count_t one = {1, 1, 1};
    ze().zeKernelSetGroupSize(made, 1, 1, 1);
    ze().zeKernelSetArgumentValue(made, 0, sizeof(void*), static_cast<const void*>(&address));
    ze().zeCommandListAppendLaunchKernel(queue, made, &one, nullptr, 0, nullptr);
    return made;
  }

  ze_event_handle_t pending() const {
    ze_event_handle_t made = event();
    ze().zeCommandListAppendBarrier(queue, made, 0, nullptr);
    return made;
  }

  ze_command_list_handle_t queue = list();
  uint8_t* byte = pinned(1);
  ze_module_handle_t module = nullptr;
};

// The driver ends it.
void on_two_threads(const std::function<void()>& call) {
  const auto repeat = [&] {
    for (int i = 0; i < 10'000; ++i) call();
  };
  const std::jthread other(repeat);
  repeat();
}

struct Misuse {
  const char* name;
  const char* objection;
  void (*commit)(Misuser&);

  friend void PrintTo(const Misuse& misuse, std::ostream* out) { *out << misuse.name; }
};

// clang-format off
const Misuse kMisuses[] = {
    {"FreeingMemoryInUse", "memory is freed while in use", [](Misuser& m) {
       Misuser::set(m.queue, m.byte, 1);
       ze().zeMemFree(m.context, m.byte); }},
    {"FreeingAnArgumentInUse", "memory is freed while in use", [](Misuser& m) {
       m.launched(m.byte);
       ze().zeMemFree(m.context, m.byte); }},
    {"FreeingTwice", "no allocation", [](Misuser& m) {
       ze().zeMemFree(m.context, m.byte);
       ze().zeMemFree(m.context, m.byte); }},
    {"DestroyingAListInUse", "a command list is destroyed while in use", [](Misuser& m) {
       m.pending();
       ze().zeCommandListDestroy(m.queue); }},
    {"UsingADestroyedList", "destroyed, or was never made", [](Misuser& m) {
       ze().zeCommandListDestroy(m.queue);
       Misuser::set(m.queue, m.byte, 1); }},
    {"DestroyingAnEventInUse", "an event is destroyed while in use", [](Misuser& m) {
       m.zeEventDestroy(m.pending()); }},
    {"ResettingAnEventThatAListWaitsFor", "an event is reset while in use", [](Misuser& m) {
       ze_event_handle_t event = m.event();
       m.zeEventHostSignal(event);
       ze().zeCommandListAppendWaitOnEvents(m.queue, 1, &event);
       ze().zeEventHostReset(event); }},
    {"DestroyingAKernelInUse", "a kernel is destroyed while in use", [](Misuser& m) {
       ze().zeKernelDestroy(m.launched(m.byte)); }},
    {"DestroyingAModuleBeforeItsKernel", "a module is destroyed before", [](Misuser& m) {
       m.kernel();
       ze().zeModuleDestroy(m.module); }},
    {"AppendingFromTwoThreads", "two threads append", [](Misuser& m) {
       on_two_threads([&] { Misuser::set(m.queue, m.byte, 1); }); }},
    {"SettingArgumentsFromTwoThreads", "two threads set up one kernel", [](Misuser& m) {
       ze_kernel_handle_t kernel = m.kernel();
       on_two_threads([&] { ze().zeKernelSetArgumentValue(kernel, 0, sizeof(void*), nullptr); }); }},
    {"NamingPageableMemory", "not of its context", [](Misuser& m) {
       uint8_t pageable = 0;
       Misuser::set(m.queue, &pageable, 1); }},
    {"NamingAnotherContextsMemory", "not of its context", [](Misuser& m) {
       Misuser::set(m.queue, Framework().pinned(1), 1); }},
    {"CopyingPastTheEnd", "past the end", [](Misuser& m) {
       ze().zeCommandListAppendMemoryCopy(m.queue, m.byte, m.pinned(2), 2, nullptr, 0, nullptr); }},
    {"UsingMoreMemoryThanThereIs", "has no room for", [](Misuser& m) {
       for (int i = 0; i < 5; ++i) Misuser::set(m.queue, m.memory(size_t{7} << 30), 1); }},
    {"AHugeBufferWithoutItsBuildFlag", "over 4 GB", [](Misuser& m) {
       m.launched(m.memory(size_t{5} << 30)); }},
};
// clang-format on

using TheTestDriverObjects = ::testing::TestWithParam<Misuse>;
INSTANTIATE_TEST_SUITE_P(, TheTestDriverObjects, ::testing::ValuesIn(kMisuses),
                         ::testing::PrintToStringParamName());

TEST_P(TheTestDriverObjects, To) {
  if (!on_test_driver("hold=1,linger=1000,memory=32768")) return;
  const auto commit = [] {
    Misuser misuser;
    GetParam().commit(misuser);
  };
  EXPECT_DEATH(commit(), std::string("objection: .*") + GetParam().objection);
}

// What 8 lists leave in a byte that each sets to 1, 2 and so on up to 16.
std::set<int> last_writers(ze_command_queue_flags_t flags, bool barriers) {
  const Framework framework;
  std::set<int> values;
  for (int round = 0; round < 8; ++round) {
    ze_command_list_handle_t list = framework.list(flags);
    uint8_t* byte = framework.pinned(1);
    for (uint8_t value = 1; value <= 16; ++value) {
      Framework::set(list, byte, value);
      if (barriers) ze().zeCommandListAppendBarrier(list, nullptr, 0, nullptr);
    }
    framework.finish(list);
    values.insert(*byte);
  }
  return values;
}

TEST(TheTestDriver, ReordersUnlessAListIsInOrderOrHasBarriers) {
  if (!on_test_driver("hold=1")) return;
  EXPECT_GT(last_writers(0, false).size(), 3U);
  EXPECT_EQ(last_writers(0, true), std::set{16});
  EXPECT_EQ(last_writers(level_zero::kInOrder, false), std::set{16});
}

TEST(TheTestDriver, IgnoresTheInOrderFlagWhenItIsOld) {
  if (!on_test_driver("api=1,hold=1")) return;
  EXPECT_GT(last_writers(level_zero::kInOrder, false).size(), 3U);
}

TEST(TheTestDriver, RunsACommandAfterItsCallAndNeverResetsAnEvent) {
  if (!on_test_driver("hold=1")) return;
  const Misuser user;
  Framework::set(user.queue, user.byte, 1);
  ze_event_handle_t event = user.pending();
  EXPECT_EQ(*user.byte, 0);
  ASSERT_EQ(ze().zeEventHostSynchronize(event, level_zero::kForever), ZE_RESULT_SUCCESS);
  EXPECT_EQ(*user.byte, 1);

  ze_event_handle_t never = user.event();
  ze().zeCommandListAppendBarrier(user.queue, event, 1, &never);
  EXPECT_EQ(ze().zeEventQueryStatus(event), ZE_RESULT_SUCCESS);
}

// The driver itself looks at no struct's type.
TEST(TheValidationLayer, IsOn) {
  if (!on_test_driver(kNewDriver)) return;
  const Framework framework;
  const ze_host_mem_alloc_desc_t mistyped = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void* address = nullptr;
  EXPECT_EQ(ze().zeMemAllocHost(framework.context, &mistyped, 1, 1, &address),
            ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace tenon::testing
