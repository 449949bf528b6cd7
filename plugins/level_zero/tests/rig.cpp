#include "plugins/level_zero/tests/rig.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "plugins/level_zero/tests/driver/control.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {
namespace {

using level_zero::get;
using level_zero::ze;

std::string driver_file() { return build_root() / "tests/level_zero/libze_test_driver.so"; }

bool skip_for_lack_of(const std::string& what) {
  [&] { GTEST_SKIP() << what << " is missing: scripts/install-deps.sh sdks installs it"; }();
  return false;
}

struct Control {
  plugin::DriverLibrary library{"the test driver", {driver_file()}};
  TENON_SYMBOL(test_driver_count);
  TENON_SYMBOL(test_driver_lose_devices);
};

}  // namespace

bool has_library(const char* library) {
  return dlopen(library, RTLD_LAZY) != nullptr || skip_for_lack_of(library);
}

bool on_test_driver(const std::string& options, Variables more) {
  if (std::getenv("TENON_TEST_DRIVER") != nullptr) return true;
  const std::filesystem::path sdk = sdk_folder("level_zero");
  if (!exists(sdk / "lib/libze_loader.so.1")) return skip_for_lack_of(sdk);
  if (!has_library("libocloc.so")) return false;

  more["LD_LIBRARY_PATH"].append(more["LD_LIBRARY_PATH"].empty() ? "" : ":").append(sdk / "lib");
  more.insert({{"TENON_TEST_DRIVER", options},
               {"ZE_ENABLE_ALT_DRIVERS", driver_file()},
               {"ZE_ENABLE_VALIDATION_LAYER", "1"},
               {"ZE_ENABLE_PARAMETER_VALIDATION", "1"},
               {"OCL_ICD_VENDORS", sdk / "etc/OpenCL/vendors"},
               // Machine code once for each kernel, and not again for each block size.
               {"POCL_WORK_GROUP_SPECIALIZATION", "0"},
               // Their compilers may clash with the two that are in the process already.
               {"TENON_DISABLE", "cuda,hip,opencl"}});
  return in_child(more);
}

uint64_t driver_count(const char* what) { return Control().test_driver_count(what); }

void lose_devices() { Control().test_driver_lose_devices(); }

Framework::Framework(void* shared_context)
    : context(static_cast<ze_context_handle_t>(shared_context)) {
  level_zero::check(ze().zeInit(0), "zeInit");
  auto* driver = level_zero::get_all("zeDriverGet", ze_driver_handle_t{}, ze().zeDriverGet).at(0);
  device = level_zero::get_all("zeDeviceGet", device, ze().zeDeviceGet, driver).at(0);
  const ze_context_desc_t desc = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  if (context == nullptr) {
    context = get("zeContextCreate", context, ze().zeContextCreate, driver, &desc);
  }
}

ze_command_list_handle_t Framework::list(ze_command_queue_flags_t flags) const {
  const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .ordinal = 1,
                                        .flags = flags,
                                        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  return get("zeCommandListCreateImmediate", ze_command_list_handle_t{},
             ze().zeCommandListCreateImmediate, context, device, &desc);
}

ze_event_handle_t Framework::event() const {
  const ze_event_pool_desc_t pool_desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                          .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                          .count = 1};
  auto* pool = get("zeEventPoolCreate", ze_event_pool_handle_t{}, ze().zeEventPoolCreate, context,
                   &pool_desc, 0, nullptr);
  const ze_event_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_DESC};
  return get("zeEventCreate", ze_event_handle_t{}, ze().zeEventCreate, pool, &desc);
}

uint8_t* Framework::pinned(size_t bytes) const {
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  return static_cast<uint8_t*>(
      get<void*>("zeMemAllocHost", nullptr, ze().zeMemAllocHost, context, &desc, bytes, 64));
}

uint8_t* Framework::memory(size_t bytes) const {
  const ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  return static_cast<uint8_t*>(get<void*>("zeMemAllocDevice", nullptr, ze().zeMemAllocDevice,
                                          context, &desc, bytes, 64, device));
}

void Framework::set(ze_command_list_handle_t list, uint8_t* byte, uint8_t value) {
  level_zero::check(
      ze().zeCommandListAppendMemoryFill(list, byte, &value, 1, 1, nullptr, 0, nullptr),
      "zeCommandListAppendMemoryFill");
}

void Framework::finish(ze_command_list_handle_t list) const {
  ze_event_handle_t end = event();
  level_zero::check(ze().zeCommandListAppendBarrier(list, end, 0, nullptr),
                    "zeCommandListAppendBarrier");
  level_zero::check(ze().zeEventHostSynchronize(end, level_zero::kForever),
                    "zeEventHostSynchronize");
}

}  // namespace tenon::testing
