// tenon devices
#include <span>
#include <tenon/cpp/device.hpp>
#include <tenon/helpers/dtype.hpp>

#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

// An unusable TENON_DEVICE is worth a word, but the list is what the user then needs most.
Device default_device() {
  try {
    return Device::current();
  } catch (const Error& error) {
    complain(std::string("no default device: ") + error.what());
    return {};
  }
}

Json describe(Device device, bool is_default) {
  const tenon_device_info& info = device.info();
  Json dtypes = Json::array();
  for (const tenon_dtype dtype : std::span(info.dtypes, info.dtype_count)) {
    dtypes.push_back(dtype_name(dtype));
  }
  return {{"id", device.id()},
          {"default", is_default},
          {"name", info.name},
          {"architecture", info.architecture},
          {"driver", info.driver},
          {"memory_bytes", info.memory_bytes},
          {"compute_units", info.compute_units},
          {"lane_width", info.lane_width},
          {"dtypes", std::move(dtypes)}};
}

}  // namespace

std::string memory_text(uint64_t bytes) {
  if (bytes == 0) return "-";
  const uint64_t mebibytes = bytes >> 20;
  if (mebibytes == 0) return std::to_string((bytes + 1023) >> 10) + " KiB";
  if (mebibytes < 1024) return std::to_string(mebibytes) + " MiB";
  const uint64_t tenths = (mebibytes * 10 + 512) / 1024;
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + " GiB";
}

ExitCode devices(bool json) {
  const std::vector<Device> listed = Device::list();
  const Device chosen = listed.empty() ? Device() : default_device();
  if (json) {
    Json entries = Json::array();
    for (const Device device : listed) entries.push_back(describe(device, device == chosen));
    print_json({{"devices", std::move(entries)}});
  } else if (listed.empty()) {
    std::cout << "No usable device. `tenon doctor` says why.\n";
  } else {
    std::vector<Row> rows = {{"DEVICE", "NAME", "ARCHITECTURE", "MEMORY", ""}};
    for (const Device device : listed) {
      const tenon_device_info& info = device.info();
      rows.push_back({device.id(), info.name, *info.architecture == 0 ? "-" : info.architecture,
                      memory_text(info.memory_bytes), device == chosen ? "default" : ""});
    }
    print_table(rows);
  }
  return kFine;
}

}  // namespace tenon::tools
