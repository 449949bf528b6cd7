// Counting, describing and opening devices.
#include <absl/strings/escaping.h>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/invocation.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

constexpr uint32_t kMostDevicesOpened = 16;

// Overwrites what a function that has returned may have left there.
[[gnu::noinline]] void scrub_stack() {
  std::array<char, 64 * kKiB> junk;
  explicit_bzero(junk.data(), junk.size());
}

std::string text_or_null(const char* text) { return text != nullptr ? text : "null"; }

std::string summary_of(const tenon_device_info& info) {
  std::string text = absl::StrCat(text_or_null(info.name), ", ", text_or_null(info.architecture),
                                  ", ", text_or_null(info.driver), ", flags ", info.flags, ", ",
                                  info.memory_bytes, " bytes, alignment ", info.alignment);
  for (uint32_t i = 0; i < info.dtype_count && info.dtypes != nullptr; ++i) {
    absl::StrAppend(&text, i == 0 ? ", dtypes " : " ", info.dtypes[i]);
  }
  return text;
}

TENON_CASE(Device, ThereIsOne, .rule = "DEV-1") {
  const loader::Plugin& plugin = try_start();
  expect(settings().device_index < plugin.devices.size(), "device.count",
         absl::StrCat("at least ", settings().device_index + uint64_t{1}),
         plugin.devices.empty() ? plugin.reason : absl::StrCat(plugin.devices.size()));
  if (&plugin == &loaded_plugin()) return;

  // The hooks' own faults come under the PAT rules.
  const void* hooks = nullptr;
  ask_for_table(nullptr, TENON_PATCHES_TABLE, loader::kTableVersion, &hooks);
  const auto* table = static_cast<const tenon_patches_table*>(hooks);
  const bool patches =
      table != nullptr && (!TENON_HAS(tenon_patches_table, table, target) ||
                           table->target == nullptr || table->target == plugin.name);
  expect(patches || !listed_kernels().kernels.empty(), "a plugin with no device of its own",
         "hooks or kernels for " + chosen_device().id, "none. Name the right device with --device");
}

TENON_CASE(Device, EachDescriptionIsWellFormed, .rule = "DEV-2") {
  const loader::Plugin& plugin = try_start();
  expect(plugin.state != loader::State::kRejected, "device.count and device.describe",
         "descriptions that Tenon accepts", plugin.reason);
  if (&started_plugin() != &loaded_plugin()) skip("the plugin has no device of its own");
}

TENON_CASE(Device, EachOpensAndNoneIsCurrent, .rule = "DEV-3", .broad = true) {
  const loader::Plugin& plugin = started_plugin();
  if (&plugin != &loaded_plugin()) skip("the plugin has no device of its own");
  std::vector<Device*> devices;
  for (uint32_t index = 0; index < plugin.devices.size(); ++index) {
    if (index >= kMostDevicesOpened && index != settings().device_index) continue;
    const Opened& opened = try_open(index);
    expect(opened.open_failure.empty(), "device.open of " + opened.device.id, "ok",
           opened.open_failure);
    devices.push_back(&direct_device(index));
  }
  // Each call follows one on another device.
  std::vector<std::pair<Buffer, Bytes>> buffers;
  buffers.reserve(devices.size());
  for (Device* device : devices) buffers.emplace_back(Buffer(*device, kKiB), noise(kKiB));
  for (const auto& [buffer, content] : buffers) buffer.write(content);
  for (size_t i = 0; i < devices.size(); ++i) {
    expect_bytes("memory of " + devices[i]->id + ", after calls on the other devices",
                 buffers[i].second, buffers[i].first.read());
  }
  for (Device* device : devices) use_the_tables(*device, "work on " + device->id);
}

TENON_CASE(Device, WhatItHandsOverStaysValid, .rule = "DEV-4", .broad = true) {
  Device& device = own_device();
  const loader::Plugin& plugin = started_plugin();
  // Each reads through a pointer that the plugin gave.
  std::vector<std::pair<std::string, std::function<std::string()>>> readers;
  std::vector<std::string> first_readings;
  const auto watch = [&](const std::string& what, const std::function<std::string()>& read) {
    first_readings.push_back(read());
    readers.emplace_back(what, read);
  };
  const auto watch_struct = [&](const std::string& what, const void* given) {
    uint32_t size = 0;
    std::memcpy(&size, given, sizeof(size));
    size = std::min(size, loader::kMaxStructBytes);
    watch(what, [=] { return absl::BytesToHexString({static_cast<const char*>(given), size}); });
  };
  expect(plugin.descriptor.name == plugin.name, "tenon_plugin.name", plugin.name,
         plugin.descriptor.name);
  watch_struct("the device table", plugin.descriptor.device);
  expect(
      std::memcmp(&plugin.descriptor.device->count, &plugin.device_table.count, sizeof(void*)) == 0,
      "the device table", "the functions that it had at first", "others");
  for (uint32_t index = 0; index < plugin.devices.size(); ++index) {
    const tenon_device_info* info = nullptr;
    must("device.describe",
         [&] { return plugin.device_table.describe(plugin.descriptor.self, index, &info); });
    watch(absl::StrCat("the description of device ", index), [=] {
      tenon_device_info copy{};
      std::memcpy(&copy, info, std::min<size_t>(info->size, sizeof(copy)));
      return summary_of(copy);
    });
  }
  device.tables.each([&]<class Table>(const Table& table) {
    const void* given = nullptr;
    if (!table.native()) return;
    ask_for_table(&device, Table::kName, loader::kTableVersion, &given);
    if (given != nullptr) watch_struct(absl::StrCat("the \"", Table::kName, "\" table"), given);
  });
  const tenon_compiler_table& compiler = device.tables.compiler.abi;
  watch("the compiler's identity", [&] { return text_or_null(compiler.identity); });
  if (plugin.devices.size() > 1) try_open((device.index + 1) % plugin.devices.size());

  use_the_tables(device, "plain use");
  scrub_stack();
  for (size_t i = 0; i < readers.size(); ++i) {
    const std::string now = readers[i].second();
    expect(now == first_readings[i], readers[i].first + ", after other calls", first_readings[i],
           now);
  }
}

TENON_CASE(Device, AHostDeviceWorksOnOrdinaryMemory, .rule = "DEV-5") {
  Device& device = own_device();
  if (!device.is_host) skip("the device is not the host");
  const Bytes content = noise(kKiB);
  const Buffer buffer(device, content);
  step("reading an address from device.allocate on the host");
  expect_bytes("memory from device.allocate, read by the host", content, {buffer.at(), kKiB});
  Bytes ordinary(kKiB);
  copy_now(device, ordinary.data(), content.data(), kKiB, TENON_DEVICE_TO_DEVICE);
  expect_bytes("device.copy within ordinary memory", content, ordinary);
}

}  // namespace
}  // namespace tenon::conform
