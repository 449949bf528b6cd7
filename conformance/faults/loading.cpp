// Faults of exports, version skew, devices, tables and the process's life.
#include <unistd.h>

#include <cfenv>
#include <cstring>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {

// These three are in entry.c.
TENON_FAULT(exports_a_helper, "EXP-2") {}
TENON_FAULT(needs_a_newer_driver, "EXP-1") {}
TENON_FAULT(entry_is_mangled, "EXP-1") {}

// As code built for a newer CPU does.
TENON_FAULT(constructor_traps, "EXP-1") { __builtin_trap(); }

TENON_FAULT(constructor_changes_rounding, "EXP-5") { std::fesetround(FE_TOWARDZERO); }

// As if it waited for a licence server.
TENON_FAULT(entry_hangs, "EXP-3", "--quick --filter EXP-3 --timeout 0.5") {
  p.entry = [](auto...) -> tenon_status { hang(); };
}

TENON_FAULT(name_has_capitals, "EXP-3") { p.descriptor.name = "Acme-NPU"; }

TENON_FAULT(entry_starts_the_driver, "EXP-4") {
  p.entry = [](auto... args) {
    side_engine();
    return correct().entry(args...);
  };
}

TENON_FAULT(host_size_must_be_exact, "VER-1") {
  p.entry = [](const tenon_host* host, const tenon_plugin** plugin) {
    if (host->size == sizeof(tenon_host)) return correct().entry(host, plugin);
    return host->fail(TENON_UNSUPPORTED, "tenon_host has the wrong size");
  };
}

TENON_FAULT(greets_any_host, "VER-2") {
  p.entry = [](const tenon_host* host, const tenon_plugin** plugin) {
    host->log(TENON_LOG_INFO, "acme is loaded");
    return correct().entry(host, plugin);
  };
}

TENON_FAULT(copies_the_whole_host, "VER-3") {
  p.entry = [](const tenon_host* host, const tenon_plugin** plugin) {
    static const tenon_host copy = *host;
    return correct().entry(&copy, plugin);
  };
}

TENON_FAULT(call_size_must_be_exact, "VER-4") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    if (call->size == sizeof(tenon_call)) return correct().kernel.run(self, state, call);
    return fail(TENON_INVALID_ARGUMENT, "tenon_call has the wrong size");
  };
}

TENON_FAULT(ignores_table_version, "VER-7") {
  p.descriptor.get_table = [](void* self, void* device, const char* name, uint32_t, auto table) {
    return correct().descriptor.get_table(self, device, name, 1, table);
  };
}

TENON_FAULT(driver_is_missing, "DEV-1") {
  p.device.count = [](auto...) { return fail(TENON_NOT_FOUND, "libacme.so.1 was not found"); };
}

TENON_FAULT(alignment_is_no_power_of_two, "DEV-2") { p.info.alignment = 48; }

TENON_FAULT(keeps_a_current_device, "DEV-3") {
  static void* current = nullptr;
  p.device.open = [](void* self, uint32_t index, void** device) {
    const tenon_status status = correct().device.open(self, index, device);
    current = *device;
    return status;
  };
  p.device.copy = [](void* device, auto... args) {
    if (device == current) return correct().device.copy(device, args...);
    return fail(TENON_FAILED, "the address belongs to another context");
  };
}

TENON_FAULT(descriptions_share_a_buffer, "DEV-4") {
  p.device.describe = [](void* self, uint32_t index, const tenon_device_info** info) {
    static std::array<char, 32> name;
    std::snprintf(name.data(), name.size(), "Accelerator %u", index);
    shipped().info.name = name.data();
    return correct().device.describe(self, index, info);
  };
}

TENON_FAULT(stream_table_has_no_size, "STR-1") { p.stream.size = 0; }
TENON_FAULT(event_table_lacks_query, "EVT-1") { p.event.query = nullptr; }
TENON_FAULT(kernels_have_no_version, "KER-1") { p.kernel.op_version = 0; }
TENON_FAULT(autocast_default_is_not_offered, "AUT-1") { p.autocast.dtype_count = 1; }

TENON_FAULT(operator_has_no_prefix, "KER-1") {
  p.kernels.list = [](void* self, tenon_registrar* registrar) {
    const tenon_schema schema = {TENON_SIZED(tenon_schema), .name = "scan", .version = 1};
    registrar->add_schema(registrar, &schema);
    return correct().kernels.list(self, registrar);
  };
}

TENON_FAULT(autocast_offers_an_unlisted_dtype, "AUT-2") {
  static constexpr std::array<tenon_dtype, 3> kDtypes = {TENON_I32, TENON_F16, TENON_F32};
  p.info.dtypes = kDtypes.data();
  p.info.dtype_count = kDtypes.size();
}

TENON_FAULT(ranges_share_one_stack, "PRO-2") {
  static std::vector<std::thread::id> owners;
  static std::mutex mutex;
  p.profiler.push = [](auto...) -> tenon_status {
    const std::lock_guard lock(mutex);
    owners.push_back(std::this_thread::get_id());
    return TENON_OK;
  };
  p.profiler.pop = [](void*) -> tenon_status {
    const std::lock_guard lock(mutex);
    if (owners.back() != std::this_thread::get_id()) return fail(TENON_FAILED, "not this range");
    owners.pop_back();
    return TENON_OK;
  };
}

TENON_FAULT(unwrap_destroys_the_stream, "INT-2") {
  // A real driver would then refuse the handle, or crash.
  static void* destroyed = nullptr;
  p.interop.unwrap = [](void*, tenon_native_kind kind, void* object) -> tenon_status {
    if (kind == TENON_NATIVE_STREAM) destroyed = object;
    return TENON_OK;
  };
  p.stream.synchronize = [](void* device, void* stream) {
    if (stream == destroyed) return fail(TENON_FAILED, "the stream has been destroyed");
    return correct().stream.synchronize(device, stream);
  };
}

TENON_FAULT(default_stream_wraps_to_null, "INT-5") {
  p.interop.wrap = [](void* device, tenon_native_kind kind, void* native, uint64_t bytes,
                      void** object) {
    const tenon_status status = correct().interop.wrap(device, kind, native, bytes, object);
    if (kind == TENON_NATIVE_STREAM) *object = native;
    return status;
  };
}

TENON_FAULT(patch_has_no_size, "PAT-2") { p.patched.size = 0; }

// It skips the original, and so works on its own devices alone.
TENON_FAULT(patch_assumes_its_own_device, "PAT-4") {
  p.patched.copy = [](void* self, auto... args) {
    return correct().device.copy(static_cast<Patch*>(self)->self, args...);
  };
}

TENON_FAULT(context_is_bound_to_a_thread, "THR-1") {
  static thread_local bool has_context = false;
  p.device.open = [](auto... args) {
    has_context = true;
    return correct().device.open(args...);
  };
  p.device.allocate = [](auto... args) {
    if (!has_context) return fail(TENON_FAILED, "invalid device context");
    return correct().device.allocate(args...);
  };
}

TENON_FAULT(threads_share_a_staging_buffer, "THR-2") {
  p.device.copy = [](void* device, void* to, const void* from, uint64_t bytes,
                     tenon_copy_kind kind) {
    static std::array<std::byte, 1 << 20> staging;
    if (kind == TENON_HOST_TO_DEVICE && bytes <= staging.size()) {
      from = std::memcpy(staging.data(), from, bytes);
      std::this_thread::sleep_for(std::chrono::microseconds(50));  // The DMA engine starts.
    }
    return correct().device.copy(device, to, from, bytes, kind);
  };
}

// A global std::thread that was never joined.
TENON_FAULT(aborts_at_exit, "EXIT-1") {
  p.device.open = [](auto... args) {
    static const std::thread watchdog(hang);
    return correct().device.open(args...);
  };
}

// It joins a thread that nobody told to stop.
TENON_FAULT(hangs_at_exit, "EXIT-1", "--quick --filter EXIT-1 --timeout 1") {
  p.device.open = [](auto... args) {
    std::atexit(hang);
    return correct().device.open(args...);
  };
}

// It notes the process when it is loaded, and not when its driver starts.
TENON_FAULT(refuses_any_forked_child, "EXIT-3") {
  static const pid_t owner = getpid();
  p.device.open = [](auto... args) {
    if (getpid() != owner) return fail(TENON_INVALID_STATE, "the process has forked");
    return correct().device.open(args...);
  };
}

}  // namespace tenon::reference
