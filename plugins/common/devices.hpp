// The slots of the device table that only look a device up.
#pragma once

#include <deque>

#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"

namespace tenon::plugin {

// A plugin's devices, which `find` adds on first use, or throws to say why there are none. A
// Device has a member `tenon_device_info info`, and never moves.
//
//   using Devices = plugin::Devices<Device, find_devices>;
//   const tenon_device_table kTable = {..., .count = slot<Devices::count>};
template <class Device, void (*find)(std::deque<Device>&)>
class Devices {
 public:
  Devices() { find(all_); }

  static Device& at(uint32_t index) { return lazy<Devices>().all_.at(index); }

  static void count(void* /*self*/, uint32_t* count) {
    *count = static_cast<uint32_t>(lazy<Devices>().all_.size());
  }

  static void describe(void* /*self*/, uint32_t index, const tenon_device_info** info) {
    *info = &at(index).info;
  }

 private:
  std::deque<Device> all_;
};

}  // namespace tenon::plugin
