#include "options.hpp"

#include <array>
#include <optional>
#include <string>
#include <tenon/helpers/guard.hpp>
#include <utility>

#include "plugin_api/text/typed.hpp"

namespace tenon::sim {
namespace {

constexpr uint64_t kMaxDevices = 256;
constexpr uint64_t kMaxDelayUs = 1'000'000;

// One "key=value".
struct Entry {
  std::string_view text;
  std::string key;
  std::string value;

  [[noreturn]] void refuse(const std::string& expected) const {
    throw Error(TENON_INVALID_ARGUMENT,
                "TENON_SIM: expected " + expected + ", given \"" + std::string(text) + "\"");
  }

  uint64_t number(uint64_t high = UINT64_MAX) const {
    const auto parsed = text::typed_number(value);
    if (!parsed || *parsed > high) refuse("a number from 0 to " + std::to_string(high));
    return *parsed;
  }

  uint64_t microseconds(uint64_t high) const {
    const auto parsed = text::typed_microseconds(value, 1);
    if (!parsed || *parsed > high) refuse("microseconds from 0 to " + std::to_string(high));
    return *parsed;
  }

  uint64_t bytes() const {
    const uint64_t parsed = text::typed_bytes(value).value_or(0);
    if (parsed == 0) refuse("a size such as 4096, 64K, 100M or 2G");
    return parsed;
  }

  bool flag(const char* expected = "on or off") const {
    const auto state = text::typed_switch(value);
    if (!state) refuse(expected);
    return *state;
  }

  Offer offer() const {
    if (value == "half") return Offer::kHalf;
    return flag("on, off or half") ? Offer::kOn : Offer::kOff;
  }
};

DeviceOptions profile(const Entry& entry) {
  if (entry.value == "gpu") return {};
  if (entry.value != "npu") entry.refuse("the profile gpu or npu");
  return {.npu = true,
          .thread_safe = false,
          .capacity = uint64_t{256} << 20,
          .queues = 1,
          .peer = Offer::kOff,
          .graph = Offer::kOff,
          .rerecord = false,
          .cross_device = false,
          .timing = false};
}

void set_device_key(DeviceOptions& device, const Entry& entry) {
  if (const auto table = switch_of(entry.key)) {
    device.*table = entry.offer();
  } else if (entry.key == "profile") {
    device = profile(entry);
  } else if (entry.key == "capacity") {
    device.capacity = entry.bytes();
  } else if (entry.key == "max_allocation") {
    device.max_allocation = entry.bytes();
  } else if (entry.key == "queues") {
    device.queues = entry.number(UINT32_MAX);
  } else if (entry.key == "compiler_version") {
    device.compiler_version = entry.number();
  } else if (entry.key == "thread_safe") {
    device.thread_safe = entry.flag();
  } else if (entry.key == "rerecord") {
    device.rerecord = entry.flag();
  } else if (entry.key == "cross_device") {
    device.cross_device = entry.flag();
  } else if (entry.key == "timing") {
    device.timing = entry.flag();
  } else {
    entry.refuse("one of the keys in docs/sim.md");
  }
}

// Returns false for a key that is a device's.
bool set_machine_key(Options& options, const Entry& entry) {
  if (entry.key == "devices") {
    options.devices.resize(entry.number(kMaxDevices));
  } else if (entry.key == "seed") {
    options.seed = entry.number();
  } else if (entry.key == "delay_us") {
    options.delay_us = entry.microseconds(kMaxDelayUs);
  } else if (entry.key == "lazy") {
    options.lazy = entry.flag();
  } else if (entry.key == "fail_call") {
    options.fail_call = entry.number();
  } else if (entry.key == "lose_call") {
    options.lose_call = entry.number();
  } else {
    return false;
  }
  return true;
}

// Blanks alone may part two entries, but may also stand around "=" and before a unit. So the next
// key is the last word before the next "=".
size_t first_entry_bytes(std::string_view text) {
  const size_t first = text.find('=');
  const size_t second = first == text.npos ? first : text.find('=', first + 1);
  if (second == text.npos) return text.size();
  const size_t blank = text.find_last_of(" \t", text.find_last_not_of(" \t", second - 1));
  return blank != text.npos && blank > first ? blank : text.size();
}

std::vector<Entry> split_entries(std::string_view text) {
  std::vector<Entry> entries;
  for (std::string_view item : text::typed_list(text, ",;\n")) {
    while (!item.empty()) {
      const size_t bytes = first_entry_bytes(item);
      Entry entry{text::trimmed(item.substr(0, bytes))};
      item.remove_prefix(bytes);
      const size_t equals = entry.text.find('=');
      if (equals == text.npos) entry.refuse("key=value");
      entry.key = text::typed_name(entry.text.substr(0, equals));
      entry.value = text::typed_word(entry.text.substr(equals + 1));
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

}  // namespace

Offer DeviceOptions::* switch_of(std::string_view name) {
  using D = DeviceOptions;
  static constexpr std::array<std::pair<std::string_view, Offer D::*>, 10> kSwitches = {{
      {"stream", &D::stream},
      {"event", &D::event},
      {"pinned", &D::pinned},
      {"peer", &D::peer},
      {"graph", &D::graph},
      {"compiler", &D::compiler},
      {"kernels", &D::kernels},
      {"autocast", &D::autocast},
      {"profiler", &D::profiler},
      {"interop", &D::interop},
  }};
  for (const auto& [table, member] : kSwitches) {
    if (table == name) return member;
  }
  return nullptr;
}

Options parse_options(std::string_view text) {
  Options options{.devices = std::vector<DeviceOptions>(2)};
  // Devices come second, once their number is known, and profiles before the keys that edit them.
  std::vector<Entry> profiles;
  std::vector<Entry> edits;
  for (const Entry& entry : split_entries(text)) {
    if (set_machine_key(options, entry)) continue;
    (entry.key.ends_with("profile") ? profiles : edits).push_back(entry);
  }
  profiles.insert(profiles.end(), edits.begin(), edits.end());

  for (Entry entry : profiles) {
    const size_t dot = entry.key.find('.');
    if (dot == text.npos) {
      DeviceOptions checked;  // A bad entry is refused even with no device.
      set_device_key(checked, entry);
      for (DeviceOptions& device : options.devices) set_device_key(device, entry);
      continue;
    }
    const auto index = text::typed_number(entry.key.substr(0, dot));
    if (!index || *index >= options.devices.size()) {
      entry.refuse("a device index below " + std::to_string(options.devices.size()));
    }
    entry.key.erase(0, dot + 1);
    set_device_key(options.devices[*index], entry);
  }
  return options;
}

}  // namespace tenon::sim
