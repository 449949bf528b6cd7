// tenon.Device.
#pragma once

#include "common.hpp"

namespace tenon::python {

using DeviceLike = Hinted<"tenon.typing.DeviceLike">;

// From a Device or its name. None gives the current one.
Device device_of(nb::handle value);

// "cuda" of "cuda:1".
std::string_view plugin_of(Device device);
int32_t index_of(Device device);

// Whether the device's memory is the host's own.
inline bool is_host(Device device) { return plugin_of(device) == "host"; }

void bind_devices(nb::module_& module);

}  // namespace tenon::python
