// The Level Zero loader's functions, and its results as statuses.
#pragma once

#include <level_zero/ze_api.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "plugins/common/driver_library.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"

namespace tenon::level_zero {

using plugin::slot;

// The plugin builds with the headers of version 1.4, so it declares what later ones added.
constexpr ze_command_queue_flags_t kInOrder = ZE_BIT(1);  // ZE_COMMAND_QUEUE_FLAG_IN_ORDER, of 1.7.

constexpr uint64_t kForever = UINT64_MAX;  // A timeout.

struct Driver {
  plugin::DriverLibrary library{"the Level Zero loader", {"libze_loader.so.1"}};

  TENON_SYMBOL(zeInit);
  TENON_SYMBOL(zeDriverGet);
  TENON_SYMBOL(zeDriverGetApiVersion);
  TENON_SYMBOL(zeDriverGetProperties);
  TENON_SYMBOL(zeDriverGetExtensionProperties);
  TENON_SYMBOL(zeContextCreate);
  TENON_SYMBOL(zeContextMakeMemoryResident);

  TENON_SYMBOL(zeDeviceGet);
  TENON_SYMBOL(zeDeviceGetProperties);
  TENON_SYMBOL(zeDeviceGetComputeProperties);
  TENON_SYMBOL(zeDeviceGetModuleProperties);
  TENON_SYMBOL(zeDeviceGetMemoryProperties);
  TENON_SYMBOL(zeDeviceGetCommandQueueGroupProperties);
  TENON_SYMBOL(zeDeviceCanAccessPeer);

  TENON_SYMBOL(zeMemAllocDevice);
  TENON_SYMBOL(zeMemAllocHost);
  TENON_SYMBOL(zeMemFree);
  TENON_SYMBOL(zeMemGetAllocProperties);
  TENON_SYMBOL(zeMemGetAddressRange);

  TENON_SYMBOL(zeCommandListCreateImmediate);
  TENON_SYMBOL(zeCommandListDestroy);
  TENON_SYMBOL(zeCommandListAppendBarrier);
  TENON_SYMBOL(zeCommandListAppendMemoryCopy);
  TENON_SYMBOL(zeCommandListAppendMemoryFill);
  TENON_SYMBOL(zeCommandListAppendWaitOnEvents);
  TENON_SYMBOL(zeCommandListAppendWriteGlobalTimestamp);
  TENON_SYMBOL(zeCommandListAppendLaunchKernel);

  TENON_SYMBOL(zeEventPoolCreate);
  TENON_SYMBOL(zeEventPoolDestroy);
  TENON_SYMBOL(zeEventCreate);
  TENON_SYMBOL(zeEventHostReset);
  TENON_SYMBOL(zeEventQueryStatus);
  TENON_SYMBOL(zeEventHostSynchronize);

  TENON_SYMBOL(zeModuleCreate);
  TENON_SYMBOL(zeModuleDestroy);
  TENON_SYMBOL(zeModuleGetNativeBinary);
  TENON_SYMBOL(zeModuleBuildLogGetString);
  TENON_SYMBOL(zeModuleBuildLogDestroy);
  TENON_SYMBOL(zeKernelCreate);
  TENON_SYMBOL(zeKernelDestroy);
  TENON_SYMBOL(zeKernelGetProperties);
  TENON_SYMBOL(zeKernelSetIndirectAccess);
  TENON_SYMBOL(zeKernelSetGroupSize);
  TENON_SYMBOL(zeKernelSetArgumentValue);

  // Of versions 1.6 and 1.9. They are null with an older loader, and unsupported by older drivers.
  template <class Parameter>
  using OnList = ze_result_t (*)(ze_command_list_handle_t, Parameter);
  template <class Parameter>
  OnList<Parameter> on_list(const char* name) const {
    return reinterpret_cast<OnList<Parameter>>(library.find(name));
  }
  OnList<uint64_t> zeCommandListHostSynchronize = on_list<uint64_t>("zeCommandListHostSynchronize");
  OnList<ze_bool_t*> zeCommandListIsImmediate = on_list<ze_bool_t*>("zeCommandListIsImmediate");
  OnList<ze_device_handle_t*> zeCommandListGetDeviceHandle =
      on_list<ze_device_handle_t*>("zeCommandListGetDeviceHandle");
  OnList<ze_context_handle_t*> zeCommandListGetContextHandle =
      on_list<ze_context_handle_t*>("zeCommandListGetContextHandle");
};

// Opens the loader on first use.
inline const Driver& ze() { return plugin::lazy<Driver>(); }

// "zeMemFree failed with ZE_RESULT_ERROR_DEVICE_LOST"
std::string describe_failure(ze_result_t code, const char* call);

[[noreturn]] void raise(ze_result_t code, const char* call);

inline void check(ze_result_t code, const char* call) {
  if (code != ZE_RESULT_SUCCESS) raise(code, call);
}

// For the answer of a query: false if it is "not ready".
inline bool check_ready(ze_result_t code, const char* call) {
  if (code != ZE_RESULT_NOT_READY) check(code, call);
  return code == ZE_RESULT_SUCCESS;
}

struct Destroy {
  void operator()(ze_command_list_handle_t list) const { ze().zeCommandListDestroy(list); }
  void operator()(ze_event_pool_handle_t pool) const { ze().zeEventPoolDestroy(pool); }
  void operator()(ze_module_handle_t module) const { ze().zeModuleDestroy(module); }
  void operator()(ze_module_build_log_handle_t log) const { ze().zeModuleBuildLogDestroy(log); }
  void operator()(ze_kernel_handle_t kernel) const { ze().zeKernelDestroy(kernel); }
};

// Destroying does not wait, so no pending command may use the object by then.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

// Calls a function whose last parameter is its result, which starts as `value`.
template <class T, class Get, class... Args>
T get(const char* call, T value, Get function, Args... args) {
  check(function(args..., &value), call);
  return value;
}

// The same for one whose last two are a count and an array.
template <class T, class Get, class... Args>
std::vector<T> get_all(const char* call, const T& blank, Get function, Args... args) {
  uint32_t count = 0;
  check(function(args..., &count, nullptr), call);
  std::vector<T> all(count, blank);
  if (count != 0) check(function(args..., &count, all.data()), call);
  all.resize(count);
  return all;
}

}  // namespace tenon::level_zero
