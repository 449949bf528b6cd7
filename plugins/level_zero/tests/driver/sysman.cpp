// As much of Sysman as tells free memory. Its one card has both devices as tiles, each with a
// module.
#include <level_zero/zes_ddi.h>

#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

zes_mem_handle_t module_of(size_t tile) {
  return reinterpret_cast<zes_mem_handle_t>(&state().chips.at(tile));
}

ze_result_t start_sysman(uint32_t /*flags*/) {
  return option("api") >= 9 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t get_sysman_drivers(uint32_t* count, zes_driver_handle_t* out) {
  return give_all({reinterpret_cast<zes_driver_handle_t>(&state())}, count, out);
}

ze_result_t find_card(zes_driver_handle_t /*driver*/, ze_device_uuid_t uuid,
                      zes_device_handle_t* card, ze_bool_t* is_tile, uint32_t* tile) {
  *card = reinterpret_cast<zes_device_handle_t>(&state().counts);
  *is_tile = 1;
  *tile = uuid.id[0];
  return ZE_RESULT_SUCCESS;
}

ze_result_t list_modules(zes_device_handle_t /*card*/, uint32_t* count, zes_mem_handle_t* out) {
  return give_all({module_of(0), module_of(1)}, count, out);
}

ze_result_t describe_module(zes_mem_handle_t module, zes_mem_properties_t* out) {
  out->location = ZES_MEM_LOC_DEVICE;
  out->onSubdevice = 1;
  out->subdeviceId = module == module_of(0) ? 0 : 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t read_module(zes_mem_handle_t module, zes_mem_state_t* out) {
  const Lock lock = lock_state();
  out->size = option("memory") << 20;
  out->free = free_bytes(*reinterpret_cast<Chip*>(module));
  return ZE_RESULT_SUCCESS;
}

// For the slots that the headers of version 1.4 lack.
template <class Function>
ze_result_t fill_slot(void* table, size_t index, Function* function) {
  static_cast<Function**>(table)[index] = function;
  return ZE_RESULT_SUCCESS;
}

}  // namespace
}  // namespace tenon::test_driver

TENON_API ze_result_t zesGetGlobalProcAddrTable(ze_api_version_t /*version*/, void* table) {
  return tenon::test_driver::fill_slot(table, 0, tenon::test_driver::start_sysman);
}

TENON_API ze_result_t zesGetDriverExpProcAddrTable(ze_api_version_t /*version*/, void* table) {
  return tenon::test_driver::fill_slot(table, 0, tenon::test_driver::find_card);
}

ze_result_t zesGetDriverProcAddrTable(ze_api_version_t version, zes_driver_dditable_t* table) {
  if (version < ZE_MAKE_VERSION(1, 5)) return ZE_RESULT_SUCCESS;
  return tenon::test_driver::fill_slot(table, 2, tenon::test_driver::get_sysman_drivers);
}

ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t /*version*/, zes_device_dditable_t* table) {
  table->pfnEnumMemoryModules = tenon::test_driver::list_modules;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetMemoryProcAddrTable(ze_api_version_t /*version*/, zes_memory_dditable_t* table) {
  table->pfnGetProperties = tenon::test_driver::describe_module;
  table->pfnGetState = tenon::test_driver::read_module;
  return ZE_RESULT_SUCCESS;
}
