#include "plugins/level_zero/free_memory.hpp"

#include <level_zero/zes_api.h>

#include <algorithm>
#include <optional>

#include "plugins/common/system_memory.hpp"

// Of version 1.5, which the headers may be older than.
extern "C" {
ze_result_t zesInit(uint32_t flags);
ze_result_t zesDriverGet(uint32_t* count, zes_driver_handle_t* drivers);
}

namespace tenon::level_zero {
namespace {

// Of version 1.9.
using FindDevice = ze_result_t (*)(zes_driver_handle_t, ze_device_uuid_t, zes_device_handle_t*,
                                   ze_bool_t* is_tile, uint32_t* tile);

struct Sysman {
  const plugin::DriverLibrary& library = ze().library;

  TENON_SYMBOL(zesDeviceEnumMemoryModules);
  TENON_SYMBOL(zesMemoryGetProperties);
  TENON_SYMBOL(zesMemoryGetState);

  TENON_OPTIONAL_SYMBOL(zesInit);
  TENON_OPTIONAL_SYMBOL(zesDriverGet);
  FindDevice zesDriverGetDeviceByUuidExp =
      reinterpret_cast<FindDevice>(library.find("zesDriverGetDeviceByUuidExp"));

  // A process that sets ZES_ENABLE_SYSMAN has Sysman started already, on the core's own handles.
  const char* legacy = secure_getenv("ZES_ENABLE_SYSMAN");
  bool shares_handles = legacy != nullptr && std::string_view(legacy) == "1";
  bool started = !shares_handles && zesInit != nullptr && zesDriverGet != nullptr &&
                 zesDriverGetDeviceByUuidExp != nullptr && zesInit(0) == ZE_RESULT_SUCCESS;
};

// Sysman's device is a whole card, of which ours may be one tile.
struct Card {
  zes_device_handle_t handle = nullptr;
  ze_bool_t is_tile = 0;
  uint32_t tile = 0;
};

Card card_of(const Sysman& sysman, const Device& device) {
  const ze_device_properties_t& properties = device.properties;
  if (sysman.shares_handles) {
    const bool is_tile = (properties.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE) != 0;
    return {device.id, static_cast<ze_bool_t>(is_tile), properties.subdeviceId};
  }
  if (!sysman.started) throw Error(TENON_UNSUPPORTED, "Sysman did not start");
  for (auto* driver : get_all("zesDriverGet", zes_driver_handle_t{}, sysman.zesDriverGet)) {
    Card card;
    if (sysman.zesDriverGetDeviceByUuidExp(driver, properties.uuid, &card.handle, &card.is_tile,
                                           &card.tile) == ZE_RESULT_SUCCESS) {
      return card;
    }
  }
  throw Error(TENON_UNSUPPORTED, "Sysman does not know the device");
}

// Whatever keeps Sysman from answering, such as a lack of privileges, leaves the device usable.
uint64_t ask_sysman(const Device& device) try {
  const Sysman& sysman = plugin::lazy<Sysman>();
  const Card card = card_of(sysman, device);
  std::optional<uint64_t> bytes;
  for (auto* memory : get_all("zesDeviceEnumMemoryModules", zes_mem_handle_t{},
                              sysman.zesDeviceEnumMemoryModules, card.handle)) {
    const auto where =
        get("zesMemoryGetProperties", zes_mem_properties_t{ZES_STRUCTURE_TYPE_MEM_PROPERTIES},
            sysman.zesMemoryGetProperties, memory);
    const bool anothers =
        card.is_tile != 0 && where.onSubdevice != 0 && where.subdeviceId != card.tile;
    if (where.location != ZES_MEM_LOC_DEVICE || anothers) continue;
    const auto state = get("zesMemoryGetState", zes_mem_state_t{ZES_STRUCTURE_TYPE_MEM_STATE},
                           sysman.zesMemoryGetState, memory);
    bytes = bytes.value_or(0) + state.free;
  }
  if (!bytes) throw Error(TENON_UNSUPPORTED, "Sysman lists no memory on the device");
  return *bytes;
} catch (const Error& error) {
  throw Error(TENON_UNSUPPORTED, error.what());
}

}  // namespace

void find_free_bytes(Device& device, uint64_t* bytes) {
  const bool uses_the_hosts = device.properties.type == ZE_DEVICE_TYPE_CPU ||
                              (device.properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0;
  *bytes = std::min(uses_the_hosts ? plugin::available_system_bytes() : ask_sysman(device),
                    device.info.memory_bytes);
}

}  // namespace tenon::level_zero
