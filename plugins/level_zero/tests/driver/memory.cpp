// Allocations. Pages that are never touched cost nothing, and a freed address faults.
#include <sys/mman.h>

#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

bool relaxes_limit(const void* next) {
  if (next == nullptr) return false;
  const auto* desc = static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(next);
  insist(option("api") >= 2 && desc->stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
         "an allocation uses an extension that the driver does not have");
  return (desc->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE) != 0;
}

ze_result_t allocate(ze_context_handle_t context, const void* next, size_t bytes, Chip* chip,
                     void** out) {
  const Lock lock = lock_state();
  if (!relaxes_limit(next) && bytes > allocation_limit()) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  if (chip != nullptr && bytes > option("memory") << 20) {
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  *out = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
              -1, 0);
  if (*out == MAP_FAILED) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  Allocation& allocation = state().allocations[static_cast<char*>(*out)];
  allocation.context = &live<Context>(context);
  allocation.chip = chip;
  allocation.base = static_cast<char*>(*out);
  allocation.bytes = bytes;
  return ZE_RESULT_SUCCESS;
}

ze_result_t allocate_on_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* desc,
                               size_t bytes, size_t /*alignment*/, ze_device_handle_t device,
                               void** out) {
  return allocate(context, desc->pNext, bytes, &chip_of(device), out);
}

ze_result_t allocate_on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* desc,
                             size_t bytes, size_t /*alignment*/, void** out) {
  return allocate(context, desc->pNext, bytes, nullptr, out);
}

Allocation* allocation_in(ze_context_handle_t context, const void* address) {
  Allocation* found = allocation_around(address);
  return found != nullptr && found->context == &live<Context>(context) ? found : nullptr;
}

ze_result_t free_memory(ze_context_handle_t context, void* address) {
  const Lock lock = lock_state();
  const Allocation* found = allocation_in(context, address);
  insist(found != nullptr && found->base == address, "memory is freed that is no allocation");
  insist(found->uses == 0, "memory is freed while in use");
  state().allocations.erase(static_cast<char*>(address));
  return ZE_RESULT_SUCCESS;
}

ze_result_t describe_allocation(ze_context_handle_t context, const void* address,
                                ze_memory_allocation_properties_t* out,
                                ze_device_handle_t* device) {
  const Lock lock = lock_state();
  const Allocation* found = allocation_in(context, address);
  out->type = ZE_MEMORY_TYPE_UNKNOWN;
  if (found == nullptr) return ZE_RESULT_SUCCESS;
  out->type = found->chip != nullptr ? ZE_MEMORY_TYPE_DEVICE : ZE_MEMORY_TYPE_HOST;
  if (device != nullptr) *device = handle_of(found->chip);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_range(ze_context_handle_t context, const void* address, void** base,
                      size_t* bytes) {
  const Lock lock = lock_state();
  const Allocation* found = allocation_in(context, address);
  if (found == nullptr) return ZE_RESULT_ERROR_UNKNOWN;
  if (base != nullptr) *base = found->base;
  if (bytes != nullptr) *bytes = found->bytes;
  return ZE_RESULT_SUCCESS;
}

}  // namespace

Allocation::~Allocation() {
  munmap(base, bytes);
  if (resident) chip->resident_bytes -= bytes;
}

bool make_resident(Allocation& allocation) {
  if (allocation.chip == nullptr || allocation.resident) return true;
  if (allocation.bytes > free_bytes(*allocation.chip)) return false;
  allocation.chip->resident_bytes += allocation.bytes;
  allocation.resident = true;
  return true;
}

uint64_t free_bytes(const Chip& chip) { return (option("memory") << 20) - chip.resident_bytes; }

uint64_t allocation_limit() { return (option("memory") << 20) / 4; }

Allocation* allocation_around(const void* address) {
  const auto after = state().allocations.upper_bound(static_cast<const char*>(address));
  if (after == state().allocations.begin()) return nullptr;
  Allocation& found = std::prev(after)->second;
  return address < found.base + found.bytes ? &found : nullptr;
}

Allocation& reachable(const List& list, const void* address, size_t bytes) {
  Allocation* found = allocation_around(address);
  insist(found != nullptr && found->context == list.context,
         "a command names memory that is not of its context");
  const auto room = found->base + found->bytes - static_cast<const char*>(address);
  insist(bytes <= static_cast<size_t>(room), "a command goes past the end of an allocation");
  insist(found->chip == nullptr || found->chip == list.chip || option("peers") != 0,
         "a command names memory that its device cannot reach");
  insist(make_resident(*found), "a command names memory that its device has no room for");
  return *found;
}

}  // namespace tenon::test_driver

ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
  using namespace tenon::test_driver;
  table->pfnAllocDevice = allocate_on_device;
  table->pfnAllocHost = allocate_on_host;
  table->pfnFree = free_memory;
  table->pfnGetAllocProperties = describe_allocation;
  table->pfnGetAddressRange = get_range;
  return ZE_RESULT_SUCCESS;
}
