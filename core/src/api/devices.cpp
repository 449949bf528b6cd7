// The entry points of tenon/core/runtime.h and tenon/core/device.h.
#include <absl/container/flat_hash_map.h>

#include <cstring>

#include "core/src/api/entry.hpp"
#include "core/src/runtime/runtime.hpp"
#include "core/src/stream/activity.hpp"
#include "core/src/stream/stream_set.hpp"
#include "loader/interrupt.hpp"
#include "loader/sized.hpp"

using namespace tenon::core;
namespace loader = tenon::loader;

namespace {

thread_local Device* current_device = nullptr;

struct OpenRanges {
  absl::flat_hash_map<const Device*, uint64_t> count;
};

const Submodule* find_submodule(const Device& device, const char* name) {
  non_null(name, "name");
  const auto found = std::ranges::find(device.submodules(), name, &Submodule::name);
  return found != device.submodules().end() ? &*found : nullptr;
}

}  // namespace

const char* tenon_last_error() { return loader::last_error(); }

const char* tenon_status_name(tenon_status status) { return loader::status_name(status); }

tenon_status tenon_fail(tenon_status status, const char* message) {
  return fail_call(status, message);
}

const char* tenon_version() { return TENON_VERSION; }

uint32_t tenon_abi_version() { return TENON_ABI_VERSION; }

tenon_status tenon_log_set_handler(tenon_log_fn handler, void* context) {
  return api([&] { set_log_handler(handler, context); });
}

tenon_status tenon_interrupt_set_check(tenon_interrupt_fn check, void* context) {
  loader::exchange_interrupt_check({check, context});
  return TENON_OK;
}

tenon_status tenon_init(const tenon_options* options) {
  return api([&] {
    Runtime::init(options);
    Runtime::get().require_patchers();
  });
}

tenon_status tenon_plugin_load(const char* path) {
  return api([&] {
    if (*non_null(path, "path") == '\0') refuse("path", "a file", "\"\"");
    Runtime::get().load(path);
  });
}

tenon_status tenon_report(uint32_t flags, tenon_write_fn write, void* context) {
  return api([&] {
    loader::check_flags(flags, TENON_REPORT_OPEN_DEVICES, "`flags`");
    non_null(write, "write");
    write_text(Runtime::get().report((flags & TENON_REPORT_OPEN_DEVICES) != 0), write, context);
  });
}

tenon_status tenon_device_list(tenon_device** devices, uint32_t capacity, uint32_t* count) {
  return api([&] {
    uint32_t& out = result(count, "count");
    list_handles(Runtime::get().list_devices(), devices, capacity, out, "devices");
  });
}

tenon_status tenon_device_get(const char* id, tenon_device** device) {
  return api([&] {
    tenon_device*& out = result(device, "device");
    out = Runtime::get().device(non_null(id, "id"), "id").handle();
  });
}

tenon_status tenon_device_current(tenon_device** device) {
  return api([&] {
    tenon_device*& out = result(device, "device");
    out = (current_device != nullptr ? *current_device : Runtime::get().default_device()).handle();
  });
}

tenon_status tenon_device_set_current(tenon_device* device) {
  return api([&] { current_device = &device_of(device); });
}

const char* tenon_device_id(const tenon_device* device) { return device_id(device); }

tenon_status tenon_device_describe(tenon_device* device, const tenon_device_info** info) {
  return api([&] { result(info, "info") = &object_of(device, "device").info(); });
}

tenon_status tenon_device_submodule(tenon_device* device, const char* name,
                                    tenon_submodule_state* state) {
  return api([&] {
    const Submodule* found = find_submodule(device_of(device), name);
    if (found == nullptr) {
      refuse("name", "one of Tenon's tables, such as \"stream\"", absl::StrCat("\"", name, "\""));
    }
    result(state, "state") = found->state;
  });
}

tenon_status tenon_device_vendor_table(tenon_device* device, const char* name, uint32_t version,
                                       const void** table, void** self) {
  return api([&] {
    Device& opened = device_of(device);
    non_null(table, "table");
    non_null(self, "self");
    // The plugin's own "stream" table would be a way around emulations and patches.
    if (std::strchr(non_null(name, "name"), '.') == nullptr) {
      refuse("name", "a vendor's table, whose name has a dot", absl::StrCat("\"", name, "\""));
    }
    const void* found = opened.vendor_table(name, version);
    if (found == nullptr) {
      fail(TENON_NOT_FOUND, opened.id(), " has no table \"", name, "\" of version ", version);
    }
    *table = found;
    *self = opened.native();
  });
}

tenon_status tenon_device_synchronize(tenon_device* device) {
  return api([&] {
    Device& opened = device_of(device);
    observe(
        opened,
        [] { return Activity{.kind = TENON_ACTIVITY_HOST_WAIT_DEVICE, .name = "synchronize"}; },
        [&] { opened.part<StreamSet>().synchronize(); });
  });
}

tenon_status tenon_range_push(tenon_device* device, const char* name) {
  return api([&] {
    Device& opened = device_of(device);
    opened.check(opened.tables().profiler.push(non_null(name, "name")), "open a range");
    ++PerThread<OpenRanges>::get().count[&opened];
  });
}

tenon_status tenon_range_pop(tenon_device* device) {
  return api([&] {
    Device& opened = device_of(device);
    uint64_t& open = PerThread<OpenRanges>::get().count[&opened];
    if (open == 0) fail(TENON_INVALID_STATE, "this thread has no range open on ", opened.id());
    --open;
    opened.check(opened.tables().profiler.pop(), "close a range");
  });
}
